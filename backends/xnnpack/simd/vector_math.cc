// The float functions on vectors. docs/cpu_backend.md gives their error bounds.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "backends/xnnpack/simd/element_fn.h"
#include "backends/xnnpack/simd/scalar_ops.h"
#include "backends/xnnpack/simd/vector_fns.h"
#include "core/plugin/abi.h"

// clang-format off
#include "backends/xnnpack/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/xnnpack/simd/vector_math.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/cache_control.h"
#include "hwy/highway.h"
#include "backends/xnnpack/simd/bundle-inl.h"
#include "hwy/contrib/math/math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {
namespace {

// The highest coefficient comes first.
template <typename V, typename T, size_t N>
HWY_INLINE V Polynomial(V x, const T (&coefficients)[N]) {
  V sum = Splat<V>(coefficients[0]);
#pragma clang loop unroll(full)
  for (size_t i = 1; i < N; ++i)
    sum = MulAdd(sum, x, Splat<V>(coefficients[i]));
  return sum;
}

template <typename T>
struct ExpConstants;

template <>
struct ExpConstants<float> {
  // Adding this leaves the nearest integer, plus the exponent's bias, in the
  // low bits.
  static constexpr double kRounder = 0x1.8p23 + 127;
  // ln 2 in two parts; the first times any exponent is exact.
  static constexpr double kLn2High = 0.693359375;
  static constexpr double kLn2Low = -2.12194440e-4;
  // A minimax fit of (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2.
  static constexpr float kTail[] = {0.00138825225f, 0.00836656056f,
                                    0.0416672006f, 0.166665435f, 0.49999997f};
  static constexpr double kNormal =
      87;  // Up to here, exp(±x) is a normal number.
  static constexpr double kExtreme = 105;  // From here, it is 0 or infinite.
  static constexpr double kTanhIsOne = 9.1;
};

template <>
struct ExpConstants<double> {
  static constexpr double kRounder = 0x1.8p52 + 1023;
  static constexpr double kLn2High = 0x1.62e42feep-1;
  static constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  static constexpr double kTail[] = {
      1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800,
      1.0 / 362880,     1.0 / 40320,     1.0 / 5040,     1.0 / 720,
      1.0 / 120,        1.0 / 24,        1.0 / 6,        1.0 / 2};
  static constexpr double kNormal = 708;
  static constexpr double kExtreme = 746;
  static constexpr double kTanhIsOne = 19.1;
};

template <typename V>
using ExpOf = ExpConstants<typename V::Lane>;

// 2^n, from n + kRounder.
template <typename V>
HWY_INLINE V PowerOfTwo(V rounded) {
  return Each(
      [](auto v) HWY_ATTR {
        const Tag<typename V::Lane> d;
        const auto bits = hn::BitCast(hn::RebindToUnsigned<decltype(d)>(), v);
        return hn::BitCast(
            d, hn::ShiftLeft<hwy::MantissaBits<typename V::Lane>()>(bits));
      },
      rounded);
}

// exp(x) = 2^n * (1 + excess).
template <typename V>
struct ExpParts {
  V rounded;  // n + kRounder.
  V excess;
};

template <typename V>
HWY_INLINE ExpParts<V> SplitExp(V x) {
  const V rounder = Splat<V>(ExpOf<V>::kRounder);
  const V rounded = MulAdd(x, Splat<V>(1.4426950408889634), rounder);
  const V n = Sub(rounded, rounder);
  V r = NegMulAdd(n, Splat<V>(ExpOf<V>::kLn2High), x);
  r = NegMulAdd(n, Splat<V>(ExpOf<V>::kLn2Low), r);
  return {rounded, MulAdd(Mul(r, r), Polynomial(r, ExpOf<V>::kTail), r)};
}

// For |x| <= kNormal.
template <typename V>
HWY_INLINE V NormalExp(V x) {
  const auto [rounded, excess] = SplitExp(x);
  return Mul(Add(excess, Splat<V>(1)), PowerOfTwo(rounded));
}

template <typename V>
HWY_INLINE V NormalExpm1(V x) {
  const auto [rounded, excess] = SplitExp(x);
  const V scale = PowerOfTwo(rounded);
  return MulAdd(scale, excess, Sub(scale, Splat<V>(1)));
}

// Scales in two steps, to reach the subnormals and infinity. Elsewhere it gives
// the bits of NormalExp, so a lane does not depend on its neighbours.
template <typename V>
HWY_INLINE V AnyExp(V x) {
  const V limit = Splat<V>(ExpOf<V>::kExtreme);
  const V rounder = Splat<V>(ExpOf<V>::kRounder);
  const auto [rounded, excess] = SplitExp(Clamp(x, Neg(limit), limit));
  const V half = MulAdd(Sub(rounded, rounder), Splat<V>(0.5), rounder);
  const V rest = Sub(rounded, Sub(half, rounder));
  return Mul(Mul(Add(excess, Splat<V>(1)), PowerOfTwo(half)), PowerOfTwo(rest));
}

template <typename V>
HWY_INLINE V Exp(V x) {
  return HWY_LIKELY(AllAtMost(Abs(x), ExpOf<V>::kNormal)) ? NormalExp(x)
                                                          : AnyExp(x);
}

template <typename V>
HWY_INLINE V Tanh(V x) {
  const V limit = Splat<V>(ExpOf<V>::kTanhIsOne);
  const V size = Clamp(Abs(x), Splat<V>(0), limit);
  const V e = NormalExpm1(Mul(size, Splat<V>(-2)));
  return CopySign(Div(e, Add(e, Splat<V>(2))), x);
}

template <typename V>
HWY_INLINE V Sigmoid(V x) {
  const V e = Exp(Neg(Abs(x)));
  const V one = Splat<V>(1);
  return Div(IfLess(x, Splat<V>(0), e, one), Add(e, one));
}

// For float32.
template <typename V>
HWY_INLINE V Erf(V x) {
  // Minimax fits of erf(x) / x - 1 in x^2 up to 0.9, and of log(erfc(x)) / x
  // beyond.
  static constexpr float kNear[] = {-0.000609030831f, 0.00501195295f,
                                    -0.0267789029f,   0.112821408f,
                                    -0.376125246f,    0.128379151f};
  static constexpr float kFar[] = {0.00021451441f, -0.00321939006f,
                                   0.0229043756f,  -0.105284572f,
                                   -0.635700881f,  -1.12851954f};
  const V size = Clamp(Abs(x), Splat<V>(0), Splat<V>(4));
  const V near = MulAdd(size, Polynomial(Mul(size, size), kNear), size);
  const V far = NormalExpm1(Mul(size, Polynomial(size, kFar)));
  return CopySign(IfLess(size, Splat<V>(0.9), near, far), x);
}

// For float32.
template <typename V>
HWY_INLINE V Erfc(V x) {
  // A minimax fit of erfc(x) * exp(x^2) / t in t - 1/2, where t = 2 / (2 + x).
  static constexpr float kScaled[] = {
      0.0119814547f, -0.0677308962f, 0.0464867055f, 0.0973732769f,
      -0.102963366f, -0.172022507f,  0.145743608f,  0.558943033f,
      0.687160909f,  0.510791361f};
  const V two = Splat<V>(2);
  const V size = Clamp(Abs(x), Splat<V>(0), Splat<V>(10.3));
  const V t = Div(two, Add(size, two));
  const V scaled = Mul(t, Polynomial(Sub(t, Splat<V>(0.5)), kScaled));
  // The exponential would magnify the rounding of the square, so that is
  // undone.
  const V square = Mul(size, size);
  const V high = Sub(Add(size, Splat<V>(0x1p15)), Splat<V>(0x1p15));
  const V lost =
      MulAdd(Sub(size, high), Add(size, high), MulSub(high, high, square));
  const V tail = Mul(NegMulAdd(scaled, lost, scaled), Exp(Neg(square)));
  return IfLess(x, Splat<V>(0), Sub(two, tail), tail);
}

template <tfn_op Op, typename T>
HWY_NOINLINE void RepairLanes(const T* x, T low, T high, T* results) {
  for (size_t i = 0; i < hn::MaxLanes(Tag<T>()); ++i) {
    if (!(x[i] >= low && x[i] <= high)) results[i] = FloatFunction<Op>(x[i]);
  }
}

// Applies `fast`, which takes one vector, where x is in [low, high]. The C
// library gives the other lanes.
template <tfn_op Op, typename V, typename Fast>
HWY_INLINE V Within(V bundle, double low, double high, Fast fast) {
  using T = typename V::Lane;
  return Each(
      [&](auto x, auto result) HWY_ATTR {
        const Tag<T> d;
        const auto inside =
            hn::And(hn::Ge(x, hn::Set(d, static_cast<T>(low))),
                    hn::Le(x, hn::Set(d, static_cast<T>(high))));
        if (HWY_LIKELY(hn::AllTrue(d, inside))) return result;
        HWY_ALIGN T arguments[hn::MaxLanes(d)];
        HWY_ALIGN T results[hn::MaxLanes(d)];
        hn::Store(x, d, arguments);
        hn::Store(result, d, results);
        RepairLanes<Op, T>(arguments, static_cast<T>(low), static_cast<T>(high),
                           results);
        return hn::Load(d, results);
      },
      bundle, Each(fast, bundle));
}

// Highway's own functions, which hold only in part of the range.
template <tfn_op Op, typename V>
HWY_INLINE V Borrowed(V x) {
  using Limits = std::numeric_limits<typename V::Lane>;
  constexpr Tag<typename V::Lane> kTag;
  constexpr double kAngle = 3000;  // Beyond it, the reduction loses accuracy.
  // Highway's loses the sign of a zero.
  const auto sin = [&](auto v) HWY_ATTR {
    return hn::IfThenElse(hn::Eq(v, hn::Zero(kTag)), v, hn::Sin(kTag, v));
  };
  const auto cos = [&](auto v) HWY_ATTR { return hn::Cos(kTag, v); };
  if constexpr (Op == TFN_OP_LOG) {
    return Within<Op>(x, Limits::min(), Limits::max(),
                      [&](auto v) HWY_ATTR { return hn::Log(kTag, v); });
  }
  if constexpr (Op == TFN_OP_LOG1P) {
    return Within<Op>(x, -0.9999, 1e30,
                      [&](auto v) HWY_ATTR { return hn::Log1p(kTag, v); });
  }
  if constexpr (Op == TFN_OP_SIN) return Within<Op>(x, -kAngle, kAngle, sin);
  if constexpr (Op == TFN_OP_COS) return Within<Op>(x, -kAngle, kAngle, cos);
  if constexpr (Op == TFN_OP_TAN) {
    return Within<Op>(x, -kAngle, kAngle,
                      [&](auto v) HWY_ATTR { return hn::Div(sin(v), cos(v)); });
  }
}

template <typename V>
HWY_INLINE V Expm1(V x) {
  const V limit = Splat<V>(ExpOf<V>::kNormal);
  const V result = CopySign(NormalExpm1(Clamp(x, Neg(limit), limit)), x);
  return HWY_LIKELY(AllAtMost(x, ExpOf<V>::kNormal))
             ? result
             : IfLess(limit, x, AnyExp(x), result);
}

template <tfn_op Op, typename V>
HWY_INLINE V Evaluate(V x) {
  if constexpr (Op == TFN_OP_EXP)
    return Exp(x);
  else if constexpr (Op == TFN_OP_EXPM1)
    return Expm1(x);
  else if constexpr (Op == TFN_OP_TANH)
    return Tanh(x);
  else if constexpr (Op == TFN_OP_SIGMOID)
    return Sigmoid(x);
  else if constexpr (Op == TFN_OP_ERF)
    return Erf(x);
  else if constexpr (Op == TFN_OP_ERFC)
    return Erfc(x);
  else if constexpr (Op == TFN_OP_SQRT)
    return Sqrt(x);
  else if constexpr (Op == TFN_OP_RSQRT)
    return Div(Splat<V>(1), Sqrt(x));
  // Emulated rounding can lose the sign of a zero.
  else if constexpr (Op == TFN_OP_FLOOR)
    return CopySign(Floor(x), x);
  else if constexpr (Op == TFN_OP_CEIL)
    return CopySign(Ceil(x), x);
  else if constexpr (Op == TFN_OP_ROUND)
    return CopySign(Round(x), x);
  else
    return Borrowed<Op>(x);
}

template <tfn_op Op, typename T>
HWY_FLATTEN bool Map(void* out, const void* a, const void* b, const void* c,
                     size_t n) {
  const Tag<T> d;
  constexpr size_t kLanes = hn::MaxLanes(d);
  constexpr size_t kWidth = Op == TFN_OP_EXP || Op == TFN_OP_TANH ||
                                    Op == TFN_OP_SIGMOID || Op == TFN_OP_ERF
                                ? 4
                                : 1;
  const T* from = static_cast<const T*>(a);
  T* to = static_cast<T*>(out);
  const T* const ahead[] = {b != nullptr ? static_cast<const T*>(b) : from,
                            c != nullptr ? static_cast<const T*>(c) : from};
  const auto prefetch = [&](size_t first, size_t count) HWY_ATTR {
    for (size_t k = 0; k < count; k += TFN_ALIGNMENT / sizeof(T)) {
      for (const T* stream : ahead) hwy::Prefetch(stream + first + k);
    }
  };
  size_t i = 0;
#pragma clang loop unroll(disable)
  for (; kWidth > 1 && i + kWidth * kLanes <= n; i += kWidth * kLanes) {
    prefetch(i, kWidth * kLanes);
    Bundle<T, kWidth> x;
    for (size_t v = 0; v < kWidth; ++v)
      x.vectors[v] = hn::LoadU(d, from + i + v * kLanes);
    x = Evaluate<Op>(x);
    for (size_t v = 0; v < kWidth; ++v)
      hn::StoreU(x.vectors[v], d, to + i + v * kLanes);
  }
#pragma clang loop unroll(disable)
  for (; i + kLanes <= n; i += kLanes) {
    prefetch(i, kLanes);
    hn::StoreU(Evaluate<Op>(Bundle<T, 1>{{hn::LoadU(d, from + i)}}).vectors[0],
               d, to + i);
  }
  if (i < n) {
    // Whatever lies past the end must not send the vector down a slow path.
    const auto x = hn::IfThenElse(hn::FirstN(d, n - i), hn::LoadU(d, from + i),
                                  hn::Set(d, T{1}));
    hn::StoreN(Evaluate<Op>(Bundle<T, 1>{{x}}).vectors[0], d, to + i, n - i);
  }
  return true;
}

template <typename T, tfn_op... More>
ElementFn FindOf(tfn_op op) {
  return VisitOp<ElementFn, TFN_OP_EXP, TFN_OP_EXPM1, TFN_OP_LOG, TFN_OP_LOG1P,
                 TFN_OP_SQRT, TFN_OP_RSQRT, TFN_OP_SIN, TFN_OP_COS, TFN_OP_TAN,
                 TFN_OP_TANH, TFN_OP_SIGMOID, TFN_OP_FLOOR, TFN_OP_CEIL,
                 TFN_OP_ROUND, More...>(
      op, [](auto kOp) -> ElementFn { return &Map<kOp, T>; });
}

ElementFn FindMath(const ElementOp& op) {
  if (op.operand == TFN_FLOAT32)
    return FindOf<float, TFN_OP_ERF, TFN_OP_ERFC>(op.op);
  return op.operand == TFN_FLOAT64 ? FindOf<double>(op.op) : nullptr;
}

}  // namespace
}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tfn::cpu {

HWY_EXPORT(FindMath);

ElementFn FindVectorMathFn(const ElementOp& op) {
  return HWY_DYNAMIC_DISPATCH(FindMath)(op);
}

}  // namespace tfn::cpu
#endif  // HWY_ONCE
