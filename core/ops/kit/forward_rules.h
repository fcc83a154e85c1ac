// Forward rules that several ops share.

#ifndef CORE_OPS_KIT_FORWARD_RULES_H_
#define CORE_OPS_KIT_FORWARD_RULES_H_

#include "core/ops/kit/forward_context.h"  // IWYU pragma: export

namespace tfn {

// Applies the op to the tangents. This is the rule of OpClass::kLinear, and
// suits a linear op of another class, such as a sum or a cast.
void ForwardLinear(ForwardContext& c);

// Applies the op once for each tangent, and adds up: OpClass::kBilinear.
void ForwardBilinear(ForwardContext& c);

}  // namespace tfn

#endif  // CORE_OPS_KIT_FORWARD_RULES_H_
