// Rewrites work on complex numbers as work on reals.

#ifndef CORE_COMPILE_COMPLEX_REMOVE_COMPLEX_H_
#define CORE_COMPILE_COMPLEX_REMOVE_COMPLEX_H_

#include "absl/status/status.h"
#include "core/program/program.h"

namespace tfn {

// The program keeps the types and the order of its inputs and outputs. Those
// are then its only complex values, each one RESHAPE away from its StoredType.
// Fails on a primitive that means nothing for complex numbers, such as MAX.
absl::Status RemoveComplex(Program& program);

}  // namespace tfn

#endif  // CORE_COMPILE_COMPLEX_REMOVE_COMPLEX_H_
