// The instruction set that the vector functions use.

#ifndef BACKENDS_XNNPACK_SIMD_ISA_H_
#define BACKENDS_XNNPACK_SIMD_ISA_H_

namespace tfn::cpu {

enum class Isa { kPortable, kAvx2, kAvx512 };

Isa CurrentIsa();
const char* IsaName(Isa isa);

// For tests: functions that are found from now on use nothing above `isa`.
void LimitIsa(Isa isa);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_SIMD_ISA_H_
