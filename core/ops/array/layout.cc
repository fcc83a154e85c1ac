// Ops that reorder or repeat the elements of one tensor.

#include <algorithm>

#include "core/ops/array/batching.h"
#include "core/ops/array/indices.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

absl::Status InferTranspose(InferContext& c) {
  TFN_RETURN_IF_ERROR(c.ShapeOfRank(1, 1).status());
  std::optional<Dims> axes = c.Ints(1);
  if (!axes) return c.Output(PartialShape::OfRank(c.shape(0).rank()));
  const int64_t rank =
      c.shape(0).has_rank() ? c.shape(0).rank() : std::ssize(*axes);
  TFN_ASSIGN_OR_RETURN(Dims dims, CheckPermutation(*axes, rank));
  for (int64_t& axis : dims) axis = c.shape(0).dim(axis);
  return c.Output(std::move(dims));
}

absl::Status InferBroadcastTo(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(PartialShape shape, c.AsShape(1));
  const absl::StatusOr<PartialShape> both = Broadcast(c.shape(0), shape);
  if (!both.ok() || !shape.Intersect(*both)) {
    return InvalidArgument("cannot broadcast ", c.shape(0), " to ", shape);
  }
  return c.Output(std::move(shape));
}

absl::Status InferTile(InferContext& c) {
  TFN_RETURN_IF_ERROR(c.ShapeOfRank(1, 1).status());
  TFN_ASSIGN_OR_RETURN(const PartialShape multiples, c.AsShape(1));
  if (!multiples.has_rank())
    return c.Output(PartialShape::OfRank(c.shape(0).rank()));
  TFN_ASSIGN_OR_RETURN(const PartialShape shape,
                       c.ShapeOfRank(0, multiples.rank()));
  Dims dims = shape.dims();
  for (int64_t i = 0; i < shape.rank(); ++i) {
    if (dims[i] == kUnknown || multiples.dim(i) == kUnknown) {
      dims[i] = kUnknown;
    } else if (__builtin_mul_overflow(dims[i], multiples.dim(i), &dims[i])) {
      return InvalidArgument("the result is too large");
    }
  }
  return c.Output(std::move(dims));
}

absl::Status LowerTile(LowerContext& c) {
  const Term x = c.input(0);
  if (NumElements(c.output_shape()) == 0) {
    return c.Output(prim::Zeros(c.builder(), x.dtype(), c.output_shape()));
  }
  const Dims dense = StridesOf(x.shape());
  Dims shape;
  Dims strides;
  for (int64_t i = 0; i < x.rank(); ++i) {
    shape.insert(shape.end(), {c.output_shape()[i] / x.dim(i), x.dim(i)});
    strides.insert(strides.end(), {0, dense[i]});
  }
  return c.Output(
      prim::Reshape(prim::Strided(x, shape, 0, strides), c.output_shape()));
}

Value TileGradient(GradientContext& c) {
  const Value shape = c.InputShape(0);
  const Value pairs =
      Reshape(Stack({Cast(c.input(1), DType::kInt32), shape}, 1), Dims{-1});
  return ReduceSum(Reshape(c.grad(), pairs), Range(0, Size(pairs), 2));
}

absl::Status LowerReverse(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dims axes, c.Ints(1));
  const Term x = c.input(0);
  Dims start(x.rank(), 0);
  Dims steps(x.rank(), 1);
  for (int64_t axis : axes) {
    TFN_ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, x.rank()));
    if (steps[axis] < 0)
      return InvalidArgument("axis ", axis, " is given twice");
    start[axis] = x.dim(axis) - 1;
    steps[axis] = -1;
  }
  return c.Output(prim::Slice(x, start, x.shape(), steps));
}

void BatchTranspose(BatchContext& c) {
  if (c.is_batched(1)) return c.RowByRow();
  c.SetOutput(Transpose(c.input(0), Prepend(0, BatchAxes(c.input(1)))));
}

void BatchBroadcastTo(BatchContext& c) {
  const int64_t rank = c.node().outputs[0].shape.rank();
  if (c.is_batched(1) || rank == kUnknown) return c.RowByRow();
  c.SetOutput(BroadcastTo(c.Aligned(0, rank), c.WithRows(c.input(1))));
}

void BatchTile(BatchContext& c) {
  if (c.is_batched(1)) return c.RowByRow();
  c.SetOutput(Tile(c.input(0), Prepend(1, c.input(1))));
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "Transpose",
      .signature = "x: T, perm: Tperm -> y: T",
      .types = {{"Tperm", kIndices}},
      .op_class = OpClass::kLinear,
      .infer = InferTranspose,
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(Dims axes, c.Ints(1));
        TFN_ASSIGN_OR_RETURN(axes,
                             CheckPermutation(axes, c.info(0).shape.rank()));
        return c.Output(prim::Transpose(c.input(0), axes));
      },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return Transpose(c.grad(),
                               Apply("InvertPermutation", {c.input(1)}));
            });
          },
      .batch = BatchTranspose,
  });
  RegisterOp({
      .name = "BroadcastTo",
      .signature = "input: T, shape: Tidx -> output: T",
      .types = {{"Tidx", kIndices}},
      .op_class = OpClass::kLinear,
      .infer = InferBroadcastTo,
      .lower =
          [](LowerContext& c) {
            return c.Output(prim::BroadcastTo(c.input(0), c.output_shape()));
          },
      .gradient =
          [](GradientContext& c) {
            c.AddBroadcast(0, [&] { return c.grad(); });
          },
      .batch = BatchBroadcastTo,
  });
  RegisterOp({
      .name = "Tile",
      .signature = "input: T, multiples: Tmultiples -> output: T",
      .types = {{"Tmultiples", kIndices}},
      .op_class = OpClass::kLinear,
      .infer = InferTile,
      .lower = LowerTile,
      .gradient =
          [](GradientContext& c) { c.Add(0, [&] { return TileGradient(c); }); },
      .batch = BatchTile,
  });
  RegisterOp({
      .name = "ReverseV2",
      .signature = "tensor: T, axis: Tidx -> output: T",
      .types = {{"Tidx", kIndices}},
      .op_class = OpClass::kLinear,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(c.ShapeOfRank(1, 1).status());
        return InferSameShape(c);
      },
      .lower = LowerReverse,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return Reverse(c.grad(), c.input(1)); });
          },
      .batch = BatchAlongAxis(),
  });
  RegisterApi(
      {.names = "tf.transpose",
       .parameters = "a, perm=None, conjugate=False, name='transpose'",
       .doc = "Puts the axes in the order `perm`, or reverses them. It can "
              "take the conjugate too.",
       .example = "tf.transpose([[1, 2]]) -> [[1], [2]]"},
      [](const Value& x, const std::optional<Aux>& order, bool conjugate) {
        return Transpose(conjugate ? Conj(x) : x, order);
      });
  RegisterApi(
      {.names = "tf.broadcast_to",
       .parameters = "input, shape, name=None",
       .doc = "Repeats `input` along new axes and those of size 1.",
       .example = "tf.broadcast_to([1, 2], [2, 2]) -> [[1, 2], [1, 2]]"},
      BroadcastTo);
  RegisterApi({.names = "tf.tile",
               .parameters = "input, multiples, name=None",
               .doc = "Repeats all of `input` along each axis.",
               .example = "tf.tile([1, 2], [2]) -> [1, 2, 1, 2]"},
              Tile);
  RegisterApi({.names = "tf.reverse",
               .parameters = "tensor, axis, name=None",
               .doc = "Reverses the order along each axis in the list `axis`.",
               .example = "tf.reverse([1, 2, 3], [0]) -> [3, 2, 1]"},
              Reverse);
});

}  // namespace

Value Transpose(const Value& x, const std::optional<Aux>& permutation) {
  if (permutation) return Apply("Transpose", {x, *permutation});
  if (!x.shape().has_rank()) return Transpose(x, Range(Rank(x) - 1, -1, -1));
  Dims axes;
  for (int64_t axis = x.rank(); axis-- > 0;) axes.push_back(axis);
  return Transpose(x, axes);
}

Value BroadcastTo(const Value& x, const Aux& shape) {
  return Apply("BroadcastTo", {x, shape});
}
Value Tile(const Value& x, const Aux& multiples) {
  return Apply("Tile", {x, multiples});
}
Value Reverse(const Value& x, const Aux& axes) {
  return Apply("ReverseV2", {x, axes});
}

}  // namespace tfn
