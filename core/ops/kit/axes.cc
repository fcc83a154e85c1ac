#include "core/ops/kit/axes.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <string>

#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"

namespace tfn {

Dims Joined(std::initializer_list<DimsView> parts) {
  Dims all;
  for (DimsView part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Dims AllAxes(int64_t rank) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

PartialShape StackedShape(int64_t count, const PartialShape& each) {
  return each.has_rank() ? PartialShape(Joined({{count}, each.dims()})) : each;
}

Value SizeAlong(const Value& x, int64_t axis) {
  if (const PartialShape shape = x.shape(); shape.has_rank()) {
    TFN_ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, shape.rank()));
    if (shape.dim(axis) != kUnknown) return IntConstant(shape.dim(axis));
  }
  return GetItem(Shape(x), IntConstant(axis));
}

Value Before(const Value& shape, int64_t axis) {
  return GetItem(shape, {Subscript{.stop = axis}});
}

Value From(const Value& shape, int64_t axis) {
  return GetItem(shape, {Subscript{.start = axis}});
}

Value AlongAxis(const Value& vector, int64_t axis, const Value& like) {
  TFN_RETURN_IF_ERROR(like.status());
  if (!like.shape().has_rank()) {
    const Value rank = Rank(like);
    const Value place = axis < 0 ? rank + IntConstant(axis) : IntConstant(axis);
    return Reshape(vector,
                   OneHot(place, rank, IntConstant(-1), IntConstant(1), -1));
  }
  TFN_ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, like.rank()));
  Dims shape(like.rank(), 1);
  shape[axis] = -1;
  return Reshape(vector, shape);
}

Value SwapAxes(const Value& x, int64_t first, int64_t second) {
  if (!x.shape().has_rank()) {
    if (first == second) return x;
    const Value all = Range(0, Rank(x), 1);
    const Value pair = Stack(
        {GetItem(all, IntConstant(first)), GetItem(all, IntConstant(second))});
    return Transpose(x, TensorScatterNdUpdate(all, ExpandDims(pair, 1),
                                              Reverse(pair, Dims{0})));
  }
  TFN_ASSIGN_OR_RETURN(first, NormalizeAxis(first, x.rank()));
  TFN_ASSIGN_OR_RETURN(second, NormalizeAxis(second, x.rank()));
  if (first == second) return x;
  Dims axes = AllAxes(x.rank());
  std::swap(axes[first], axes[second]);
  return Transpose(x, axes);
}

Value AsIndices(const Value& indices) {
  return indices.dtype() == DType::kInt16 ? Cast(indices, DType::kInt32)
                                          : indices;
}

Value CountsAsInt32(const Value& counts) {
  using enum DType;
  Value narrow = Cast(counts, kInt32);
  if (!IsIn(counts.dtype(), SetOf(kUInt32, kInt64, kUInt64))) return narrow;
  const Tensor known = counts.static_value();
  if (!known) {
    return Select(Equal(Cast(narrow, counts.dtype()), counts), narrow, -1);
  }
  for (int64_t i = 0; i < known.num_elements(); ++i) {
    if (std::abs(DoubleAt(known, i)) <= INT32_MAX) continue;
    return InvalidArgument("a count or an index must fit in int32, but is ",
                           FormatElements(known));
  }
  return narrow;
}

absl::Status Require(const Value& holds, std::string_view message) {
  const Value text = Constant(Tensor::Scalar(std::string(message)));
  return Assert(ReduceAll(holds), {text}).status();
}

Term LinesAt(Term x, int64_t axis, Term indices) {
  Dims shape = x.shape();
  const Term around = prim::Reshape(
      x, {1, NumElements(DimsView(shape).first(axis)), shape[axis],
          NumElements(DimsView(shape).subspan(axis + 1))});
  shape[axis] = indices.num_elements();
  return prim::Reshape(
      prim::Gather(around, prim::Reshape(indices, {1, shape[axis], 1})), shape);
}

Term ReversedLines(Term x, int64_t axis, int64_t start, int64_t size) {
  Dims starts(x.rank(), 0);
  Dims steps(x.rank(), 1);
  Dims shape = x.shape();
  starts[axis] = start + size - 1;
  steps[axis] = -1;
  shape[axis] = size;
  return prim::Slice(x, starts, shape, steps);
}

// A binary search that finds the bits of each count from the highest down.
Term CountBelow(Term sorted, Term values, bool or_equal) {
  const int64_t rows = sorted.dim(0);
  const int64_t length = sorted.dim(1);
  const Term table = prim::Reshape(sorted, {rows, 1, length, 1});
  Term count = prim::Zeros(sorted.builder(), DType::kInt32, values.shape());
  const Term most = prim::Like(count, static_cast<double>(length));
  for (uint64_t step = std::bit_floor<uint64_t>(length); step > 0; step /= 2) {
    const Term next =
        count +
        prim::Min(most - count, prim::Like(count, static_cast<double>(step)));
    const Term last = prim::Reshape(
        prim::Gather(table, prim::Reshape(next - 1, {rows, values.dim(1), 1})),
        values.shape());
    count = or_equal ? prim::Select(prim::Less(values, last), count, next)
                     : prim::Select(prim::Less(last, values), next, count);
  }
  return count;
}

}  // namespace tfn
