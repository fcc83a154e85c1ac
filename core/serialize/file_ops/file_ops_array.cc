// Ops that only files hold, and that make tensors or move their elements.

#include "core/ops/kit/axes.h"
#include "core/serialize/file_ops/file_op_kit.h"

namespace tfn {
namespace {

using C = const FileCall&;
using Results = absl::StatusOr<Values>;

Results PassOn(C c) { return One(c[0]); }

// Unlike SelectV2's, its condition lines up with the first axes of the rest.
Results SelectRows(C c) {
  Value condition = c[0];
  if (condition.rank() == kUnknown || condition.rank() != c[1].rank()) {
    const Value more = Reshape(Rank(c[1]) - Rank(condition), Dims{1});
    condition = Reshape(
        condition, Concat({Shape(condition), Ones(more, DType::kInt32)}, 0));
  }
  return One(Select(condition, c[1], c[2]));
}

Results Shapes(C c) {
  Values shapes;
  for (const Value& x : c.inputs())
    shapes.push_back(Shape(x, c.attr<DType>("out_type")));
  return shapes;
}

// Where each of the shapes starts, once they are joined along an axis.
Results ConcatOffsets(C c) {
  const Value rank = Size(c[1]);
  const Value along = OneHot(Apply("FloorMod", {c[0], rank}), rank,
                             Like(c[1], 1), Like(c[1], 0), -1);
  Values offsets = {ZerosLike(c[1])};
  for (size_t i = 1; i + 1 < c.inputs().size(); ++i)
    offsets.push_back(offsets.back() + c[i] * along);
  return offsets;
}

Results ReverseFlagged(C c) {
  const Tensor flags = c[1].static_value();
  if (!flags) return One(Reverse(c[0], Squeeze(Where(c[1]), {1})));
  Dims axes;
  for (int64_t axis = 0; axis < flags.num_elements(); ++axis) {
    if (flags.elements<bool>()[axis]) axes.push_back(axis);
  }
  return One(Reverse(c[0], axes));
}

Results SparseToDense(C c) {
  const Value count = Size(c[0]) / Size(c[1]);
  const Value indices = Reshape(c[0], Stack({count, Size(c[1])}));
  return One(TensorScatterNdUpdate(Fill(c[1], c[3]), indices,
                                   BroadcastTo(c[2], Stack({count}))));
}

Results UniqueWithCounts(C c) {
  TFN_ASSIGN_OR_RETURN(
      Values results,
      ApplyN("Unique", c.inputs(), {{"out_idx", c.attr<DType>("out_idx")}}));
  results.push_back(
      UnsortedSegmentSum(OnesLike(results[1]), results[1], Size(results[0])));
  return results;
}

Value ZeroFor(const Value& x) { return Zeros(Dims(), x.dtype()); }

Value MatrixDiag(const Value& x) {
  const Value any = IntConstant(-1);
  return Apply("MatrixDiagV3", {x, IntConstant(0), any, any, ZeroFor(x)});
}

Value MatrixDiagPart(const Value& x) {
  return Apply("MatrixDiagPartV3", {x, IntConstant(0), ZeroFor(x)});
}

// Of a tensor whose shape is another shape twice.
Results DiagPart(C c) {
  const PartialShape shape = c[0].shape();
  const size_t half = shape.dims().size() / 2;
  const DimsView dims = shape.dims();
  if (shape.has_rank() &&
      (half == 0 ||
       !PartialShape(dims.first(half)).Intersect(dims.subspan(half)))) {
    return InvalidArgument("the shape ", shape, " is not one shape twice");
  }
  const Value sizes =
      shape.has_rank()
          ? Before(Shape(c[0]), shape.rank() / 2)
          : GetItem(Reshape(Shape(c[0]), Dims{2, -1}), IntConstant(0));
  const Value count = ReduceProd(sizes);
  return One(
      Reshape(MatrixDiagPart(Reshape(c[0], Stack({count, count}))), sizes));
}

// The second versions of the ops on diagonals align all of them to the left.
FileOp LeftAligned(std::string_view name, std::string_view signature) {
  return {{.name = name, .signature = signature}, [name](C c) {
            return One(Apply(absl::StrCat(name.substr(0, name.size() - 1), 3),
                             c.inputs(), {{"align", "LEFT_LEFT"}}));
          }};
}

FileOp SquareBlocks(std::string_view name, std::string_view signature) {
  return {{.name = name,
           .signature = signature,
           .attrs = {{"block_size", AttrKind::kInt}}},
          [name](C c) {
            const int64_t size = c.attr<int64_t>("block_size");
            return One(Apply(absl::StrCat(name, "ND"),
                             {c[0], IntsConstant({size, size}), c[1]}));
          }};
}

constexpr std::string_view kSame = "input: T -> output: T";

}  // namespace

std::vector<FileOp> ArrayFileOps() {
  return {
      {{.name = "PlaceholderWithDefault",
        .signature = "input: dtype -> output: dtype",
        .types = {{"dtype", kAnyDType}},
        .attrs = {{"shape", PartialShape()}}},
       PassOn},
      {{.name = "OnesLike", .signature = "x: T -> y: T"},
       [](C c) { return One(OnesLike(c[0])); }},
      {{.name = "Select",
        .signature = "condition: bool, t: T, e: T -> output: T"},
       SelectRows},
      {{.name = "ShapeN",
        .signature = "input: N*T -> output: N*out_type",
        .attrs = {{"out_type", DType::kInt32}}},
       Shapes},
      {{.name = "BroadcastArgs", .signature = "s0: T, s1: T -> r0: T"},
       [](C c) {
         const Value both = Apply("LogicalAnd", {Zeros(c[0], DType::kBool),
                                                 Zeros(c[1], DType::kBool)});
         return One(Shape(both, c[0].dtype()));
       }},
      {{.name = "Concat",
        .signature = "concat_dim: int32, values: N*T -> output: T"},
       [](C c) { return One(Concat(c.inputs().subspan(1), c[0])); }},
      {{.name = "ConcatOffset",
        .signature =
            "concat_dim: int32, shape: N*shape_type -> offset: N*shape_type"},
       ConcatOffsets},
      {{.name = "ConjugateTranspose", .signature = "x: T, perm: Tperm -> y: T"},
       [](C c) { return One(Transpose(c[0], c[1])); }},
      {{.name = "DeepCopy", .signature = "x: T -> y: T"}, PassOn},
      {{.name = "GuaranteeConst", .signature = kSame}, PassOn},
      {{.name = "Snapshot", .signature = kSame}, PassOn},
      {{.name = "PreventGradient",
        .signature = kSame,
        .attrs = {{"message", ""}}},
       PassOn},
      {{.name = "Empty",
        .signature = "shape: int32 -> output: dtype",
        .attrs = {{"dtype", AttrKind::kDType}, {"init", false}}},
       [](C c) { return One(Zeros(c[0], c.attr<DType>("dtype"))); }},
      {{.name = "Gather",
        .signature = "params: Tparams, indices: Tindices -> output: Tparams"},
       [](C c) { return One(Gather(c[0], c[1], 0)); }},
      {{.name = "LinSpace",
        .signature = "start: T, stop: T, num: Tidx -> output: T",
        .types = {{"T", kFloats}, {"Tidx", kIndices}}},
       [](C c) { return One(Linspace(c[0], c[1], c[2], 0)); }},
      {{.name = "ParallelConcat",
        .signature = "values: N*T -> output: T",
        .attrs = {{"shape", PartialShape()}}},
       [](C c) { return One(Concat(c.inputs(), 0)); }},
      {{.name = "SparseTensorDenseAdd",
        .signature = "a_indices: Tindices, a_values: T, a_shape: Tindices, b: "
                     "T -> output: T"},
       [](C c) { return One(TensorScatterNdAdd(c[3], c[0], c[1])); }},
      {{.name = "ParallelDynamicStitch",
        .signature = "indices: N*int32, data: N*T -> merged: T"},
       [](C c) { return One(Apply("DynamicStitch", c.inputs())); }},
      {{.name = "Reverse", .signature = "tensor: T, dims: bool -> output: T"},
       ReverseFlagged},
      {{.name = "SparseToDense",
        .signature = "sparse_indices: Tindices, output_shape: Tindices, "
                     "sparse_values: T, default_value: T -> dense: T"},
       SparseToDense},
      {{.name = "TensorScatterSub",
        .signature = "tensor: T, indices: Tindices, updates: T -> output: T"},
       [](C c) { return One(TensorScatterNdAdd(c[0], c[1], 0 - c[2])); }},
      {{.name = "UniqueWithCounts",
        .signature = "x: T -> y: T, idx: out_idx, count: out_idx",
        .attrs = {{"out_idx", DType::kInt32}}},
       UniqueWithCounts},
      SquareBlocks("BatchToSpace", "input: T, crops: Tidx -> output: T"),
      SquareBlocks("SpaceToBatch",
                   "input: T, paddings: Tpaddings -> output: T"),
      {{.name = "Diag", .signature = "diagonal: T -> output: T"},
       [](C c) {
         return One(Reshape(MatrixDiag(Reshape(c[0], Dims{-1})),
                            Concat({Shape(c[0]), Shape(c[0])}, 0)));
       }},
      {{.name = "DiagPart", .signature = "input: T -> diagonal: T"}, DiagPart},
      {{.name = "MatrixDiag", .signature = "diagonal: T -> output: T"},
       [](C c) { return One(MatrixDiag(c[0])); }},
      {{.name = "MatrixDiagPart", .signature = "input: T -> diagonal: T"},
       [](C c) { return One(MatrixDiagPart(c[0])); }},
      {{.name = "MatrixSetDiag",
        .signature = "input: T, diagonal: T -> output: T"},
       [](C c) {
         return One(Apply("MatrixSetDiagV3", {c[0], c[1], IntConstant(0)}));
       }},
      LeftAligned("MatrixDiagV2",
                  "diagonal: T, k: int32, num_rows: int32, num_cols: int32, "
                  "padding_value: T -> output: T"),
      LeftAligned("MatrixDiagPartV2",
                  "input: T, k: int32, padding_value: T -> diagonal: T"),
      LeftAligned("MatrixSetDiagV2",
                  "input: T, diagonal: T, k: int32 -> output: T"),
  };
}

}  // namespace tfn
