// Chains as AVX2 loops. Each link gives the bits of the step it stands for.

#ifndef BACKENDS_XNNPACK_NATIVE_CHAIN_CODE_H_
#define BACKENDS_XNNPACK_NATIVE_CHAIN_CODE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/xnnpack/native/chain.h"
#include "backends/xnnpack/runtime/step.h"
#include "backends/xnnpack/simd/element_fn.h"

namespace tfn::cpu {

class Emitter;

inline constexpr int64_t kVectorBytes = 32;
inline constexpr int64_t kMostStridedLinks = 9;  // Each needs a register.
inline constexpr size_t kMostBytesOfALink = 640;

bool HasInstructions(const ElementOp& op);

// `steps` starts with the chain's.
void EmitChain(Emitter& emitter, const Chain& chain,
               std::span<const Step> steps);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_NATIVE_CHAIN_CODE_H_
