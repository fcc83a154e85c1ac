// Ops on a sparse tensor's indices, values and shape, which files hold where
// TensorFlow has differentiated the extraction of patches.

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

Expansion SparseSlice(const ExpandContext& c) {
  const Value& start = c[3];
  const Value& size = c[4];
  const Value zero = Like(start, 0);
  const Value moved = c[0] - start;
  const Value inside =
      ReduceAll(LogicalAnd(GreaterEqual(moved, zero), Less(moved, size)), 1);
  const Value kept = Reshape(Where(inside), Dims{-1});
  return Values{Gather(moved, kept, 0), Gather(c[1], kept, 0),
                Maximum(Minimum(size, c[2] - start), zero)};
}

Expansion SparseTimesDense(const ExpandContext& c) {
  const bool adjoint = c.attr<bool>("adjoint_a");
  const Value b = c.attr<bool>("adjoint_b") ? Conj(Transpose(c[3])) : c[3];
  const Value row_axis = IntConstant(adjoint ? 1 : 0);
  const Value column_axis = IntConstant(adjoint ? 0 : 1);
  const Value terms = ExpandDims(adjoint ? Conj(c[1]) : c[1], 1) *
                      Gather(b, Gather(c[0], column_axis, 1), 0);
  const Value shape = Stack({Cast(GetItem(c[2], row_axis), c[0].dtype()),
                             Cast(SizeAlong(b, 1), c[0].dtype())});
  return ScatterNd(ExpandDims(Gather(c[0], row_axis, 1), 1), terms, shape);
}

const Registration kRegistration([] {
  RegisterExpansion(
      {.name = "SparseSlice",
       .signature =
           "indices: int64, values: T, shape: int64, start: int64, size: int64 "
           "-> output_indices: int64, output_values: T, output_shape: int64"},
      SparseSlice);
  RegisterExpansion({.name = "SparseTensorDenseMatMul",
                     .signature = "a_indices: Tindices, a_values: T, a_shape: "
                                  "int64, b: T -> product: T",
                     .types = {{"Tindices", kIndices}},
                     .attrs = {{"adjoint_a", false}, {"adjoint_b", false}}},
                    SparseTimesDense);
});

}  // namespace
}  // namespace tfn
