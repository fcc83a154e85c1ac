// One feature of a batch of Examples, and the tensors that are made of it.

#ifndef CORE_OPS_IO_FEATURE_COLUMNS_H_
#define CORE_OPS_IO_FEATURE_COLUMNS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/formats/example.h"
#include "core/ops/kit/host_op.h"

namespace tfn {

inline constexpr DTypeSet kFeatureDTypes =
    SetOf(DType::kFloat32, DType::kInt64, DType::kString);

struct FeatureColumn {
  std::string_view key;
  FeatureValues values;
  // Where each row's values start, and where the last end. A row is an example,
  // or in a feature list one of its steps.
  Dims splits = {0};
  // For a feature list, the same of each example's rows. Otherwise empty.
  Dims steps;
  std::vector<bool> is_present;  // In each example.
};

// The examples of an op, whose first two inputs are those and their names. If
// they are a scalar, no result has an axis for them.
class ExampleBatch {
 public:
  explicit ExampleBatch(HostOp& op) : op_(op) {}

  // Fills in columns that have only their keys and dtypes.
  absl::Status Read(ExampleMap map, absl::Span<FeatureColumn> columns);

  // `fallback` stands for a missing feature, unless it is empty. If the first
  // size of `shape` is unknown, it is the scalar that pads the rows instead.
  absl::StatusOr<Tensor> Dense(const FeatureColumn& column, DimsView shape,
                               const Tensor& fallback);
  // Of a feature list: the steps, padded with zeros, and how many there are.
  absl::StatusOr<Tensor> DenseSteps(const FeatureColumn& column, DimsView shape,
                                    bool may_be_missing);
  absl::StatusOr<Tensor> StepCounts(const FeatureColumn& column);

  // The values of a sparse or a ragged tensor.
  absl::StatusOr<Tensor> Flat(const FeatureColumn& column);
  absl::StatusOr<Tensor> SparseIndices(const FeatureColumn& column);
  Tensor SparseShape(const FeatureColumn& column) const;

 private:
  int64_t size() const { return op_.input(0).num_elements(); }
  Dims ShapeWith(DimsView inner) const;
  absl::Status Fault(const FeatureColumn& column, int64_t example,
                     std::string_view problem) const;
  absl::Status ReadRow(std::string_view feature, int64_t example,
                       FeatureColumn& column, bool& has_list) const;

  HostOp& op_;
};

}  // namespace tfn

#endif  // CORE_OPS_IO_FEATURE_COLUMNS_H_
