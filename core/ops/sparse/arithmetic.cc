// Ops that compute with the values of sparse tensors.

#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/sparse/sparse.h"

namespace tfn::sparse {
namespace {

using C = const ExpandContext&;
using enum DType;

// The entries that either of the op's two sparse tensors has.
struct Union {
  Value indices;
  Value a, b;  // Zero where that one has no entry.
  Value in_both;
};

absl::StatusOr<Union> UnionOf(C c) {
  const Parts a = Parts::At(c);
  const Parts b = Parts::At(c, 3);
  TFN_RETURN_IF_ERROR(Require(
      Equal(ReduceMin(Stack({a.shape, b.shape}), 0), Maximum(a.shape, b.shape)),
      "the two sparse tensors must have the same dense_shape"));
  TFN_ASSIGN_OR_RETURN(
      const Groups groups,
      GroupsOf(Offsets(Concat({a.indices, b.indices}, 0), a.shape)));
  const auto sum = [&](const Value& of_a, const Value& of_b) {
    return UnsortedSegmentSum(Concat({of_a, of_b}, 0), groups.ids,
                              Size(groups.keys));
  };
  return Union{
      IndicesAt(groups.keys, a.shape), sum(a.values, ZerosLike(b.values)),
      sum(ZerosLike(a.values), b.values),
      Greater(sum(OnesLike(a.values, kInt32), OnesLike(b.values, kInt32)),
              IntConstant(1))};
}

// The threshold applies only to sums of two entries.
Expansion Add(C c) {
  TFN_ASSIGN_OR_RETURN(const Union both, UnionOf(c));
  const Value sum = both.a + both.b;
  const Value dropped = LogicalAnd(both.in_both, Less(Abs(sum), c[6]));
  return Parts{both.indices, sum, c[2]}
      .Taken(Reshape(Where(LogicalNot(dropped)), Dims{-1}))
      .all();
}

// The element of the op's dense input that is broadcast to each entry.
Value DenseAtEntries(C c) {
  const Parts x = Parts::At(c);
  const Value added = Reshape(Size(x.shape) - Rank(c[3]), Dims{1});
  const Value sizes = Concat({Ones(added, kInt64), Shape(c[3], kInt64)}, 0);
  const Value varies = NotEqual(sizes, Like(sizes, 1));
  TFN_RETURN_IF_ERROR(
      Require(Equal(Select(varies, sizes, x.shape), x.shape),
              "the dense tensor must broadcast to the sparse one's shape"));
  return Gather(Reshape(c[3], Dims{-1}),
                Offsets(x.indices * Cast(varies, kInt64), sizes), 0);
}

Expansion TimesDense(C c) {
  const bool adjoint = c.attr<bool>("adjoint_a");
  const Value given = EnsureShape(c[3], PartialShape::OfRank(2));
  const Value b = c.attr<bool>("adjoint_b") ? Conj(Transpose(given)) : given;
  const Parts a = Parts::Of(c[0], c[1], EnsureShape(c[2], Dims{2}));
  const Value row_axis = IntConstant(adjoint ? 1 : 0);
  const Value column_axis = IntConstant(adjoint ? 0 : 1);
  TFN_RETURN_IF_ERROR(Require(
      Equal(GetItem(a.shape, column_axis), Cast(SizeAlong(b, 0), kInt64)),
      "sparse_dense_matmul: the inner sizes differ"));
  const Value terms = ExpandDims(adjoint ? Conj(a.values) : a.values, 1) *
                      Gather(b, Gather(a.indices, column_axis, 1), 0);
  const Value shape = Stack({Cast(GetItem(a.shape, row_axis), c[0].dtype()),
                             Cast(SizeAlong(b, 1), c[0].dtype())});
  return ScatterNd(ExpandDims(Gather(a.indices, row_axis, 1), 1), terms, shape);
}

// Only entries count: the greatest of negative ones is negative, and that of
// none is 0.
absl::StatusOr<Values> Reduce(ValueSpan inputs, bool is_max, bool keepdims,
                              bool stays_sparse) {
  const Parts x = Parts::Of(inputs[0], inputs[1], inputs[2]);
  const Value rank = Size(x.shape);
  const Value given = Reshape(Cast(inputs[3], kInt32), Dims{-1});
  TFN_RETURN_IF_ERROR(
      Require(LogicalAnd(GreaterEqual(given, -rank), Less(given, rank)),
              "an axis is out of range for the sparse tensor"));
  const Value axes = FloorMod(given, Maximum(rank, Like(rank, 1)));
  const Value all = Range(0, rank, 1);
  const Value is_reduced = ReduceAny(Equal(ExpandDims(all, 1), axes), 1);
  const Value kept = Select(is_reduced, Like(x.shape, 1), x.shape);
  const Value shape =
      keepdims ? kept : Gather(x.shape, Apply("ListDiff", {all, axes}), 0);
  const Value offsets =
      Offsets(x.indices * Cast(LogicalNot(is_reduced), kInt64), kept);
  const auto reduce = [&](const Value& ids, const Value& count) {
    if (!is_max) return UnsortedSegmentSum(x.values, ids, count);
    return Select(Cast(UnsortedSegmentSum(OnesLike(ids), ids, count), kBool),
                  Apply("UnsortedSegmentMax", {x.values, ids, count}), 0);
  };
  if (!stays_sparse)
    return Values{Reshape(reduce(offsets, ReduceProd(kept)), shape)};
  TFN_ASSIGN_OR_RETURN(const Groups groups, GroupsOf(offsets));
  return Values{IndicesAt(groups.keys, shape),
                reduce(groups.ids, Size(groups.keys)), shape};
}

// The offset of each entry's row, which is all of its index but the last part.
Value RowOffsets(const Parts& x) {
  const Value leading = Range(0, Size(x.shape) - 1, 1);
  return Offsets(Gather(x.indices, leading, 1), Before(x.shape, -1));
}

Expansion Softmax(C c) {
  const Parts x = Parts::At(c);
  TFN_ASSIGN_OR_RETURN(const Values rows, ApplyN("Unique", {RowOffsets(x)}));
  const auto over_row = [&](std::string_view op, const Value& values) {
    return Gather(Apply(op, {values, rows[1], Size(rows[0])}), rows[1], 0);
  };
  const Value wide = Widen(x.values);
  const Value powers =
      Exp(wide - StopGradient(over_row("UnsortedSegmentMax", wide)));
  return Cast(powers / over_row("UnsortedSegmentSum", powers),
              x.values.dtype());
}

Expansion Bincount(C c) {
  const Parts x = Parts::At(c);
  const Value bins = Cast(x.values, kInt64);
  const Value size = Cast(EnsureShape(c[3], Dims()), kInt64);
  const Value given = Reshape(c[4], Dims{-1});
  TFN_RETURN_IF_ERROR(Require(GreaterEqual(bins, Like(bins, 0)),
                              "bincount: values cannot be negative"));
  TFN_RETURN_IF_ERROR(
      Require(LogicalOr(Equal(Size(given), IntConstant(0)),
                        Equal(Size(given), Size(bins))),
              "bincount: there must be a weight for each value, or none"));
  const bool binary = c.attr<bool>("binary_output");
  const Value ones = OnesLike(bins, given.dtype());
  const Value weights =
      binary ? ones : Slice(Concat({given, ones}, 0), Dims{0}, Shape(bins));
  const Value shape = Concat({Before(x.shape, -1), Stack({size})}, 0);
  const Value ids = Select(Less(bins, size), RowOffsets(x) * size + bins, -1);
  const Value totals =
      Reshape(UnsortedSegmentSum(weights, ids, ReduceProd(shape)), shape);
  return binary ? Minimum(totals, Like(totals, 1)) : totals;
}

// The weighted sum of the `rows` that have each id, over the sum of the weights
// for "mean", or their length for "sqrtn". Without a count the ids are sorted.
Value Combine(const Aux& rows, const Aux& ids, const std::optional<Aux>& count,
              const std::optional<Aux>& weights, std::string_view combiner) {
  if (combiner != "sum" && combiner != "mean" && combiner != "sqrtn") {
    return ValueError("combiner must be 'sum', 'mean' or 'sqrtn', but is '",
                      combiner, "'");
  }
  const auto sum = [&](const Value& x) {
    return count ? UnsortedSegmentSum(x, ids, *count)
                 : ReduceSortedSegments("Sum", x, ids);
  };
  const Value wide = Widen(rows);
  const Value each =
      weights ? Cast(*weights, wide.dtype()) : OnesLike(ids, wide.dtype());
  const Value sums = sum(weights ? wide * AlongAxis(each, 0, wide) : wide);
  if (combiner == "sum") return Cast(sums, rows.dtype());
  const Value total = sum(combiner == "mean" ? each : Square(each));
  // The root of zero has no gradient, so it is not taken.
  const Value is_zero = Equal(total, Like(total, 0));
  const Value safe = Select(is_zero, Like(total, 1), total);
  const Value quotients =
      sums / AlongAxis(combiner == "mean" ? safe : Sqrt(safe), 0, sums);
  return Cast(Select(AlongAxis(is_zero, 0, sums), Like(sums, 0), quotients),
              rows.dtype());
}

void DefineSegments(std::string_view name, std::string_view counted_name,
                    std::string_view combiner) {
  const auto expand = [combiner](C c) {
    std::optional<Aux> count;
    if (c.inputs().size() > 3) count = c[3];
    return Combine(Gather(c[0], c[1], 0), c[2], count, {}, combiner);
  };
  RegisterExpansion({.name = name,
                     .signature = "data: T, indices: Tidx, segment_ids: "
                                  "Tsegmentids -> output: T",
                     .attrs = {{"sparse_gradient", false}}},
                    expand);
  RegisterExpansion(
      {.name = counted_name,
       .signature = "data: T, indices: Tidx, segment_ids: Tsegmentids, "
                    "num_segments: Tnumsegments -> output: T",
       .attrs = {{"sparse_gradient", false}}},
      expand);
}

void DefineReduction(std::string_view name, bool is_max, bool stays_sparse) {
  RegisterExpansion(
      {.name = name,
       .signature =
           stays_sparse
               ? "input_indices: int64, input_values: T, input_shape: int64, "
                 "reduction_axes: int32 -> output_indices: int64, "
                 "output_values: T, output_shape: int64"
               : "input_indices: int64, input_values: T, input_shape: int64, "
                 "reduction_axes: int32 -> output: T",
       .attrs = {{"keep_dims", false}}},
      [=](C c) {
        return Reduce(c.inputs(), is_max, c.attr<bool>("keep_dims"),
                      stays_sparse);
      });
}

void DefineExtreme(std::string_view name, std::string_view builder,
                   std::string_view op) {
  Define({.name = name,
          .signature = "a_indices: int64, a_values: T, a_shape: int64, "
                       "b_indices: int64, b_values: T, b_shape: int64 -> "
                       "output_indices: int64, output_values: T"},
         builder, [op](C c) -> Expansion {
           TFN_ASSIGN_OR_RETURN(const Union both, UnionOf(c));
           return Values{both.indices, Apply(op, {both.a, both.b})};
         });
}

constexpr std::string_view kWithDense =
    "sp_indices: int64, sp_values: T, sp_shape: int64, dense: T -> output: T";

const Registration kRegistration([] {
  Define({.name = "SparseAdd",
          .signature = "a_indices: int64, a_values: T, a_shape: int64, "
                       "b_indices: int64, b_values: T, b_shape: int64, thresh: "
                       "Treal -> sum_indices: int64, sum_values: T, sum_shape: "
                       "int64"},
         "sparse_add", Add);
  DefineExtreme("SparseSparseMaximum", "sparse_maximum", "Maximum");
  DefineExtreme("SparseSparseMinimum", "sparse_minimum", "Minimum");
  Define({.name = "SparseTensorDenseAdd",
          .signature = "a_indices: Tindices, a_values: T, a_shape: Tindices, "
                       "b: T -> output: T"},
         "sparse_add_dense", [](C c) -> Expansion {
           TFN_RETURN_IF_ERROR(Require(
               Equal(FlattenChecked(c[2], Stack({Rank(c[3])})),
                     Shape(c[3], c[2].dtype())),
               "the sparse and the dense tensor must have the same shape"));
           return TensorScatterNdAdd(c[3], c[0], c[1]);
         });
  RegisterExpansion({.name = "SparseDenseCwiseAdd", .signature = kWithDense},
                    [](C c) { return c[1] + DenseAtEntries(c); });
  RegisterExpansion({.name = "SparseDenseCwiseMul", .signature = kWithDense},
                    [](C c) { return c[1] * DenseAtEntries(c); });
  RegisterExpansion({.name = "SparseDenseCwiseDiv", .signature = kWithDense},
                    [](C c) { return c[1] / DenseAtEntries(c); });
  RegisterExpansion({.name = "SparseTensorDenseMatMul",
                     .signature = "a_indices: Tindices, a_values: T, a_shape: "
                                  "int64, b: T -> product: T",
                     .types = {{"Tindices", kIndices}},
                     .attrs = {{"adjoint_a", false}, {"adjoint_b", false}}},
                    TimesDense);
  RegisterBuilder("sparse_dense_matmul", [](AuxSpan inputs, bool a, bool b) {
    return Apply("SparseTensorDenseMatMul", inputs,
                 {{"adjoint_a", a}, {"adjoint_b", b}});
  });
  DefineReduction("SparseReduceSum", false, false);
  DefineReduction("SparseReduceMax", true, false);
  DefineReduction("SparseReduceSumSparse", false, true);
  DefineReduction("SparseReduceMaxSparse", true, true);
  RegisterBuilder(
      "sparse_reduce", [](const Aux& indices, const Aux& values,
                          const Aux& shape, const std::optional<Aux>& axes,
                          bool is_max, bool keepdims, bool stays_sparse) {
        return Reduce({indices, values, shape,
                       axes ? Value(*axes) : Range(0, Size(shape), 1)},
                      is_max, keepdims, stays_sparse);
      });
  Define({.name = "SparseSoftmax",
          .signature =
              "sp_indices: int64, sp_values: T, sp_shape: int64 -> output: T",
          .types = {{"T", kFloats}}},
         "sparse_softmax", Softmax);
  RegisterExpansion(
      {.name = "SparseBincount",
       .signature = "indices: int64, values: Tidx, dense_shape: int64, size: "
                    "Tidx, weights: T -> output: T",
       .types = {{"Tidx", kIndices}},
       .attrs = {{"binary_output", false}}},
      Bincount);
  DefineSegments("SparseSegmentSum", "SparseSegmentSumWithNumSegments", "sum");
  DefineSegments("SparseSegmentMean", "SparseSegmentMeanWithNumSegments",
                 "mean");
  DefineSegments("SparseSegmentSqrtN", "SparseSegmentSqrtNWithNumSegments",
                 "sqrtn");
  RegisterBuilder("sparse_combine", Combine);
});

}  // namespace
}  // namespace tfn::sparse
