// The ops that functions with `jit_compile` add to files, each in terms of
// other ops.

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

// XLA moves a block that would stick out of `x` until it lies inside.
Value StartInside(const Value& x, const Value& start, const Value& sizes) {
  const Value latest = Shape(x, start.dtype()) - Cast(sizes, start.dtype());
  return Maximum(Minimum(EnsureShape(start, latest.shape()), latest),
                 Like(start, 0));
}

// A scatter, so that a loop updates in place, and is compiled once for all
// values of the start.
Expansion UpdateBlock(C c) {
  const Value &x = c[0], &update = c[1];
  int64_t axes = std::max(x.rank(), update.rank());
  if (axes == kUnknown && c[2].rank() == 1) axes = c[2].shape().dim(0);
  if (axes == kUnknown || axes > kMaxRank)
    return InvalidArgument("the rank of its operands must be known");
  const PartialShape ranked = PartialShape::OfRank(axes);
  const Value whole = EnsureShape(x, ranked);
  const Value block = EnsureShape(update, ranked);
  if (axes == 0) return block;
  // The last axes need no indices if the block fills them.
  while (axes > 1 && whole.shape().dim(axes - 1) != kUnknown &&
         whole.shape().dim(axes - 1) == block.shape().dim(axes - 1)) {
    --axes;
  }
  const Value start = StartInside(whole, c[2], Shape(block));
  const Value grid = Before(Shape(block), axes);
  Values indices;
  for (int64_t axis = 0; axis < axes; ++axis) {
    Dims line(axes, 1);
    line[axis] = -1;
    const Value steps = Range(0, SizeAlong(block, axis), 1, start.dtype());
    indices.push_back(BroadcastTo(
        Reshape(steps + GetItem(start, IntConstant(axis)), line), grid));
  }
  return TensorScatterNdUpdate(whole, Stack(indices, -1), block);
}

// The first `count` of `x` along its last axis, with their indices.
absl::StatusOr<Values> Top(const Value& x, const Value& count, bool largest) {
  const auto turned = [&](const Value& values) {
    if (largest) return values;
    return IsInteger(x.dtype()) ? Apply("Invert", {values}) : -values;
  };
  TFN_ASSIGN_OR_RETURN(Values top, ApplyN("TopKV2", {turned(x), count}));
  top[0] = turned(top[0]);
  return top;
}

Expansion SortByKeys(C c) {
  TFN_ASSIGN_OR_RETURN(Values sorted, Top(c[0], SizeAlong(c[0], -1), false));
  if (c.inputs().size() == 1) return sorted[0];
  const int64_t rank = std::max(c[0].rank(), c[1].rank());
  if (rank == kUnknown)
    return InvalidArgument("the rank of its operands must be known");
  sorted[1] = Gather(c[1], sorted[1], rank - 1, rank - 1);
  return sorted;
}

// The exact answer meets every target of recall.
Expansion ApproximateTop(C c) {
  if (!c.attr<bool>("aggregate_to_topk"))
    return Unimplemented("aggregate_to_topk must be true");
  const int64_t axis = c.attr<int64_t>("reduction_dimension");
  TFN_ASSIGN_OR_RETURN(Values top, Top(SwapAxes(c[0], axis, -1),
                                       IntConstant(c.attr<int64_t>("k")),
                                       c.attr<bool>("is_max_k")));
  for (Value& part : top) part = SwapAxes(part, axis, -1);
  return top;
}

const Registration kRegistration([] {
  RegisterExpansion(
      {.name = "XlaDynamicUpdateSlice",
       .signature = "input: T, update: T, indices: Tindices -> output: T",
       .types = {{"Tindices", kIndices}}},
      UpdateBlock);
  RegisterExpansion(
      {.name = "XlaDynamicSlice",
       .signature = "input: T, start_indices: Tindices, "
                    "size_indices: Tindices -> output: T",
       .types = {{"Tindices", kIndices}}},
      [](C c) { return Slice(c[0], StartInside(c[0], c[1], c[2]), c[2]); });
  RegisterExpansion({.name = "XlaEinsum",
                     .signature = "a: T, b: T -> product: T",
                     .attrs = {{"equation", AttrKind::kString}}},
                    [](C c) {
                      return Apply(
                          "Einsum", c.inputs(),
                          {{"equation", c.attr<std::string>("equation")}});
                    });
  RegisterExpansion({.name = "XlaSharding",
                     .signature = "input: T -> output: T",
                     .attrs = {{"sharding", ""}, {"unspecified_dims", Dims()}}},
                    ExpandAsIdentity);
  RegisterExpansion(
      {.name = "XlaOptimizationBarrier",
       .signature = "input: *T -> output: *T"},
      [](C c) { return Values(c.inputs().begin(), c.inputs().end()); });
  RegisterExpansion({.name = "XlaSort",
                     .signature = "input: T -> output: T",
                     .types = {{"T", kNumbers}}},
                    SortByKeys);
  RegisterExpansion(
      {.name = "XlaKeyValueSort",
       .signature = "keys: K, values: V -> sorted_keys: K, sorted_values: V",
       .types = {{"K", kNumbers}}},
      SortByKeys);
  RegisterExpansion({.name = "ApproxTopK",
                     .signature = "input: T -> values: T, indices: int32",
                     .types = {{"T", kFloats}},
                     .attrs = {{"k", AttrKind::kInt},
                               {"reduction_dimension", -1},
                               {"recall_target", 0.95},
                               {"is_max_k", true},
                               {"reduction_input_size_override", -1},
                               {"aggregate_to_topk", true}}},
                    ApproximateTop);
});

}  // namespace
}  // namespace tfn
