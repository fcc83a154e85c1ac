// The array ops that only files hold, each in terms of other ops.

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

// Unlike SelectV2's, its condition lines up with the first axes of the rest.
Expansion SelectRows(C c) {
  Value condition = c[0];
  if (condition.rank() == kUnknown || condition.rank() != c[1].rank()) {
    const Value more = Reshape(Rank(c[1]) - Rank(condition), Dims{1});
    condition = Reshape(
        condition, Concat({Shape(condition), Ones(more, DType::kInt32)}, 0));
  }
  return Select(condition, c[1], c[2]);
}

// Where each of the shapes starts, once they are joined along an axis.
Expansion ConcatOffsets(C c) {
  const Value rank = Size(c[1]);
  const Value along =
      OneHot(FloorMod(c[0], rank), rank, Like(c[1], 1), Like(c[1], 0), -1);
  Values offsets = {ZerosLike(c[1])};
  for (size_t i = 1; i + 1 < c.inputs().size(); ++i)
    offsets.push_back(offsets.back() + c[i] * along);
  return offsets;
}

Expansion ReverseFlagged(C c) {
  const Tensor flags = c[1].static_value();
  if (!flags) return Reverse(c[0], Squeeze(Where(c[1]), {1}));
  Dims axes;
  for (int64_t axis = 0; axis < flags.num_elements(); ++axis) {
    if (flags.elements<bool>()[axis]) axes.push_back(axis);
  }
  return Reverse(c[0], axes);
}

void DefineSquareBlocks(std::string_view name, std::string_view signature) {
  RegisterExpansion({.name = name,
                     .signature = signature,
                     .attrs = {{"block_size", AttrKind::kInt}}},
                    [name](C c) {
                      const int64_t size = c.attr<int64_t>("block_size");
                      return Apply(absl::StrCat(name, "ND"),
                                   {c[0], IntsConstant({size, size}), c[1]});
                    });
}

constexpr std::string_view kSame = "input: T -> output: T";

const Registration kRegistration([] {
  RegisterExpansion({.name = "PlaceholderWithDefault",
                     .signature = "input: dtype -> output: dtype",
                     .types = {{"dtype", kAnyDType}},
                     .attrs = {{"shape", PartialShape()}}},
                    ExpandAsIdentity);
  RegisterExpansion({.name = "OnesLike", .signature = "x: T -> y: T"},
                    [](C c) { return OnesLike(c[0]); });
  RegisterExpansion({.name = "Select",
                     .signature = "condition: bool, t: T, e: T -> output: T"},
                    SelectRows);
  RegisterExpansion(
      {.name = "Concat",
       .signature = "concat_dim: int32, values: N*T -> output: T"},
      [](C c) { return Concat(c.inputs().subspan(1), c[0]); });
  RegisterExpansion(
      {.name = "ConcatOffset",
       .signature =
           "concat_dim: int32, shape: N*shape_type -> offset: N*shape_type"},
      ConcatOffsets);
  RegisterExpansion(
      {.name = "ConjugateTranspose", .signature = "x: T, perm: Tperm -> y: T"},
      [](C c) { return Transpose(Conj(c[0]), c[1]); });
  RegisterExpansion({.name = "DeepCopy", .signature = "x: T -> y: T"},
                    ExpandAsIdentity);
  for (const char* name : {"GuaranteeConst", "Snapshot"})
    RegisterExpansion({.name = name, .signature = kSame}, ExpandAsIdentity);
  RegisterExpansion({.name = "PreventGradient",
                     .signature = kSame,
                     .attrs = {{"message", ""}}},
                    ExpandAsIdentity);
  RegisterExpansion({.name = "Empty",
                     .signature = "shape: int32 -> output: dtype",
                     .attrs = {{"dtype", AttrKind::kDType}, {"init", false}}},
                    [](C c) { return Zeros(c[0], c.attr<DType>("dtype")); });
  RegisterExpansion(
      {.name = "Gather",
       .signature = "params: Tparams, indices: Tindices -> output: Tparams"},
      [](C c) { return Gather(c[0], c[1], 0); });
  RegisterExpansion({.name = "LinSpace",
                     .signature = "start: T, stop: T, num: Tidx -> output: T",
                     .types = {{"T", kFloats}, {"Tidx", kIndices}}},
                    [](C c) { return Linspace(c[0], c[1], c[2], 0); });
  RegisterExpansion({.name = "ParallelConcat",
                     .signature = "values: N*T -> output: T",
                     .attrs = {{"shape", PartialShape()}}},
                    [](C c) { return Concat(c.inputs(), 0); });
  RegisterExpansion({.name = "ParallelDynamicStitch",
                     .signature = "indices: N*int32, data: N*T -> merged: T"},
                    [](C c) { return Apply("DynamicStitch", c.inputs()); });
  RegisterExpansion(
      {.name = "Reverse", .signature = "tensor: T, dims: bool -> output: T"},
      ReverseFlagged);
  DefineSquareBlocks("BatchToSpace", "input: T, crops: Tidx -> output: T");
  DefineSquareBlocks("SpaceToBatch",
                     "input: T, paddings: Tpaddings -> output: T");
});

}  // namespace
}  // namespace tfn
