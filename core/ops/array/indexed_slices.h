// A tensor that is zero but for some rows, as the gradient of a gather is.

#ifndef CORE_OPS_ARRAY_INDEXED_SLICES_H_
#define CORE_OPS_ARRAY_INDEXED_SLICES_H_

#include "core/trace/value.h"

namespace tfn {

// Row `indices[i]` of the tensor is `values[i]`. The values of an index that is
// there more than once add up.
//
// With null `indices`, `values` is the whole tensor, so that one list can hold
// gradients of both kinds.
struct IndexedSlices {
  bool is_dense() const { return indices.is_null(); }

  Value values;
  Value indices;
  Value dense_shape;  // May be null.
};

// The whole tensor. Slices need their `dense_shape` for this.
Value ToDense(const IndexedSlices& slices);
// The inverse, for a symbolic tensor that is a sum of rows. Any other tensor is
// given as it is.
IndexedSlices SlicesBehind(const Value& dense);

// The sum of a whole tensor and of slices.
Value AddSlices(const Value& dense, const IndexedSlices& slices);
// The sum of one or more slices of one tensor.
IndexedSlices JoinSlices(absl::Span<const IndexedSlices> parts);

// Values for the same indices, with the whole of each row where its index first
// occurs and zeros where it recurs. They have the norm that the tensor has.
Value SumDuplicates(const IndexedSlices& slices);

}  // namespace tfn

#endif  // CORE_OPS_ARRAY_INDEXED_SLICES_H_
