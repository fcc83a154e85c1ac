// Applies a function of bundles to runs of elements. Included once for each
// target.

#if defined(BACKENDS_XNNPACK_SIMD_MAP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BACKENDS_XNNPACK_SIMD_MAP_INL_H_
#undef BACKENDS_XNNPACK_SIMD_MAP_INL_H_
#else
#define BACKENDS_XNNPACK_SIMD_MAP_INL_H_
#endif

#include <cstddef>

#include "backends/xnnpack/simd/bundle-inl.h"
#include "backends/xnnpack/simd/scalar_ops.h"
#include "core/plugin/abi.h"
#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {

template <tfn_op Op, typename T>
HWY_NOINLINE void RepairLanes(const T* x, const T* y, const T* risk, T limit,
                              size_t count, T* results) {
#pragma clang loop unroll(disable)
  for (size_t i = 0; i < count; ++i) {
    if (risk[i] <= limit) continue;
    if constexpr (IsUnary(Op)) {
      results[i] = Apply<Op>(x[i]);
    } else {
      results[i] = Apply<Op>(x[i], y[i]);
    }
  }
}

// `result`, but the C library's in the lanes whose `risk` is above the limit or
// NaN.
template <tfn_op Op, typename V>
HWY_INLINE V Repaired(V result, V x, V y, V risk, double limit) {
  if (HWY_LIKELY(AllAtMost(risk, limit))) return result;
  using T = typename V::Lane;
  T lanes[4][V::kSize * kLanes<T>];
  StoreBundle(x, lanes[0]);
  StoreBundle(y, lanes[1]);
  StoreBundle(risk, lanes[2]);
  StoreBundle(result, lanes[3]);
  RepairLanes<Op, T>(lanes[0], lanes[1], lanes[2], static_cast<T>(limit),
                     V::kSize * kLanes<T>, lanes[3]);
  return LoadBundle<V::kSize>(lanes[3]);
}

// The ElementFn of Function::Of(x, y), with `kWidth` vectors side by side. A
// unary primitive gets x twice.
template <typename Function, tfn_op Op, typename T, size_t kWidth>
HWY_FLATTEN bool Map(void* out, const void* a, const void* b, const void* c,
                     size_t n) {
  constexpr size_t kStep = kLanes<T>;
  const Tag<T> d;
  const T* xs = static_cast<const T*>(a);
  constexpr bool kUnary = IsUnary(Op);
  const T* ys = kUnary ? xs : static_cast<const T*>(b);
  T* to = static_cast<T*>(out);
  const T* const ahead[] = {b != nullptr ? static_cast<const T*>(b) : xs,
                            c != nullptr ? static_cast<const T*>(c) : xs};
  const auto prefetch = [&](size_t first, size_t count) HWY_ATTR {
    for (size_t k = 0; k < count; k += TFN_ALIGNMENT / sizeof(T)) {
      for (const T* stream : ahead) hwy::Prefetch(stream + first + k);
    }
  };
  size_t i = 0;
#pragma clang loop unroll(disable)
  for (; kWidth > 1 && i + kWidth * kStep <= n; i += kWidth * kStep) {
    prefetch(i, kWidth * kStep);
    StoreBundle(
        Function::Of(LoadBundle<kWidth>(xs + i), LoadBundle<kWidth>(ys + i)),
        to + i);
  }
#pragma clang loop unroll(disable)
  for (; i < n; i += kStep) {
    prefetch(i, kStep);
    const auto load = [&](const T* from) HWY_ATTR -> Bundle<T, 1> {
      // A wide load of a number that was just stored would have to wait.
      if (n == 1) return {{hn::Set(d, *from)}};
      if (i + kStep <= n) return LoadBundle<1>(from + i);
      // Whatever lies past the end must not send the vector down a slow path.
      return {{hn::IfThenElse(hn::FirstN(d, n - i), Load(from + i),
                              hn::Set(d, T{1}))}};
    };
    StoreUpTo<T>(Function::Of(load(xs), load(ys)).vectors[0], to + i, n - i);
  }
  return true;
}

}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // BACKENDS_XNNPACK_SIMD_MAP_INL_H_
