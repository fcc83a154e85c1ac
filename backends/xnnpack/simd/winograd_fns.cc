#include "backends/xnnpack/simd/winograd_fns.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "backends/xnnpack/simd/gemm_fns.h"

// clang-format off
#include "backends/xnnpack/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/xnnpack/simd/winograd_fns.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "backends/xnnpack/simd/finish-inl.h"
#include "backends/xnnpack/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {
namespace {

using Floats = Vec<float>;

// The polynomials are evaluated at 0, ±kA, ±kB and infinity. These points round
// less than the usual 1 and 2, and their powers are exact.
constexpr float kA = 0.625f;
constexpr float kB = 1.5f;
constexpr float kAA = kA * kA;
constexpr float kBB = kB * kB;

HWY_INLINE Floats Times(float factor, Floats x) {
  return hn::Mul(hn::Set(Tag<float>(), factor), x);
}
HWY_INLINE Floats Plus(Floats sum, float factor, Floats x) {
  return hn::MulAdd(hn::Set(Tag<float>(), factor), x, sum);
}
HWY_INLINE Floats Minus(Floats sum, float factor, Floats x) {
  return hn::NegMulAdd(hn::Set(Tag<float>(), factor), x, sum);
}

// Each of these works along one axis, from get(i) to put(i, value).

template <typename Get, typename Put>
HWY_INLINE void FilterLine(Get get, Put put) {
  const Floats g0 = get(0), g1 = get(1), g2 = get(2);
  const auto at = [&](float point, float other) HWY_ATTR {
    const float square = point * point;
    return Times(1 / (2 * square * (square - other)),
                 Plus(Plus(g0, square, g2), point, g1));
  };
  put(0, Times(1 / (kAA * kBB), g0));
  put(1, at(kA, kBB));
  put(2, at(-kA, kBB));
  put(3, at(kB, kAA));
  put(4, at(-kB, kAA));
  put(5, g2);
}

template <typename Get, typename Put>
HWY_INLINE void InputLine(Get get, Put put) {
  const Floats d1 = get(1), d2 = get(2), d3 = get(3), d4 = get(4);
  put(0, Plus(Minus(d4, kAA + kBB, d2), kAA * kBB, get(0)));
  put(1, Plus(Minus(d4, kBB, d2), kA, Minus(d3, kBB, d1)));
  put(2, Minus(Minus(d4, kBB, d2), kA, Minus(d3, kBB, d1)));
  put(3, Plus(Minus(d4, kAA, d2), kB, Minus(d3, kAA, d1)));
  put(4, Minus(Minus(d4, kAA, d2), kB, Minus(d3, kAA, d1)));
  put(5, Plus(Minus(get(5), kAA + kBB, d3), kAA * kBB, d1));
}

template <typename Get, typename Put>
HWY_INLINE void OutputLine(Get get, Put put) {
  const Floats m0 = get(0), m1 = get(1), m2 = get(2), m3 = get(3), m4 = get(4),
               m5 = get(5);
  const Floats even_a = hn::Add(m1, m2), odd_a = hn::Sub(m1, m2);
  const Floats even_b = hn::Add(m3, m4), odd_b = hn::Sub(m3, m4);
  put(0, hn::Add(hn::Add(even_a, even_b), m0));
  put(1, Plus(Times(kA, odd_a), kB, odd_b));
  put(2, Plus(Times(kAA, even_a), kBB, even_b));
  put(3, Plus(Plus(m5, kAA * kA, odd_a), kBB * kB, odd_b));
}

HWY_FLATTEN void TransformFilter(const float* taps, int64_t count,
                                 float* planes) {
  const Tag<float> d;
  for (int64_t i = 0; i < count; i += kLanes<float>) {
    Floats half[kPatchSide][3];
    for (int x = 0; x < 3; ++x) {
      FilterLine(
          [&](int y)
              HWY_ATTR { return hn::LoadU(d, taps + (3 * y + x) * count + i); },
          [&](int y, Floats v) HWY_ATTR { half[y][x] = v; });
    }
    for (int y = 0; y < kPatchSide; ++y) {
      FilterLine([&](int x) HWY_ATTR { return half[y][x]; },
                 [&](int x, Floats v) HWY_ATTR {
                   hn::StoreU(v, d, planes + (kPatchSide * y + x) * count + i);
                 });
    }
  }
}

HWY_FLATTEN void TransformInput(const float* const* pixels, int64_t channels,
                                float* planes, int64_t plane_stride) {
  const Tag<float> d;
  for (int64_t c = 0; c < channels; c += kLanes<float>) {
    Floats half[kPatchSide][kPatchSide];
#pragma clang loop unroll(disable)
    for (int y = 0; y < kPatchSide; ++y) {
      InputLine(
          [&](int x)
              HWY_ATTR { return hn::LoadU(d, pixels[kPatchSide * y + x] + c); },
          [&](int x, Floats v) HWY_ATTR { half[y][x] = v; });
    }
#pragma clang loop unroll(disable)
    for (int x = 0; x < kPatchSide; ++x) {
      InputLine([&](int y) HWY_ATTR { return half[y][x]; },
                [&](int y, Floats v) HWY_ATTR {
                  hn::StoreU(v, d,
                             planes + (kPatchSide * y + x) * plane_stride + c);
                });
    }
  }
}

HWY_FLATTEN void TransformOutput(const float* planes, int64_t plane_stride,
                                 const OutputTile& given_tile,
                                 const Finish<float>& finish, float* out) {
  const Tag<float> d;
  const OutputTile tile = given_tile;
  for (int64_t c = 0; c < tile.channels; c += kLanes<float>) {
    Floats half[kTileSide][kPatchSide];
#pragma clang loop unroll(disable)
    for (int x = 0; x < kPatchSide; ++x) {
      OutputLine(
          [&](int y) HWY_ATTR {
            return hn::LoadU(d,
                             planes + (kPatchSide * y + x) * plane_stride + c);
          },
          [&](int y, Floats v) HWY_ATTR { half[y][x] = v; });
    }
#pragma clang loop unroll(disable)
    for (int y = 0; y < tile.height; ++y) {
      Floats sums[kTileSide];
      OutputLine([&](int x) HWY_ATTR { return half[y][x]; },
                 [&](int x, Floats sum) HWY_ATTR { sums[x] = sum; });
      // A sum beyond the edge stands on the last pixel, which is stored later.
      const auto each = [&](auto update) HWY_ATTR {
#pragma clang loop unroll(full)
        for (int x = kTileSide - 1; x >= 0; --x) {
          const int64_t pixel = std::min<int64_t>(x, tile.width - 1);
          update(sums[x], y * tile.row_stride + pixel * tile.pixel_stride, c);
        }
      };
      FinishEach(finish, each);
      each([&](Floats& sum, int64_t at, int64_t) HWY_ATTR {
        StoreUpTo<float>(sum, out + at + c, tile.channels - c);
      });
    }
  }
}

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// How many times the size of another a filter's tap may be, and how many times
// the largest pixel of a window a pixel of its patch.
constexpr float kTapRange = 16;
constexpr float kPixelRange = 8;
// With filters and pixels below these sizes, no transform or sum overflows.
constexpr float kLargestFilter = 0x1p40f;
constexpr float kLargestPixel = 0x1p70f;

HWY_FLATTEN void WeighChannels(const float* taps, int64_t channels,
                               Bounds weights) {
  constexpr int kVectors = 2;  // In a panel.
  const Tag<float> d;
  const auto size = [&](int tap, int64_t c, int v) HWY_ATTR {
    return hn::Abs(
        Load(taps + ((tap * channels + c) * kVectors + v) * kLanes<float>));
  };
  Floats means[kVectors];  // Over the channels, of the sum over the taps.
  bool suits = true;
  for (int v = 0; v < kVectors; ++v) {
    Floats sums[9];
    for (Floats& sum : sums) sum = hn::Zero(d);
    for (int64_t c = 0; c < channels; ++c) {
      for (int tap = 0; tap < 9; ++tap)
        sums[tap] = hn::Add(sums[tap], size(tap, c, v));
    }
    Floats total = sums[0], most = total, least = total;
    for (int tap = 1; tap < 9; ++tap) {
      total = hn::Add(total, sums[tap]);
      most = hn::Max(most, sums[tap]);
      least = hn::Min(least, sums[tap]);
    }
    suits &= hn::AllTrue(d, hn::And(hn::Le(total, hn::Set(d, kLargestFilter)),
                                    hn::Le(most, Times(kTapRange, least))));
    means[v] = Times(1 / static_cast<float>(channels), total);
  }
  if (!suits) {
    std::fill_n(weights.most, channels, kInfinity);
    std::fill_n(weights.least, channels, 0.0f);
    return;
  }
  for (int64_t c = 0; c < channels; ++c) {
    Floats most = hn::Zero(d), least = hn::Set(d, kInfinity);
    for (int v = 0; v < kVectors; ++v) {
      Floats sum = size(0, c, v);
      for (int tap = 1; tap < 9; ++tap) sum = hn::Add(sum, size(tap, c, v));
      // A filter of zeros has no error, and so no say.
      const auto counts = hn::Gt(means[v], hn::Zero(d));
      const Floats share = hn::Div(sum, means[v]);
      most = hn::IfThenElse(counts, hn::Max(most, share), most);
      least = hn::IfThenElse(counts, hn::Min(least, share), least);
    }
    weights.most[c] = hn::ReduceMax(d, most);
    weights.least[c] = hn::ReduceMin(d, least);
  }
}

// The lower half has the sums of neighbouring lanes of x, and the upper of y.
HWY_INLINE Floats AddPairs(Floats x, Floats y) {
  const Tag<float> d;
  return hn::Add(hn::ConcatEven(d, y, x), hn::ConcatOdd(d, y, x));
}

// Pixels go four at a time, to share the weights and the sums across lanes.
HWY_FLATTEN void MeasurePixels(const float* pixels, int64_t count,
                               int64_t channels, Bounds weights, Bounds sizes) {
  const Tag<float> d;
  const hn::Full128<float> four;
  const auto across_lanes = [&](const Floats(&sums)[4]) HWY_ATTR {
    Floats all =
        AddPairs(AddPairs(sums[0], sums[1]), AddPairs(sums[2], sums[3]));
    for (int64_t lanes = kLanes<float>; lanes > 4; lanes /= 2)
      all = AddPairs(all, all);
    return hn::ResizeBitCast(four, all);
  };
  for (int64_t p = 0; p < count; p += 4) {
    const float* from[4];
    Floats most[4], least[4];
    for (int i = 0; i < 4; ++i) {
      from[i] = pixels + std::min(p + i, count - 1) * channels;
      most[i] = least[i] = hn::Zero(d);
    }
    const auto add = [&](int64_t c, auto load) HWY_ATTR {
      const Floats high = load(weights.most + c), low = load(weights.least + c);
      for (int i = 0; i < 4; ++i) {
        const Floats x = hn::Abs(load(from[i] + c));
        most[i] = hn::MulAdd(x, high, most[i]);
        least[i] = hn::MulAdd(x, low, least[i]);
      }
    };
    int64_t c = 0;
#pragma clang loop unroll(disable)
    for (; c + kLanes<float> <= channels; c += kLanes<float>)
      add(c, [](const float* at) HWY_ATTR { return Load(at); });
    if (c < channels) {
      add(c, [&](const float* at) HWY_ATTR {
        return hn::IfThenElseZero(hn::FirstN(d, channels - c), Load(at));
      });
    }
    const auto high = across_lanes(most);
    const auto moderate = hn::Le(high, hn::Set(four, kLargestPixel));
    hn::StoreU(hn::IfThenElse(moderate, high, hn::Set(four, kInfinity)), four,
               sizes.most + p);
    hn::StoreU(hn::IfThenElseZero(moderate, across_lanes(least)), four,
               sizes.least + p);
  }
}

// A lane is a column of the tile.
HWY_FLATTEN bool IsEven(Bounds sizes, int64_t stride, const OutputTile& tile) {
  const hn::Full128<float> d;
  auto largest = hn::Zero(d);
  decltype(largest) rows[kPatchSide];
  for (int y = 0; y < kPatchSide; ++y, sizes = sizes + stride) {
    largest = hn::Max(largest, hn::Max(hn::LoadU(d, sizes.most),
                                       hn::LoadU(d, sizes.most + 2)));
    rows[y] = hn::Max(
        hn::Max(hn::LoadU(d, sizes.least), hn::LoadU(d, sizes.least + 1)),
        hn::LoadU(d, sizes.least + 2));
  }
  auto windows = hn::Set(d, kInfinity);
  for (int y = 0; y < kTileSide; ++y) {
    if (y >= tile.height) break;
    windows =
        hn::Min(windows, hn::Max(hn::Max(rows[y], rows[y + 1]), rows[y + 2]));
  }
  const auto dwarfed = hn::Lt(hn::Mul(windows, hn::Set(d, kPixelRange)),
                              hn::MaxOfLanes(d, largest));
  return hn::AllFalse(d, hn::And(dwarfed, hn::FirstN(d, tile.width)));
}

const WinogradFns* Winograd() {
  static constexpr WinogradFns kFns = {&TransformFilter, &TransformInput,
                                       &TransformOutput, &WeighChannels,
                                       &MeasurePixels,   &IsEven};
  return &kFns;
}

}  // namespace
}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tfn::cpu {

HWY_EXPORT(Winograd);

const WinogradFns& BestWinogradFns() {
  return *HWY_DYNAMIC_DISPATCH(Winograd)();
}

}  // namespace tfn::cpu
#endif  // HWY_ONCE
