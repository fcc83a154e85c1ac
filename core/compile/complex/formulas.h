// The element-wise primitives on complex numbers, as formulas in their parts.
// Branch cuts are those of C's <complex.h>: the sign of a zero picks the side.

#ifndef CORE_COMPILE_COMPLEX_FORMULAS_H_
#define CORE_COMPILE_COMPLEX_FORMULAS_H_

#include <optional>

#include "absl/types/span.h"
#include "core/program/complex_terms.h"

namespace tfn::complex {

using prim::Parts;

Parts Multiply(const Parts& z, const Parts& w);

// A primitive whose operands and result are all complex; or nullopt, if it has
// no meaning for them.
std::optional<Parts> Elementwise(tfn_op op, absl::Span<const Parts> operands);

}  // namespace tfn::complex

#endif  // CORE_COMPILE_COMPLEX_FORMULAS_H_
