// The taps of each method of resizing.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "absl/strings/str_join.h"
#include "core/ops/image/resampling.h"
#include "core/tensor/convert.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

float Float(int64_t n) { return static_cast<float>(n); }
int64_t Floor(float x) { return Convert<int64_t>(std::floor(x)); }
int64_t Ceil(float x) { return Convert<int64_t>(std::ceil(x)); }

// Pixels of the input for each one of the result.
float Step(int64_t in, int64_t out, Grid grid) {
  return grid.align_corners && out > 1 ? Float(in - 1) / Float(out - 1)
                                       : Float(in) / Float(out);
}

// Where a sample lies, if the input's pixels are at 0, 1, 2 and so on.
float Position(int64_t to, float step, Grid grid) {
  if (!grid.half_pixel_centers) return Float(to) * step;
  const float from_edge = (Float(to) + 0.5f) * step;
  return from_edge - 0.5f;
}

// Scales the taps from `first` on to sum to 1, or drops them if they sum to 0.
void Normalize(Resampling& map, size_t first) {
  const auto taps = absl::MakeSpan(map.taps).subspan(first);
  float total = 0;
  for (const Resampling::Tap& tap : taps) total += tap.weight;
  if (std::abs(total) < 1000 * std::numeric_limits<float>::min())
    return map.taps.resize(first);
  for (Resampling::Tap& tap : taps) tap.weight *= 1 / total;
}

// Keys's cubic, which has the slope `a` at 1.
float Cubic(float x, float a) {
  if (x >= 2) return 0;
  if (x >= 1) return a * (x - 1) * (x - 2) * (x - 2);
  return ((a + 2) * x - (a + 3)) * x * x + 1;
}

template <int kRadius>
float Lanczos(float x) {
  if (x > kRadius) return 0;
  if (x <= 1e-3f) return 1;
  const float angle = std::numbers::pi_v<float> * x;
  return kRadius * std::sin(angle) * std::sin(angle / kRadius) /
         (angle * angle);
}

// Mitchell and Netravali's cubic, with B = C = 1/3.
float Mitchell(float x) {
  if (x >= 2) return 0;
  if (x >= 1) return (x - 2) * (x - 2) * (8 - 7 * x) / 18;
  return ((21 * x - 36) * x * x + 16) / 18;
}

constexpr SamplingKernel kKernels[] = {
    {"lanczos1", 1, Lanczos<1>},
    {"lanczos3", 3, Lanczos<3>},
    {"lanczos5", 5, Lanczos<5>},
    {"gaussian", 1.5f,
     [](float x) { return x < 1.5f ? std::exp(-2 * x * x) : 0.0f; }},
    {"box", 1,
     [](float x) { return x == 0.5f ? 0.5f : static_cast<float>(x < 0.5f); }},
    {"triangle", 1, [](float x) { return std::max(1 - x, 0.0f); }},
    {"keyscubic", 2, [](float x) { return Cubic(x, -0.5f); }},
    {"mitchellcubic", 2, Mitchell},
};

}  // namespace

Resampling NearestResampling(int64_t in, int64_t out, Grid grid) {
  Resampling map = {in, out};
  const float step = Step(in, out, grid);
  for (int64_t to = 0; to < out; ++to) {
    const float at = (Float(to) + (grid.half_pixel_centers ? 0.5f : 0)) * step;
    map.Add(grid.align_corners ? std::lround(at) : Floor(at), to, 1);
  }
  return map;
}

Resampling LinearResampling(int64_t in, int64_t out, Grid grid) {
  Resampling map = {.in = in, .out = out, .interpolates = true};
  const float step = Step(in, out, grid);
  for (int64_t to = 0; to < out; ++to) {
    const float at = Position(to, step, grid);
    const float fraction = at - std::floor(at);
    map.Add(Floor(at), to, 1 - fraction);
    map.Add(Ceil(at), to, fraction);
  }
  return map;
}

Resampling CubicResampling(int64_t in, int64_t out, Grid grid) {
  // TensorFlow reads its weights from a table with this many steps to a pixel.
  constexpr float kSteps = 1024;
  Resampling map = {in, out};
  const float step = Step(in, out, grid);
  // The older form has a sharper cubic and repeats the edges.
  const bool is_old = !grid.half_pixel_centers;
  for (int64_t to = 0; to < out; ++to) {
    const float at = Position(to, step, grid);
    const float fraction = std::rint((at - std::floor(at)) * kSteps) / kSteps;
    const size_t first = map.taps.size();
    for (int64_t offset = -1; offset <= 2; ++offset) {
      const int64_t from = Floor(at) + offset;
      if (!is_old && (from < 0 || from >= in)) continue;
      map.Add(
          from, to,
          Cubic(std::abs(Float(offset) - fraction), is_old ? -0.75f : -0.5f));
    }
    if (!is_old) Normalize(map, first);
  }
  return map;
}

Resampling AreaResampling(int64_t in, int64_t out, Grid grid) {
  if (in == 1) return NearestResampling(in, out, grid);
  Resampling map = {in, out};
  const float step = Step(in, out, grid);
  for (int64_t to = 0; to < out; ++to) {
    const float start = Float(to) * step;
    const float end = Float(to + 1) * step;
    for (int64_t from = Floor(start); from < Ceil(end); ++from) {
      const bool holds_all = Float(from) < start && Float(from + 1) > end;
      const float overlap =
          std::min(Float(from + 1), end) - std::max(Float(from), start);
      map.Add(from, to, holds_all ? 1 : overlap / step);
    }
  }
  return map;
}

absl::StatusOr<SamplingKernel> SamplingKernel::Named(std::string_view name) {
  const auto* const found =
      std::ranges::find(kKernels, name, &SamplingKernel::name);
  if (found != std::end(kKernels)) return *found;
  const auto list = [](std::string* out, const SamplingKernel& kernel) {
    absl::StrAppend(out, kernel.name);
  };
  return InvalidArgument("kernel_type must be one of ",
                         absl::StrJoin(kKernels, ", ", list), ", but is ",
                         name);
}

Resampling KernelResampling(int64_t in, int64_t out, float scale,
                            float translation, const SamplingKernel& kernel,
                            bool antialias) {
  Resampling map = {in, out};
  const float step = 1 / scale;
  const float origin = -step * translation;
  const float width = antialias ? std::max(step, 1.0f) : 1;
  const float reach = kernel.radius * width;
  const auto inside = [&](float x) {
    return std::clamp(x, 0.0f, Float(in - 1));
  };
  for (int64_t to = 0; to < out; ++to) {
    const float offset = (Float(to) + 0.5f) * step;
    const float at = offset + origin;
    if (!(at >= 0 && at <= Float(in))) continue;
    const size_t first = map.taps.size();
    const int64_t last = Floor(inside(at + reach - 0.5f));
    for (int64_t from = Ceil(inside(at - reach - 0.5f)); from <= last; ++from) {
      map.Add(from, to,
              kernel.weight(std::abs((Float(from) + 0.5f - at) * (1 / width))));
    }
    Normalize(map, first);
  }
  return map;
}

}  // namespace tfn
