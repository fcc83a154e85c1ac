// The element-wise primitives of the ABI, for each dtype.
//
// In a register, a narrow integer is extended to 32 bits, and a 16-bit float is
// its bits.

#ifndef BACKENDS_VULKAN_SPIRV_PRIMITIVES_H_
#define BACKENDS_VULKAN_SPIRV_PRIMITIVES_H_

#include "backends/vulkan/spirv/operators.h"
#include "core/plugin/abi.h"

namespace tfn::vulkan {

// Whether a shader can compute this element-wise primitive.
bool HasCode(tfn_op op);

Type RegisterType(tfn_dtype dtype);

// Between a register and the unsigned integer that memory holds.
Val Decode(Val bits, tfn_dtype dtype);
Val Encode(Val x, tfn_dtype dtype);

Val Cast(Val x, tfn_dtype from, tfn_dtype to);
// `dtype` is that of the operands. Where the ABI says that the primitive fails,
// the result is any number.
Val Unary(tfn_op op, tfn_dtype dtype, Val x);
Val Binary(tfn_op op, tfn_dtype dtype, Val x, Val y);

// An unsigned integer that orders as the number does, with NaN as the greatest
// and the two zeros equal.
Val OrderKey(Val x);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_SPIRV_PRIMITIVES_H_
