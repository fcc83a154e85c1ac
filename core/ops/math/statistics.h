// What other files use of the norms.

#ifndef CORE_OPS_MATH_STATISTICS_H_
#define CORE_OPS_MATH_STATISTICS_H_

#include "core/ops/math/math.h"

namespace tfn {

Value ClipByNorm(const Value& x, const Value& clip_norm, Axes axes);

}  // namespace tfn

#endif  // CORE_OPS_MATH_STATISTICS_H_
