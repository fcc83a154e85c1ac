// The primitives that multiply many complex numbers, which mixes their parts.
// Arguments are those of the primitive: see abi.h.

#ifndef CORE_COMPILE_COMPLEX_PRODUCTS_H_
#define CORE_COMPILE_COMPLEX_PRODUCTS_H_

#include "core/compile/complex/formulas.h"

namespace tfn::complex {

// `a`, which is not transposed, and the result have the StoredType.
Term MatMul(Term a, const Parts& b, bool transpose_b);
Parts ReduceProduct(const Parts& z, DimsView axes);
Parts ScanProduct(const Parts& z, int64_t axis, bool exclusive, bool reverse);
Parts ScatterProduct(const Parts& z, Term indices, const Parts& updates,
                     const Origin* origin);

}  // namespace tfn::complex

#endif  // CORE_COMPILE_COMPLEX_PRODUCTS_H_
