#include "backends/xnnpack/simd/isa.h"

// clang-format off
#include "backends/xnnpack/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/xnnpack/simd/isa.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {
namespace {

Isa TargetIsa() {
  if (HWY_TARGET == HWY_AVX3) return Isa::kAvx512;
  return HWY_TARGET == HWY_AVX2 ? Isa::kAvx2 : Isa::kPortable;
}

}  // namespace
}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tfn::cpu {

HWY_EXPORT(TargetIsa);

Isa CurrentIsa() { return HWY_DYNAMIC_DISPATCH(TargetIsa)(); }

const char* IsaName(Isa isa) {
  return isa == Isa::kAvx512 ? "AVX-512"
         : isa == Isa::kAvx2 ? "AVX2"
                             : "portable";
}

void LimitIsa(Isa isa) {
  hwy::DisableTargets((isa < Isa::kAvx512 ? HWY_AVX3 : 0) |
                      (isa < Isa::kAvx2 ? HWY_AVX2 : 0));
}

}  // namespace tfn::cpu
#endif  // HWY_ONCE
