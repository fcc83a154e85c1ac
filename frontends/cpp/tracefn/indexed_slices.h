// A tensor that is zero but for some rows, as the gradient of a gather is.

#ifndef TRACEFN_INDEXED_SLICES_H_
#define TRACEFN_INDEXED_SLICES_H_

#include "tracefn/tensor.h"

namespace tracefn {

// Row `indices[i]` of the tensor is `values[i]`. The values of an index that is
// there more than once add up.
//
// With null `indices`, `values` is the whole tensor, so that one list can hold
// gradients of both kinds.
struct IndexedSlices {
  bool is_dense() const { return indices.is_null(); }
  Tensor to_dense(internal::Here here = internal::Here::current()) const;

  Tensor values;
  Tensor indices = {};
  Tensor dense_shape = {};  // Only to_dense needs it.
};

}  // namespace tracefn

#endif  // TRACEFN_INDEXED_SLICES_H_
