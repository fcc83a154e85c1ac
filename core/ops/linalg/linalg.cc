#include "core/ops/linalg/linalg.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {

Value SliceMatrices(const Value& x, int64_t axis, Subscript::Bound start,
                    Subscript::Bound stop) {
  const Subscript all[] = {{.kind = Subscript::Kind::kEllipsis},
                           {.start = std::move(start), .stop = std::move(stop)},
                           {}};
  return GetItem(x, absl::MakeConstSpan(all, axis == -1 ? 2 : 3));
}

Value WithAxesMoved(const Value& x, Dims axes, bool in_front) {
  if (!x.shape().has_rank()) {
    const Value moved = FloorMod(IntsConstant(axes), Rank(x));
    const Value rest = Apply("ListDiff", {Range(0, Rank(x), 1), moved});
    return Transpose(
        x, in_front ? Concat({moved, rest}, 0) : Concat({rest, moved}, 0));
  }
  for (int64_t& axis : axes) {
    const absl::StatusOr<int64_t> along = NormalizeAxis(axis, x.rank());
    if (!along.ok()) return WithMistake(along.status(), Mistake::kValue);
    axis = *along;
  }
  Dims rest;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) rest.push_back(axis);
  }
  return Transpose(x, in_front ? Joined({axes, rest}) : Joined({rest, axes}));
}

double Epsilon(DType dtype) { return std::ldexp(1, 1 - DigitsOf(dtype)); }

absl::StatusOr<MatrixShape> MatrixShape::Of(const PartialShape& shape) {
  if (!shape.has_rank()) return MatrixShape();
  if (shape.rank() < 2)
    return InvalidArgument("matrices need rank 2 or more, but are ", shape);
  return MatrixShape{DimsView(shape.dims()).first(shape.rank() - 2),
                     shape.dim(-2), shape.dim(-1)};
}

absl::StatusOr<MatrixShape> MatrixShape::OfSquare(const PartialShape& shape) {
  TFN_ASSIGN_OR_RETURN(MatrixShape matrices, Of(shape));
  const absl::StatusOr<int64_t> size =
      MergeSizes(matrices.rows, matrices.columns, "");
  if (!size.ok())
    return InvalidArgument("the matrices must be square, but are ", shape);
  matrices.rows = matrices.columns = *size;
  return matrices;
}

PartialShape MatrixShape::With(DimsView sizes) const {
  if (!batch.has_rank()) return batch;
  return Joined({batch.dims(), sizes});
}

absl::Status InferSquare(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const MatrixShape a, MatrixShape::OfSquare(c.shape(0)));
  return c.Output(a.With({a.rows, a.rows}));
}

absl::Status InferSolution(InferContext& c, const PartialShape& batch,
                           int64_t equations, bool broadcasts) {
  TFN_ASSIGN_OR_RETURN(MatrixShape x, MatrixShape::Of(c.shape(1)));
  const absl::StatusOr<int64_t> rows = MergeSizes(equations, x.rows, "");
  std::optional<PartialShape> both;
  if (!broadcasts) {
    both = batch.Intersect(x.batch);
  } else if (const auto wide = Broadcast(batch, x.batch); wide.ok()) {
    both = *wide;
  }
  if (!rows.ok() || !both) {
    return InvalidArgument("systems of shape ", c.shape(0),
                           " do not fit right-hand sides of shape ",
                           c.shape(1));
  }
  x.batch = *both;
  return c.Output(x.With({*rows, x.columns}));
}

void BatchSolver(BatchContext& c) {
  const int64_t rank = std::max(c.row_rank(0), c.row_rank(1));
  if (c.is_batched(0)) {
    Value rhs = c.Batched(1);
    for (int64_t has = c.row_rank(1); has < rank; ++has)
      rhs = ExpandDims(rhs, 1);
    return c.SetOutputs(c.Reapply({c.Aligned(0, rank), rhs}));
  }
  // From [rows, ..., n, k] to [..., n, rows * k], and back.
  Dims inward = AllAxes(rank + 1);
  Dims outward = inward;
  std::rotate(inward.begin(), inward.begin() + 1, inward.end() - 1);
  std::rotate(outward.begin(), outward.end() - 2, outward.end() - 1);
  const Value moved = Transpose(c.Aligned(1, rank), inward);
  const Value columns = SizeAlong(moved, -1);
  const Value rhs = Reshape(
      moved,
      Concat({Before(Shape(moved), -2), Stack({c.rows() * columns})}, 0));
  const Value x = Apply(c.op(), {c.input(0), rhs}, c.attrs());
  const Value shape =
      Concat({Before(Shape(x), -1), Stack({c.rows(), columns})}, 0);
  c.SetOutput(Transpose(Reshape(x, shape), outward));
}

}  // namespace tfn
