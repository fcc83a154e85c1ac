// Applies a Finish to sums in registers. Included once for each target.

#if defined(BACKENDS_XNNPACK_SIMD_FINISH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BACKENDS_XNNPACK_SIMD_FINISH_INL_H_
#undef BACKENDS_XNNPACK_SIMD_FINISH_INL_H_
#else
#define BACKENDS_XNNPACK_SIMD_FINISH_INL_H_
#endif

#include <cstdint>

#include "backends/xnnpack/simd/gemm_fns.h"
#include "backends/xnnpack/simd/lanes-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {

// each(update) calls update(sum, offset of its row, its column) for every
// vector of sums, so that all of them share the tests of what there is to do.
template <typename T, typename Each>
HWY_INLINE void FinishEach(const Finish<T>& finish, Each each) {
  if constexpr (hwy::IsFloat<T>()) {
    const auto by_column = [&](const T* numbers, auto op) HWY_ATTR {
      if (numbers == nullptr) return;
      each([&](Vec<T>& sum, int64_t, int64_t j)
               HWY_ATTR { sum = op(sum, Load(numbers + j)); });
    };
    const auto add = [](Vec<T> x, Vec<T> y) HWY_ATTR { return hn::Add(x, y); };
    by_column(finish.bias, add);
    by_column(finish.mean,
              [](Vec<T> x, Vec<T> y) HWY_ATTR { return hn::Sub(x, y); });
    by_column(finish.scale,
              [](Vec<T> x, Vec<T> y) HWY_ATTR { return hn::Mul(x, y); });
    by_column(finish.shift, add);
    if (const T* const residual = finish.residual) {
      each([&](Vec<T>& sum, int64_t row, int64_t j)
               HWY_ATTR { sum = hn::Add(sum, Load(residual + row + j)); });
    }
    const Vec<T> low = hn::Set(Tag<T>(), finish.low);
    const Vec<T> high = hn::Set(Tag<T>(), finish.high);
    if (finish.clamps()) {
      each([&](Vec<T>& sum, int64_t, int64_t)
               HWY_ATTR { sum = ClampKeepingNaN(sum, low, high); });
    }
  }
}

}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // BACKENDS_XNNPACK_SIMD_FINISH_INL_H_
