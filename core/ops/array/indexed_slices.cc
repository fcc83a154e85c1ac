#include "core/ops/array/indexed_slices.h"

#include <algorithm>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

Value ScalarMul(const Convertible& given, const Value& x) {
  const Value scalar = given.As(x.dtype());
  TFN_RETURN_IF_ERROR(StatusOf({x, scalar}));
  if (scalar.rank() != 0) {
    return ValueError("scalar_mul: `scalar` must have the shape [], but has ",
                      scalar.shape());
  }
  return scalar * x;
}

const Registration kRegistration([] {
  RegisterBuilder("slices_to_dense", [](const Value& values, const Aux& indices,
                                        const Aux& dense_shape) {
    return ToDense({values, indices, dense_shape});
  });
  RegisterBuilder("sum_duplicate_slices",
                  [](const Value& values, const Aux& indices) {
                    return SumDuplicates({values, indices});
                  });
  RegisterApi({.names = "tf.scalar_mul tf.math.scalar_mul",
               .parameters = "scalar, x, name=None",
               .doc = "`scalar * x`. In Python, an `IndexedSlices` stays one.",
               .example = "tf.scalar_mul(2, [1.0, 2.0]) -> [2.0, 4.0]",
               .cpp_parameters = "scalar, x"},
              ScalarMul);
});

}  // namespace

Value ToDense(const IndexedSlices& slices) {
  if (slices.is_dense()) return slices.values;
  if (slices.dense_shape.is_null())
    return ValueError("slices cannot become a tensor without a dense_shape");
  const Tensor known = slices.dense_shape.static_value();
  if (known && known.rank() == 1 && known.num_elements() > 0) {
    return UnsortedSegmentSum(slices.values, slices.indices, IntAt(known, 0));
  }
  return UnsortedSegmentSum(slices.values, slices.indices,
                            GetItem(slices.dense_shape, IntConstant(0)));
}

IndexedSlices SlicesBehind(const Value& dense) {
  static const OpDef* const kSum = FindOp("UnsortedSegmentSum");
  if (!dense.is_symbolic() || dense.node().op != kSum ||
      dense.shape().dim(0) <= 0) {
    return {dense};
  }
  const Value values(dense.graph(), dense.node().inputs[0]);
  const Value ids(dense.graph(), dense.node().inputs[1]);
  if (ids.rank() != 1) return {dense};
  // The sum leaves out the rows that have a negative id.
  const Value zero = Like(ids, 0);
  return {Select(AlongAxis(GreaterEqual(ids, zero), 0, values), values, 0),
          Maximum(ids, zero), Shape(dense)};
}

Value AddSlices(const Value& dense, const IndexedSlices& slices) {
  return TensorScatterNdAdd(dense, ExpandDims(slices.indices, -1),
                            Cast(slices.values, dense.dtype()));
}

IndexedSlices JoinSlices(absl::Span<const IndexedSlices> parts) {
  if (parts.size() == 1) return parts[0];
  const bool is_wide = std::ranges::any_of(parts, [](const auto& part) {
    return part.indices.dtype() == DType::kInt64;
  });
  Values values;
  Values indices;
  for (const IndexedSlices& part : parts) {
    values.push_back(part.values);
    indices.push_back(is_wide ? Cast(part.indices, DType::kInt64)
                              : part.indices);
  }
  return {Concat(values, 0), Concat(indices, 0), parts[0].dense_shape};
}

Value SumDuplicates(const IndexedSlices& slices) {
  if (slices.is_dense()) return slices.values;
  const Value indices =
      slices.indices.rank() == 1
          ? slices.indices
          : EnsureShape(slices.indices, PartialShape::OfRank(1));
  // Unlike Unique, a sort has shapes that do not depend on the data. Inverting
  // the bits makes it ascend.
  const Value count = Size(indices);
  TFN_ASSIGN_OR_RETURN(const Values top,
                       ApplyN("TopKV2", {Apply("Invert", {indices}), count}));
  const Value places =
      Apply("LowerBound",
            {ExpandDims(Apply("Invert", {top[0]}), 0), ExpandDims(indices, 0)});
  return UnsortedSegmentSum(slices.values,
                            Gather(top[1], Squeeze(places, {0}), 0), count);
}

}  // namespace tfn
