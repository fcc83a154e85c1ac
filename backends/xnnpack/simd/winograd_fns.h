// The transforms of Winograd's F(4x4, 3x3), for float. A tile of 6x6 inputs and
// a 3x3 filter each become 36 numbers, whose products give 4x4 outputs.

#ifndef BACKENDS_XNNPACK_SIMD_WINOGRAD_FNS_H_
#define BACKENDS_XNNPACK_SIMD_WINOGRAD_FNS_H_

#include <cstdint>

#include "backends/xnnpack/simd/gemm_fns.h"

namespace tfn::cpu {

inline constexpr int kTileSide = 4;
inline constexpr int kPatchSide = 6;
inline constexpr int kPlanes = kPatchSide * kPatchSide;

// The part of a tile that lies inside the output.
struct OutputTile {
  int64_t height, width, channels;
  int64_t row_stride, pixel_stride;
};

// A transformed tile is kPlanes runs of channels, `plane_stride` apart, each
// with room for whole vectors.
struct WinogradFns {
  // From 9 runs of `count` numbers to 36. `count` is a multiple of the GEMM's
  // panel.
  void (*filter)(const float* taps, int64_t count, float* planes);
  void (*input)(const float* const* pixels, int64_t channels, float* planes,
                int64_t plane_stride);
  // Gives false if a sum is not finite.
  bool (*output)(const float* planes, int64_t plane_stride,
                 const OutputTile& tile, const Finish<float>& finish, float* y);
};

// The best for this processor.
const WinogradFns& BestWinogradFns();

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_SIMD_WINOGRAD_FNS_H_
