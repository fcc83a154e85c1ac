// Casts beyond the plain one of math.h.

#ifndef CORE_OPS_MATH_CAST_H_
#define CORE_OPS_MATH_CAST_H_

#include "core/ops/kit/builder.h"

namespace tfn {

// Numbers that `dtype` cannot hold become the nearest that it can.
Value SaturateCast(const Aux& value, DType dtype);

}  // namespace tfn

#endif  // CORE_OPS_MATH_CAST_H_
