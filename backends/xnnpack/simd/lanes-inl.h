// Helpers for Highway code. Included once for each target.

#if defined(BACKENDS_XNNPACK_SIMD_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BACKENDS_XNNPACK_SIMD_LANES_INL_H_
#undef BACKENDS_XNNPACK_SIMD_LANES_INL_H_
#else
#define BACKENDS_XNNPACK_SIMD_LANES_INL_H_
#endif

#include <cstddef>
#include <cstdint>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vec = hn::Vec<Tag<T>>;
template <typename T>
constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

template <typename T>
HWY_INLINE Vec<T> Load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}

// Stores the lanes below `count`, which may exceed a vector.
template <typename T>
HWY_INLINE void StoreUpTo(Vec<T> v, T* to, int64_t count) {
  if (HWY_LIKELY(count >= kLanes<T>)) {
    hn::StoreU(v, Tag<T>(), to);
  } else {
    hn::StoreN(v, Tag<T>(), to, count);
  }
}

// Stores `compute(i)` at each vector's index `i`, and nothing from `n` on.
template <int kUnroll, typename D, typename Compute>
HWY_INLINE void StoreEach(D d, hn::TFromD<D>* out, size_t n, Compute compute) {
  constexpr size_t kLanes = hn::MaxLanes(D());
  size_t i = 0;
  if constexpr (kUnroll > 1) {
#pragma clang loop unroll(disable)
    for (; i + kUnroll * kLanes <= n; i += kUnroll * kLanes) {
      hn::Vec<D> results[kUnroll];
#pragma clang loop unroll(full)
      for (int u = 0; u < kUnroll; ++u) results[u] = compute(i + u * kLanes);
#pragma clang loop unroll(full)
      for (int u = 0; u < kUnroll; ++u)
        hn::StoreU(results[u], d, out + i + u * kLanes);
    }
  }
#pragma clang loop unroll(disable)
  for (; i + kLanes <= n; i += kLanes) hn::StoreU(compute(i), d, out + i);
  if (i < n) hn::StoreN(compute(i), d, out + i, n - i);
}

// Keeps the compiler from moving later loads before this sum. It would run out
// of registers.
template <typename V>
HWY_INLINE void Settle(V& sum) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128
  asm volatile("" : "+v"(sum.raw) : : "memory");
#endif
}

// NaN if either is, whatever the target's own Max and Min do.
template <typename V>
HWY_INLINE V KeepNaN(V result, V x, V y) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::Or(result,
                  hn::VecFromMask(hn::DFromV<V>(), hn::IsEitherNaN(x, y)));
  } else {
    return result;
  }
}

// The bounds are not NaN; `x` may be, and then stays so.
template <typename V>
HWY_INLINE V ClampKeepingNaN(V x, V low, V high) {
#if HWY_ARCH_X86
  return hn::Min(high,
                 hn::Max(low, x));  // These give their second operand on NaN.
#else
  return KeepNaN(hn::Min(high, hn::Max(low, x)), x, x);
#endif
}

}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // BACKENDS_XNNPACK_SIMD_LANES_INL_H_
