// The vectorised part of element_fn.h. Each gives null for what it lacks.

#ifndef BACKENDS_XNNPACK_SIMD_VECTOR_FNS_H_
#define BACKENDS_XNNPACK_SIMD_VECTOR_FNS_H_

#include "backends/xnnpack/simd/element_fn.h"
#include "core/plugin/abi.h"

namespace tfn::cpu {

ElementFn FindVectorArithmeticFn(const ElementOp& op);
// These three take no uniform operand.
ElementFn FindVectorMathFn(const ElementOp& op);
ElementFn FindVectorAngleFn(const ElementOp& op);
ElementFn FindVectorPowerFn(const ElementOp& op);
ElementFn FindVectorCastFn(tfn_dtype from, tfn_dtype to);
ElementFn FindVectorRowReduceFn(tfn_op combiner, tfn_dtype dtype);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_SIMD_VECTOR_FNS_H_
