// tf.TensorArray, and the loops that are built on it.

#ifndef CORE_OPS_LIST_TENSOR_ARRAY_H_
#define CORE_OPS_LIST_TENSOR_ARRAY_H_

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/ops/kit/builder.h"

namespace tfn {

// A list value, its `flow`, with what is known about its elements. To take an
// array through a loop, a branch or a call, pass its flow and use WithFlow.
//
// Outside a trace a write changes the array, as in TensorFlow's eager mode, and
// takes amortised constant time. So does one inside a trace, unless the array's
// flow comes from outside the graph that is being traced: then only the array
// that is returned has the change.
class TensorArray {
 public:
  struct Options {
    bool dynamic_size = false;  // A write beyond the end grows the array.
    bool infer_shape = true;    // All elements have the shape of the first.
    PartialShape element_shape;
  };

  static absl::StatusOr<TensorArray> New(DType dtype, const Aux& size,
                                         Options options);

  DType dtype() const;
  bool dynamic_size() const;
  bool infer_shape() const;
  // Shared by all arrays that come from one New, and refined by their writes.
  PartialShape element_shape() const;
  const Value& flow() const;
  int64_t static_size() const;  // What WithFlow takes on trust, or kUnknown.
  TensorArray WithFlow(Value flow) const;
  // For a flow that crosses a call: it may have any size, and what its writes
  // find out is not shared with this array.
  TensorArray Detached(Value flow) const;

  Value Size() const;
  Value Read(const Aux& index) const;
  Value Stack() const;
  Value Gather(const Aux& indices) const;
  Value Concat() const;

  absl::StatusOr<TensorArray> Write(const Aux& index, const Value& value);
  absl::StatusOr<TensorArray> Unstack(const Value& value);
  absl::StatusOr<TensorArray> Scatter(const Aux& indices, const Value& value);

 private:
  struct Traits;
  struct Contents;
  TensorArray(std::shared_ptr<Traits> traits, Value flow);

  bool has_elements() const;
  absl::Status Admit(DType dtype, const PartialShape& shape) const;
  absl::StatusOr<TensorArray> Update(Value flow);

  std::shared_ptr<Traits> traits_;
  // Copies of an array are the same array.
  std::shared_ptr<Contents> contents_;
};

// The loops go over the first axis of all `elements` together.
using MapBody = absl::FunctionRef<absl::StatusOr<Values>(ValueSpan elements)>;
using FoldBody = absl::FunctionRef<absl::StatusOr<Values>(
    ValueSpan accumulators, ValueSpan elements)>;

// `body` gives values of the dtypes in `results`, which are stacked.
absl::StatusOr<Values> MapFn(MapBody body, ValueSpan elements,
                             absl::Span<const TensorSpec> results);
// Without `initial`, the first elements are the first accumulators. Fold gives
// the last accumulators, and Scan all of them, stacked.
absl::StatusOr<Values> Fold(FoldBody body, ValueSpan elements,
                            const std::optional<Values>& initial, bool reverse);
absl::StatusOr<Values> Scan(FoldBody body, ValueSpan elements,
                            const std::optional<Values>& initial, bool reverse);

}  // namespace tfn

#endif  // CORE_OPS_LIST_TENSOR_ARRAY_H_
