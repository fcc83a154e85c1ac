#include "backends/xnnpack/simd/winograd_fns.h"

#include <cstdint>

#include "backends/xnnpack/simd/gemm_fns.h"

// clang-format off
#include "backends/xnnpack/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/xnnpack/simd/winograd_fns.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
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

HWY_FLATTEN bool TransformOutput(const float* planes, int64_t plane_stride,
                                 const OutputTile& given_tile,
                                 const Finish<float>& given_finish,
                                 float* out) {
  const Tag<float> d;
  const OutputTile tile = given_tile;
  const Finish<float> finish = given_finish;
  // Becomes NaN with the first sum that is not finite.
  Floats check = hn::Zero(d);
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
    const Floats bias =
        finish.bias != nullptr ? hn::LoadU(d, finish.bias + c) : hn::Zero(d);
#pragma clang loop unroll(disable)
    for (int y = 0; y < tile.height; ++y) {
      OutputLine([&](int x) HWY_ATTR { return half[y][x]; },
                 [&](int x, Floats sum) HWY_ATTR {
                   if (x >= tile.width) return;
                   const int64_t at =
                       y * tile.row_stride + x * tile.pixel_stride + c;
                   check = hn::Or(check, hn::Sub(sum, sum));
                   sum = hn::Add(sum, bias);
                   if (finish.residual != nullptr)
                     sum = hn::Add(sum, hn::LoadU(d, finish.residual + at));
                   sum = ClampKeepingNaN(sum, hn::Set(d, finish.low),
                                         hn::Set(d, finish.high));
                   StoreUpTo<float>(sum, out + at, tile.channels - c);
                 });
    }
  }
  return hn::AllFalse(d, hn::IsNaN(check));
}

const WinogradFns* Winograd() {
  static constexpr WinogradFns kFns = {&TransformFilter, &TransformInput,
                                       &TransformOutput};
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
