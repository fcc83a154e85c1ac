// Functions of shapes, indices and permutations.

#include "core/ops/array/indices.h"

#include <algorithm>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

absl::Status InferInverse(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(c.output().shape, c.ShapeOfRank(0, 1));
  const std::optional<Dims> given = PartialIntsOf(c.input(0));
  if (!given || std::ranges::count(*given, kNoValue) > 0)
    return absl::OkStatus();
  TFN_ASSIGN_OR_RETURN(const Dims places,
                       CheckPermutation(*given, std::ssize(*given)));
  Dims inverse(places.size());
  for (int64_t i = 0; i < std::ssize(places); ++i) inverse[places[i]] = i;
  c.output().SetInts(std::move(inverse));
  return absl::OkStatus();
}

absl::Status LowerInverse(LowerContext& c) {
  const Term x = c.input(0);
  const int64_t count = x.dim(0);
  const Term places = prim::Select(prim::Less(x, prim::Like(x, 0)),
                                   x + static_cast<double>(count), x);
  const Term all = prim::Iota(c.builder(), x.dtype(), count);
  const Dims table = {1, 1, count, 1};
  const Term inverse = prim::Scatter(
      0, prim::BroadcastTo(prim::Like(x, -1), table),
      prim::Reshape(places, {1, count, 1}), prim::Reshape(all, table));
  // If a number comes twice, another is missing, and its -1 fails here.
  return c.Output(LinesAt(all, 0, inverse));
}

// The rows, each moved to a range of its own, are one permutation.
void BatchInverse(BatchContext& c) {
  const Value& x = c.input(0);
  const Value count = Cast(SizeAlong(x, 1), x.dtype());
  const Value rows = Cast(c.rows(), x.dtype());
  const Value starts = ExpandDims(Range(0, rows, 1, x.dtype()) * count, 1);
  const Value fits = LogicalAnd(GreaterEqual(x, -count), Less(x, count));
  const Value moved = Select(
      fits, FloorMod(x, Maximum(count, Like(x, 1))) + starts, rows * count);
  c.SetOutput(Reshape(Apply(c.op(), {Reshape(moved, Dims{-1})}), Shape(x)) -
              starts);
}

// The op counts negative numbers from the end, for the gradient of a transpose.
Value InvertPermutation(const Value& x) {
  TFN_RETURN_IF_ERROR(x.status());
  const Tensor known = IsIn(x.dtype(), kIndices) ? x.static_value() : Tensor();
  if (known && std::ranges::min(Joined({{0}, IntsOf(known)})) < 0) {
    return InvalidArgument("invert_permutation: ", FormatElements(known),
                           " holds a negative number");
  }
  if (known || !IsIn(x.dtype(), kIndices))
    return Apply("InvertPermutation", {x});
  return Apply("InvertPermutation",
               {Select(Less(x, Like(x, 0)), Size(x, x.dtype()), x)});
}

Value BroadcastShapes(const Value& a, const Value& b) {
  TFN_RETURN_IF_ERROR(StatusOf({a, b}));
  if (a.rank() == 0 || b.rank() == 0)
    return InvalidArgument("broadcast_dynamic_shape: a shape must be a vector");
  return Shape(LogicalAnd(Zeros(a, DType::kBool), Zeros(b, DType::kBool)),
               a.dtype());
}

absl::StatusOr<Values> Shapes(AuxSpan inputs, DType out_type) {
  Values shapes;
  for (const Value& x : inputs) shapes.push_back(Shape(x, out_type));
  TFN_RETURN_IF_ERROR(StatusOf(shapes));
  return shapes;
}

Value UnravelIndex(const Value& indices, const Value& dims) {
  TFN_RETURN_IF_ERROR(StatusOf({indices, dims}));
  if (!IsIn(indices.dtype(), kIndices) || indices.rank() > 1 ||
      (dims.shape().has_rank() && dims.rank() != 1)) {
    return InvalidArgument(
        "unravel_index: the indices must be a scalar or a vector of int32 or "
        "int64, and dims a vector, but they are ",
        indices.dtype(), indices.shape(), " and ", dims.dtype(), dims.shape());
  }
  TFN_RETURN_IF_ERROR(Require(Greater(dims, Like(dims, 0)),
                              "unravel_index: dims must be positive"));
  const Value sizes = Cast(dims, DType::kInt64);
  const Value flat = Cast(indices, DType::kInt64);
  TFN_RETURN_IF_ERROR(Require(Less(flat, ReduceProd(sizes)),
                              "unravel_index: an index is out of bounds"));
  const Value strides = Cumprod(sizes, 0, true, true);
  const Value places = FloorMod(FloorDiv(ExpandDims(flat, -1), strides), sizes);
  return Cast(Transpose(places), indices.dtype());
}

absl::StatusOr<Values> BlockPaddings(const Value& sizes, const Value& block,
                                     const std::optional<Value>& base) {
  TFN_RETURN_IF_ERROR(StatusOf({sizes, block}));
  if (block.rank() != 1 || !block.shape().is_known() ||
      !sizes.shape().Intersect(block.shape()) ||
      (base &&
       !base->shape().Intersect(PartialShape::Of({block.shape().dim(0), 2})))) {
    return ValueError(
        "required_space_to_batch_paddings: block_shape must be a vector of "
        "known length, with a size and a pair of base paddings for each entry");
  }
  const Value none = ZerosLike(block);
  const Value given = base.value_or(Stack({none, none}, 1));
  const Value extra = FloorMod(-(sizes + ReduceSum(given, 1)), block);
  Values results = {Stack({none, extra}, 1)};
  results.insert(results.begin(), given + results[0]);
  TFN_RETURN_IF_ERROR(StatusOf(results));
  return results;
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "InvertPermutation",
      .signature = "x: T -> y: T",
      .types = {{"T", kIndices}},
      .infer = InferInverse,
      .lower = LowerInverse,
      .batch = BatchInverse,
  });
  RegisterExpansion(
      {.name = "BroadcastArgs", .signature = "s0: T, s1: T -> r0: T"},
      [](C c) { return BroadcastShapes(c[0], c[1]); });
  RegisterExpansion({.name = "ShapeN",
                     .signature = "input: N*T -> output: N*out_type",
                     .attrs = {{"out_type", DType::kInt32}}},
                    [](C c) -> Expansion {
                      return Shapes(
                          Values(c.inputs().begin(), c.inputs().end()),
                          c.attr<DType>("out_type"));
                    });
  RegisterExpansion({.name = "UnravelIndex",
                     .signature = "indices: Tidx, dims: Tidx -> output: Tidx",
                     .types = {{"Tidx", kIndices}}},
                    [](C c) { return UnravelIndex(c[0], c[1]); });
  RegisterApi(
      {.names = "tf.math.invert_permutation",
       .parameters = "x, name=None",
       .doc = "The `y` for which `y[x[i]]` is `i`. `x` must hold each of its "
              "indices once.",
       .example = "tf.math.invert_permutation([2, 0, 1]) -> [1, 2, 0]"},
      InvertPermutation);
  RegisterApi({.names = "tf.broadcast_dynamic_shape",
               .parameters = "shape_x, shape_y",
               .doc = "The shape to which two shapes, given as tensors, "
                      "broadcast.",
               .example = "tf.broadcast_dynamic_shape([2, 1], [3]) -> [2, 3]"},
              BroadcastShapes);
  RegisterApi({.names = "tf.shape_n",
               .parameters = "input, out_type=tf.int32, name=None",
               .doc = "The shape of each of a list of tensors.",
               .example = "tf.shape_n([[1, 2], [3.0]]) -> [[2], [1]]"},
              Shapes);
  RegisterApi(
      {.names = "tf.unravel_index",
       .parameters = "indices, dims, name=None",
       .doc = "The coordinates of flat `indices` in a tensor of the shape "
              "`dims`, with a row for each axis.",
       .example = "tf.unravel_index([1, 5], [2, 3]) -> [[0, 1], [1, 2]]"},
      UnravelIndex);
  RegisterApi(
      {.names = "tf.required_space_to_batch_paddings",
       .parameters = "input_shape, block_shape, base_paddings=None, name=None",
       .doc = "The paddings for `space_to_batch` that make each size a "
              "multiple of its block, and the crops that take off what they "
              "add to `base_paddings`.",
       .example = "tf.required_space_to_batch_paddings([5], [4]) -> "
                  "[[[0, 3]], [[0, 3]]]",
       .results = "paddings, crops"},
      BlockPaddings);
});

}  // namespace

absl::StatusOr<Dims> CheckPermutation(const Dims& given, int64_t count) {
  Dims places = given;
  std::vector<bool> seen(count);
  bool valid = std::ssize(places) == count;
  for (int64_t& place : places) {
    if (place < 0) place += count;
    valid = valid && place >= 0 && place < count && !seen[place];
    if (valid) seen[place] = true;
  }
  if (valid) return places;
  return InvalidArgument(ListText(given), " is not a permutation of ", count,
                         " axes");
}

}  // namespace tfn
