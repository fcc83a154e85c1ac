// The loop behind map_fn, scan, foldl and foldr.

#ifndef CORE_OPS_CONTROL_ROW_LOOP_H_
#define CORE_OPS_CONTROL_ROW_LOOP_H_

#include <vector>

#include "core/ops/list/tensor_array.h"

namespace tfn {

// Visits the rows (the slices along axis 0) of several tensors together, and
// stacks the results of the iterations.
//
// It supplies the parts of a while loop, and the caller runs that loop with its
// accumulators beside this one's `state`. MapFn, Fold and Scan use While.
// Python uses its own, which also carries the Python state that a body changes.
class RowLoop {
 public:
  // The `elements` must have the same number of rows. Where that is not known
  // while tracing, the graph asserts it.
  static absl::StatusOr<RowLoop> New(Values elements, bool reverse);

  // Before the loop.

  // Returns the rows that would be visited first, and has the loop skip them.
  absl::StatusOr<Values> TakeFirstRows();
  // Declares the results of an iteration. If the first rows were taken, they
  // are the first results. Without `infer_shape`, the shapes in `specs` are
  // ignored.
  absl::Status DeclareResults(absl::Span<const TensorSpec> specs,
                              bool infer_shape = true);
  // The iteration's number and then, while tracing, the flow of each array.
  Values InitialState() const;
  const std::vector<TensorArray>& arrays() const { return arrays_; }

  // In the loop.

  Value HasNext(ValueSpan state) const;
  absl::StatusOr<Values> Rows(ValueSpan state) const;
  absl::StatusOr<Values> NextState(ValueSpan state, ValueSpan results) const;

  // After the loop. Each result is in the place of the rows that it came from.
  absl::StatusOr<Values> StackResults(ValueSpan state) const;

 private:
  RowLoop(Values elements, Value count, bool reverse);

  Value IndexOf(const Value& iteration) const;
  TensorArray ArrayIn(ValueSpan state, size_t i) const;

  Values elements_;
  Value count_;
  bool reverse_;
  bool is_traced_;  // If not, the arrays change in place and are not carried.
  Values first_rows_;                // Empty unless they were taken.
  std::vector<TensorArray> arrays_;  // One for each result.
};

}  // namespace tfn

#endif  // CORE_OPS_CONTROL_ROW_LOOP_H_
