// Include this before any Highway header. It limits the code to three targets:
// AVX-512, AVX2 and the architecture's baseline.

#ifndef BACKENDS_XNNPACK_SIMD_TARGETS_H_
#define BACKENDS_XNNPACK_SIMD_TARGETS_H_

#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES | HWY_EMU128))

#endif  // BACKENDS_XNNPACK_SIMD_TARGETS_H_
