#include "core/ops/kit/batch_context.h"

#include <algorithm>
#include <utility>

#include "core/ops/array/array.h"
#include "core/ops/kit/axes.h"
#include "core/ops/math/math.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

// The inputs, of which the first `count` have the axis of rows.
Values FirstBatched(const BatchContext& c, int count) {
  Values inputs(c.inputs().begin(), c.inputs().end());
  for (int i = 0; i < count; ++i) inputs[i] = c.Batched(i);
  return inputs;
}

}  // namespace

bool BatchContext::is_batched_from(int first) const {
  for (int i = first; i < num_inputs(); ++i) {
    if (is_batched(i)) return true;
  }
  return false;
}

Value BatchContext::Batched(int i) const {
  if (is_batched(i)) return input(i);
  return BroadcastTo(input(i), WithRows(RowShape(i)));
}

Value BatchContext::Aligned(int i, int64_t rank) const {
  Value x = is_batched(i) ? input(i) : ExpandDims(input(i), 0);
  for (int64_t has = row_rank(i); has < rank; ++has) x = ExpandDims(x, 1);
  return x;
}

PartialShape BatchContext::row_shape(int i) const {
  PartialShape shape = input(i).shape();
  if (!is_batched(i) || !shape.has_rank()) return shape;
  return PartialShape(Dims(shape.dims().begin() + 1, shape.dims().end()));
}

Value BatchContext::RowShape(int i) const {
  const PartialShape shape = row_shape(i);
  if (shape.is_known()) return Cast(IntsConstant(shape.dims()), DType::kInt32);
  return From(Shape(input(i)), is_batched(i) ? 1 : 0);
}

std::optional<Dims> BatchContext::StaticInts(int i) const {
  const Tensor known = is_batched(i) ? Tensor() : input(i).static_value();
  if (!known) return std::nullopt;
  return IntsOf(known);
}

Value BatchContext::WithRows(const Value& sizes) const {
  return Concat({Cast(Stack({rows()}), sizes.dtype()), sizes}, 0);
}

void BatchContext::SetOutputs(const absl::StatusOr<Values>& batched) {
  if (!batched.ok()) return SetOutput(batched.status());
  for (int i = 0; const Value& value : *batched) SetOutput(i++, value, true);
}

absl::StatusOr<Values> BatchContext::Reapply(ValueSpan inputs,
                                             NamedAttrs changed) const {
  std::vector<NamedAttr> all(changed.begin(), changed.end());
  for (const NamedAttr& attr : attrs()) {
    if (std::ranges::count(changed, attr.name, &NamedAttr::name) == 0)
      all.push_back(attr);
  }
  return ApplyN(op(), inputs, all);
}

Value BatchAxes(const Value& axes) {
  if (const Tensor known = axes.static_value()) {
    Dims shifted = IntsOf(known);
    std::ranges::transform(shifted, shifted.begin(), BatchAxis);
    return Constant(TensorOfInts(known.dtype(), known.shape(), shifted));
  }
  return axes + Cast(GreaterEqual(axes, Like(axes, 0)), axes.dtype());
}

Value MergeRows(const Value& x) {
  const Value merged = Stack({SizeAlong(x, 0) * SizeAlong(x, 1)});
  return Reshape(x, Concat({merged, From(Shape(x), 2)}, 0));
}

Value SplitRows(const Value& x, const Value& rows, const Value& n) {
  return Reshape(x, Concat({Stack({rows, n}), From(Shape(x), 1)}, 0));
}

void BatchElementwise(BatchContext& c) {
  int64_t rank = 0;
  for (int i = 0; i < c.num_inputs(); ++i) rank = std::max(rank, c.row_rank(i));
  Values inputs;
  for (int i = 0; i < c.num_inputs(); ++i)
    inputs.push_back(c.is_batched(i) ? c.Aligned(i, rank) : c.input(i));
  c.SetOutputs(c.Reapply(inputs));
}

void BatchReduction(BatchContext& c) { BatchAlongAxis()(c); }

BatchRule BatchLeadingAxes(int count) {
  return [count](BatchContext& c) {
    if (c.is_batched_from(count)) return c.RowByRow();
    c.SetOutputs(c.Reapply(FirstBatched(c, count)));
  };
}

BatchRule BatchFirstAxis(int count) {
  return [count](BatchContext& c) {
    if (c.is_batched_from(count)) return c.RowByRow();
    Values inputs = FirstBatched(c, count);
    const Value n = SizeAlong(inputs[0], 1);
    for (int i = 0; i < count; ++i) inputs[i] = MergeRows(inputs[i]);
    absl::StatusOr<Values> outputs = c.Reapply(inputs);
    if (outputs.ok()) {
      for (Value& output : *outputs) output = SplitRows(output, c.rows(), n);
    }
    c.SetOutputs(outputs);
  };
}

BatchRule BatchAlongAxis(int count) {
  return [count](BatchContext& c) {
    if (c.is_batched_from(count)) return c.RowByRow();
    Values inputs = FirstBatched(c, count);
    inputs[count] = BatchAxes(inputs[count]);
    c.SetOutputs(c.Reapply(inputs));
  };
}

}  // namespace tfn
