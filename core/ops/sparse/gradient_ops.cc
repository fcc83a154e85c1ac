// The ops that files hold where TensorFlow has differentiated sparse ones.

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/sparse/sparse.h"

namespace tfn::sparse {
namespace {

using C = const ExpandContext&;

// For each of the indices `wanted`, the one of `values` that has it, or zero.
Value ValuesAt(const Value& indices, const Value& values, const Value& wanted) {
  const Value all = Concat({indices, wanted}, 0);
  const Value shape = Maximum(ReduceMax(all, 0), Like(all, 0)) + 1;
  TFN_ASSIGN_OR_RETURN(const Values met,
                       ApplyN("Unique", {Offsets(all, shape)}));
  TFN_ASSIGN_OR_RETURN(
      const Values ids,
      SplitSizes(met[1], Stack({Size(values), IntConstant(-1)}), 0, 2));
  return Gather(UnsortedSegmentSum(values, ids[0], Size(met[0])), ids[1], 0);
}

// The gradient of each row that was gathered. It is divided by the size of its
// segment to this `power`.
Value RowGradients(C c, double power) {
  Value rows = Gather(c[0], c[2], 0);
  if (power == 0) return rows;
  const Value counts =
      UnsortedSegmentSum(OnesLike(c[2]), c[2], SizeAlong(c[0], 0));
  const Value sizes = Cast(Gather(counts, c[2], 0), rows.dtype());
  return rows / AlongAxis(Pow(sizes, Like(sizes, power)), 0, rows);
}

void DefineSegments(std::string_view dense, std::string_view sliced,
                    double power) {
  RegisterExpansion(
      {.name = dense,
       .signature = "grad: T, indices: Tidx, segment_ids: Tsegmentids, "
                    "output_dim0: int32 -> output: T"},
      [=](C c) {
        return UnsortedSegmentSum(RowGradients(c, power), c[1], c[3]);
      });
  RegisterExpansion(
      {.name = sliced,
       .signature = "grad: T, indices: Tidx, segment_ids: Tsegmentids, "
                    "dense_output_dim0: int32 -> output: T, "
                    "sorted_unique_indices: Tidx"},
      [=](C c) -> Expansion {
        TFN_ASSIGN_OR_RETURN(const Groups groups, GroupsOf(c[1]));
        return Values{UnsortedSegmentSum(RowGradients(c, power), groups.ids,
                                         Size(groups.keys)),
                      groups.keys};
      });
}

const Registration kRegistration([] {
  DefineSegments("SparseSegmentSumGrad", "SparseSegmentSumGradV2", 0);
  DefineSegments("SparseSegmentMeanGrad", "SparseSegmentMeanGradV2", 1);
  DefineSegments("SparseSegmentSqrtNGrad", "SparseSegmentSqrtNGradV2", 0.5);
  RegisterExpansion(
      {.name = "SparseAddGrad",
       .signature = "backprop_val_grad: T, a_indices: int64, b_indices: int64, "
                    "sum_indices: int64 -> a_val_grad: T, b_val_grad: T"},
      [](C c) {
        return Values{ValuesAt(c[3], c[0], c[1]), ValuesAt(c[3], c[0], c[2])};
      });
  RegisterExpansion(
      {.name = "SparseSliceGrad",
       .signature = "backprop_val_grad: T, input_indices: int64, input_start: "
                    "int64, output_indices: int64 -> val_grad: T"},
      [](C c) { return ValuesAt(c[3] + c[2], c[0], c[1]); });
  RegisterExpansion(
      {.name = "SparseFillEmptyRowsGrad",
       .signature = "reverse_index_map: int64, grad_values: T -> d_values: T, "
                    "d_default_value: T"},
      [](C c) {
        const Value given = Gather(c[1], c[0], 0);
        const Value filled =
            TensorScatterNdUpdate(c[1], ExpandDims(c[0], 1), ZerosLike(given));
        return Values{given, ReduceSum(filled)};
      });
});

}  // namespace
}  // namespace tfn::sparse
