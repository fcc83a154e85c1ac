// What an op's shape rule works with.

#ifndef CORE_GRAPH_INFER_H_
#define CORE_GRAPH_INFER_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/graph.h"
#include "core/tensor/status.h"

namespace tfn {

// Checks the inputs against the op's signature, and returns the outputs that
// follow from it, with their dtypes.
absl::StatusOr<std::vector<ValueInfo>> CheckTypes(
    const Node& node, absl::Span<const ValueInfo* const> inputs);

class InferContext {
 public:
  // `outputs` are as CheckTypes gives them.
  InferContext(const Node& node, absl::Span<const ValueInfo* const> inputs,
               std::vector<ValueInfo>& outputs)
      : node_(node), inputs_(inputs), outputs_(outputs) {}

  // Applies the op's rule, and checks the shapes that it gives.
  absl::Status Run();
  // The inputs whose values the rule asked for, but which are not known.
  absl::Span<const int> wanted() const { return wanted_; }

  const Node& node() const { return node_; }
  template <typename T>
  const T& attr(std::string_view name) const {
    return node_.attr<T>(name);
  }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  const ValueInfo& input(int i) const { return *inputs_[i]; }
  const PartialShape& shape(int i) const { return inputs_[i]->shape; }
  // The shape of an input that must have this rank.
  absl::StatusOr<PartialShape> ShapeOfRank(int i, int64_t rank) const;
  absl::Status CheckScalar(int i) const { return ShapeOfRank(i, 0).status(); }

  // The value of an input, where it is known.
  Tensor Constant(int i);
  std::optional<Dims> Ints(int i);
  std::optional<int64_t> Int(int i);  // Of an input with one element.
  // With kNoValue for unknown elements; nullopt if even their count is unknown.
  std::optional<Dims> PartialInts(int i);
  // An input that holds a shape. `-1` is an unknown size if `allow_unknown`,
  // and as a scalar an unknown rank.
  absl::StatusOr<PartialShape> AsShape(int i, bool allow_unknown = false);

  std::vector<ValueInfo>& outputs() { return outputs_; }
  ValueInfo& output(int i = 0) { return outputs_[i]; }
  // Sets the shape of the first output.
  absl::Status Output(PartialShape shape) {
    outputs_[0].shape = std::move(shape);
    return absl::OkStatus();
  }

 private:
  const Node& node_;
  absl::Span<const ValueInfo* const> inputs_;
  std::vector<ValueInfo>& outputs_;
  absl::InlinedVector<int, 4> wanted_;
};

// The elements of a small integer value, as InferContext::PartialInts.
std::optional<Dims> PartialIntsOf(const ValueInfo& info);

// Rules that many ops share.
absl::Status InferSameShape(InferContext& c);  // As input 0.
absl::Status InferBroadcast(InferContext& c);  // Of all inputs.
absl::Status InferScalars(InferContext& c);    // For all outputs.

// The size that `a` and `b` both describe, or an error that names `what`.
absl::StatusOr<int64_t> MergeSizes(int64_t a, int64_t b, std::string_view what);

}  // namespace tfn

#endif  // CORE_GRAPH_INFER_H_
