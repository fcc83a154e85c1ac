// Terms of complex dtype. A lowering may apply any primitive to them that makes
// sense for complex numbers, but for a composite, whose inputs and outputs must
// be real. RemoveComplex (core/compile/complex/remove_complex.h) then rewrites
// the program on reals, where going to parts and back costs nothing.

#ifndef CORE_PROGRAM_COMPLEX_TERMS_H_
#define CORE_PROGRAM_COMPLEX_TERMS_H_

#include "core/program/program_builder.h"

namespace tfn {

// The real type that has the bytes of a complex one: its last axis is twice as
// long, and a scalar is a vector of two. Any other type is itself.
Type StoredType(Type type);

namespace prim {

struct Parts {
  Term real;
  Term imag;
};

Parts PartsOf(Term z);                 // Of a real `z`: itself, and zeros.
Term FromParts(Term real, Term imag);  // They broadcast against each other.
Term Conj(Term z);                     // A real `z` stays as it is.

// Complex numbers as reals with one more axis, of size 2, at the end; and back.
// That is how they lie in memory.
Term AsPairs(Term z);
Term FromPairs(Term pairs);

// On reals: parts of one shape as a matrix of two columns; and the parts, with
// this shape, of pairs in any shape.
Term Interleave(const Parts& parts);
Parts Deinterleave(Term pairs, DimsView shape);

// The composites that PartsOf and FromParts emit. No backend sees them.
inline constexpr const char* kPartsOf = "parts_of";
inline constexpr const char* kFromParts = "from_parts";

}  // namespace prim
}  // namespace tfn

#endif  // CORE_PROGRAM_COMPLEX_TERMS_H_
