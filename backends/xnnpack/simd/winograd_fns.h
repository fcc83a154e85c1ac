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

// A pixel's size is a weighted sum of its channels' magnitudes. The filters
// that make most of a channel give its weight in the `most` size, and those
// that make least of it in the `least` size.
struct Bounds {
  Bounds operator+(int64_t i) const { return {most + i, least + i}; }

  float *most, *least;
};

// A transformed tile is kPlanes runs of channels, `plane_stride` apart, each
// with room for whole vectors.
struct WinogradFns {
  // From 9 runs of `count` numbers to 36. `count` is a multiple of the GEMM's
  // panel.
  void (*filter)(const float* taps, int64_t count, float* planes);
  void (*input)(const float* const* pixels, int64_t channels, float* planes,
                int64_t plane_stride);
  void (*output)(const float* planes, int64_t plane_stride,
                 const OutputTile& tile, const Finish<float>& finish, float* y);

  // Each channel's weights for the filters in `taps`, which are [9, channels,
  // the GEMM's panel]. A filter that the transforms do not suit makes `most`
  // infinite.
  void (*weigh_channels)(const float* taps, int64_t channels, Bounds weights);
  // The sizes of `count` pixels in a row, and up to three more numbers. `most`
  // is infinite for a pixel that is not finite, or might overflow a transform.
  void (*measure_pixels)(const float* pixels, int64_t count, int64_t channels,
                         Bounds weights, Bounds sizes);
  // Whether no pixel of a patch dwarfs any of the windows of its tile. The
  // patch's rows of sizes are `stride` apart.
  bool (*is_even)(Bounds sizes, int64_t stride, const OutputTile& tile);
};

// The best for this processor.
const WinogradFns& BestWinogradFns();

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_SIMD_WINOGRAD_FNS_H_
