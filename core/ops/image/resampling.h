// Linear maps along one axis of an image, which is what all resizes are.

#ifndef CORE_OPS_IMAGE_RESAMPLING_H_
#define CORE_OPS_IMAGE_RESAMPLING_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/program/program_builder.h"

namespace tfn {

// Each of `out` positions is a weighted sum of a few of `in` positions.
struct Resampling {
  struct Tap {
    int32_t from;
    int32_t to;
    float weight;
  };

  // Sizes are from 1 to this, so that a float tells all positions apart.
  static constexpr int64_t kLargest = 1 << 24;

  // Adds a tap, moved inside the axis.
  void Add(int64_t from, int64_t to, float weight);
  Resampling Transposed() const;

  int64_t in;
  int64_t out;
  std::vector<Tap> taps;
  // Each position has two taps in turn, a and b, and is a + (b - a) * the
  // weight of b, which keeps a flat image exactly flat.
  bool interpolates = false;
};

// Where a resize puts its samples.
struct Grid {
  bool align_corners = false;
  bool half_pixel_centers = false;
};

// These compute in float as TensorFlow does, so that a sample on the border
// between two pixels falls to the same side.
Resampling NearestResampling(int64_t in, int64_t out, Grid grid);
Resampling LinearResampling(int64_t in, int64_t out, Grid grid);
Resampling CubicResampling(int64_t in, int64_t out, Grid grid);
Resampling AreaResampling(int64_t in, int64_t out, Grid grid);

// A weight for each distance below a radius.
struct SamplingKernel {
  static absl::StatusOr<SamplingKernel> Named(std::string_view name);

  std::string_view name;
  float radius;
  float (*weight)(float distance);
};

// A position p moves to p * scale + translation. To `antialias` is to widen the
// kernel when the axis shrinks.
Resampling KernelResampling(int64_t in, int64_t out, float scale,
                            float translation, const SamplingKernel& kernel,
                            bool antialias);

// Maps the rows and the columns of [N, H, W, C] images, computing in `dtype`. A
// pixel that has no weight in a result has no effect on it, even if it is NaN.
absl::StatusOr<Term> Resample(Term images, const Resampling& rows,
                              const Resampling& columns, DType dtype);

}  // namespace tfn

#endif  // CORE_OPS_IMAGE_RESAMPLING_H_
