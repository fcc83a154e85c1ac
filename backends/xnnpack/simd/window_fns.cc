#include "backends/xnnpack/simd/window_fns.h"

#include <cstddef>
#include <cstdint>

#include "backends/xnnpack/simd/gemm_fns.h"

// clang-format off
#include "backends/xnnpack/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/xnnpack/simd/window_fns.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "backends/xnnpack/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {
namespace {

template <typename T>
HWY_INLINE void AddTo(T* to, Vec<T> more, int64_t count) {
  StoreUpTo<T>(hn::Add(Load(to), more), to, count);
}

// kVectors vectors of channels, from `c` on, of one pixel.
template <int kVectors, typename T>
HWY_INLINE void WeighChannels(const WindowRun& run, const T* x, const T* w,
                              const int64_t* w_taps, const Finish<T>& finish,
                              int64_t pixel, int64_t c, T* y) {
  const Tag<T> d;
  Vec<T> sums[kVectors];
  for (Vec<T>& sum : sums) sum = hn::Zero(d);
  x += pixel * run.x_step + c;
#pragma clang loop unroll(disable)
  for (int64_t t = 0; t < run.taps; ++t) {
    const T* tap = x + run.x_taps[t];
    const T* weights = w + w_taps[t] + c;
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(Load(tap + v * kLanes<T>),
                           Load(weights + v * kLanes<T>), sums[v]);
    }
  }
#pragma clang loop unroll(full)
  for (int v = 0; v < kVectors; ++v, c += kLanes<T>) {
    const int64_t at = pixel * run.y_step + c;
    Vec<T> sum = sums[v];
    if (finish.bias != nullptr) sum = hn::Add(sum, Load(finish.bias + c));
    if (finish.residual != nullptr)
      sum = hn::Add(sum, Load(finish.residual + at));
    sum = ClampKeepingNaN(sum, hn::Set(d, finish.low), hn::Set(d, finish.high));
    if (kVectors > 1 || c + kLanes<T> <= run.channels) {
      hn::StoreU(sum, d, y + at);
    } else {
      hn::StoreN(sum, d, y + at, run.channels - c);
    }
  }
}

template <typename T>
void Weigh(const WindowRun& given_run, const T* x, const T* w,
           const int64_t* w_taps, const Finish<T>& given_finish, T* y) {
  const WindowRun run = given_run;
  const Finish<T> finish = given_finish;
  for (int64_t p = 0; p < run.pixels; ++p) {
    int64_t c = 0;
    for (; c + 4 * kLanes<T> <= run.channels; c += 4 * kLanes<T>) {
      WeighChannels<4>(run, x, w, w_taps, finish, p, c, y);
    }
    for (; c < run.channels; c += kLanes<T>) {
      WeighChannels<1>(run, x, w, w_taps, finish, p, c, y);
    }
  }
}

template <typename T>
void Correlate(const WindowRun& run, const T* x, const T* y,
               const int64_t* w_taps, T* w) {
  for (int64_t c = 0; c < run.channels; c += kLanes<T>) {
    for (int64_t t = 0; t < run.taps; ++t) {
      const T* tap = x + run.x_taps[t] + c;
      Vec<T> sum = hn::Zero(Tag<T>());
      for (int64_t p = 0; p < run.pixels; ++p) {
        sum = hn::MulAdd(Load(tap + p * run.x_step),
                         Load(y + p * run.y_step + c), sum);
      }
      AddTo(w + w_taps[t] + c, sum, run.channels - c);
    }
  }
}

template <typename T>
HWY_INLINE Vec<T> MaxOfTaps(const WindowRun& run, const T* x) {
  Vec<T> top = Load(x + run.x_taps[0]);
#pragma clang loop unroll(disable)
  for (int64_t t = 1; t < run.taps; ++t) {
    const Vec<T> tap = Load(x + run.x_taps[t]);
    top = KeepNaN(hn::Max(tap, top), tap, top);
  }
  return top;
}

template <typename T>
void MaxPool(const WindowRun& given, const T* x, T* y) {
  const WindowRun run = given;
  for (int64_t p = 0; p < run.pixels; ++p, x += run.x_step, y += run.y_step) {
    StoreEach<1>(Tag<T>(), y, run.channels,
                 [&](size_t c) HWY_ATTR { return MaxOfTaps(run, x + c); });
  }
}

template <typename T>
void AveragePool(const WindowRun& given, const T* x, T* y) {
  const WindowRun run = given;
  const Tag<T> d;
  for (int64_t p = 0; p < run.pixels; ++p, x += run.x_step, y += run.y_step) {
    StoreEach<1>(d, y, run.channels, [&](size_t c) HWY_ATTR {
      Vec<T> sum = hn::Zero(d);
      for (int64_t t = 0; t < run.taps; ++t)
        sum = hn::Add(sum, Load(x + run.x_taps[t] + c));
      return hn::Div(sum, hn::Set(d, static_cast<T>(run.taps)));
    });
  }
}

template <typename T>
void MaxPoolGradient(const WindowRun& given, const T* x, const T* dy, T* dx) {
  const WindowRun run = given;
  for (int64_t p = 0; p < run.pixels; ++p) {
    for (int64_t c = 0; c < run.channels; c += kLanes<T>) {
      const int64_t at = p * run.x_step + c;
      const Vec<T> top = MaxOfTaps(run, x + at);
      Vec<T> unclaimed = Load(dy + p * run.y_step + c);
#pragma clang loop unroll(disable)
      for (int64_t t = 0; t < run.taps; ++t) {
        const Vec<T> tap = Load(x + at + run.x_taps[t]);
        const auto is_top = hn::Or(hn::Eq(tap, top), hn::IsNaN(tap));
        AddTo(dx + at + run.x_taps[t], hn::IfThenElseZero(is_top, unclaimed),
              run.channels - c);
        unclaimed = hn::IfThenZeroElse(is_top, unclaimed);
      }
    }
  }
}

template <typename T>
void AveragePoolGradient(const WindowRun& given, const T* dy, T* dx) {
  const WindowRun run = given;
  const Vec<T> taps = hn::Set(Tag<T>(), static_cast<T>(run.taps));
  for (int64_t p = 0; p < run.pixels; ++p, dx += run.x_step, dy += run.y_step) {
    for (int64_t c = 0; c < run.channels; c += kLanes<T>) {
      const Vec<T> share = hn::Div(Load(dy + c), taps);
      for (int64_t t = 0; t < run.taps; ++t) {
        AddTo(dx + run.x_taps[t] + c, share, run.channels - c);
      }
    }
  }
}

template <typename T>
constexpr WindowFns<T> kFns = {&Weigh<T>,           &Correlate<T>,
                               &MaxPool<T>,         &AveragePool<T>,
                               &MaxPoolGradient<T>, &AveragePoolGradient<T>};

const WindowFns<float>* FloatWindows() { return &kFns<float>; }
const WindowFns<double>* DoubleWindows() { return &kFns<double>; }

}  // namespace
}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tfn::cpu {

HWY_EXPORT(FloatWindows);
HWY_EXPORT(DoubleWindows);

template <>
const WindowFns<float>& BestWindowFns() {
  return *HWY_DYNAMIC_DISPATCH(FloatWindows)();
}

template <>
const WindowFns<double>& BestWindowFns() {
  return *HWY_DYNAMIC_DISPATCH(DoubleWindows)();
}

}  // namespace tfn::cpu
#endif  // HWY_ONCE
