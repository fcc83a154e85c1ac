// What an op's batching rule works with, and the rules that many ops share.

#ifndef CORE_OPS_KIT_BATCH_CONTEXT_H_
#define CORE_OPS_KIT_BATCH_CONTEXT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/kit/rule_context.h"

namespace tfn {

// A rule applies ops that compute, for all rows at once, what the op computes
// for one. An input is *batched* if it has one more axis, in front, for the
// rows; otherwise all rows *share* it. The rule runs only if an input is
// batched or the op has an effect, and only if all inputs have known ranks.
// Sizes may be unknown.
class BatchContext : public RuleContext {
 public:
  virtual const Value& rows() const = 0;  // How many, as an int32 scalar.
  virtual bool is_batched(int input) const = 0;
  // Whether an input from `first` on is batched.
  bool is_batched_from(int first) const;

  // An input with the axis of rows, along which a shared one is broadcast.
  Value Batched(int input) const;
  // Likewise, or with size 1 there if it is shared, for an op that broadcasts.
  // Axes of size 1 follow that one, until a row has the rank `row_rank`.
  Value Aligned(int input, int64_t row_rank) const;

  // The op as it was traced for one row, and what was known there of an input.
  virtual const Node& node() const = 0;
  virtual const ValueInfo& row_info(int input) const = 0;

  // Of one row of an input.
  PartialShape row_shape(int input) const;
  int64_t row_rank(int input) const { return row_shape(input).rank(); }
  Value RowShape(int input) const;  // As int32 sizes.
  // The elements of an integer input, if it is shared and known now.
  std::optional<Dims> StaticInts(int input) const;
  // `sizes`, a shared vector of either index dtype, after the number of rows.
  Value WithRows(const Value& sizes) const;

  // A rule ends with one of these three. An error among the outputs fails it.
  void SetOutputs(const absl::StatusOr<Values>& batched);
  void SetOutput(Value batched) { SetOutput(0, std::move(batched), true); }
  virtual void SetOutput(int output, Value value, bool is_batched) = 0;
  // Or with this, which applies the op to one row at a time, in a loop.
  virtual void RowByRow() = 0;

  // Applies the op itself to other inputs, with some attributes changed.
  absl::StatusOr<Values> Reapply(ValueSpan inputs,
                                 NamedAttrs changed = {}) const;

 protected:
  ~BatchContext() = default;
};

using BatchRule = std::function<void(BatchContext&)>;

// Axes of a row as axes of the batch. Negative ones stay as they are.
inline int64_t BatchAxis(int64_t axis) { return axis < 0 ? axis : axis + 1; }
Value BatchAxes(const Value& axes);

// [rows, n, ...] as [rows * n, ...]; and back, given n.
Value MergeRows(const Value& x);
Value SplitRows(const Value& x, const Value& rows, const Value& n);

// For an op with no batched form, as when its shapes depend on its data.
inline void BatchRowByRow(BatchContext& c) { c.RowByRow(); }
// The rules of the two classes that have one.
void BatchElementwise(BatchContext& c);
void BatchReduction(BatchContext& c);

// In the rest, the op works on its first `count` inputs, and goes row by row if
// a later one is batched.

// For an op that works on the last axes, and takes any before them.
BatchRule BatchLeadingAxes(int count = 1);
// For an op that treats each index of the first axis alone, in its inputs and
// outputs, as a convolution does its images.
BatchRule BatchFirstAxis(int count = 1);
// For an op whose next input is the axis, or axes, that it works along.
BatchRule BatchAlongAxis(int count = 1);

}  // namespace tfn

#endif  // CORE_OPS_KIT_BATCH_CONTEXT_H_
