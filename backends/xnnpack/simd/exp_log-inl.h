// The exponential and the logarithm, of which the other functions are made.
// Included once for each target.

#if defined(BACKENDS_XNNPACK_SIMD_EXP_LOG_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BACKENDS_XNNPACK_SIMD_EXP_LOG_INL_H_
#undef BACKENDS_XNNPACK_SIMD_EXP_LOG_INL_H_
#else
#define BACKENDS_XNNPACK_SIMD_EXP_LOG_INL_H_
#endif

#include <cstddef>
#include <limits>

#include "backends/xnnpack/simd/bundle-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {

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
  // Up to here, exp(±x) is a normal number.
  static constexpr double kNormal = 87;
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

template <typename V, const auto& kTail = ExpOf<V>::kTail>
HWY_INLINE ExpParts<V> SplitExp(V x) {
  const V rounder = Splat<V>(ExpOf<V>::kRounder);
  const V rounded = MulAdd(x, Splat<V>(1.4426950408889634), rounder);
  const V n = Sub(rounded, rounder);
  V r = NegMulAdd(n, Splat<V>(ExpOf<V>::kLn2High), x);
  r = NegMulAdd(n, Splat<V>(ExpOf<V>::kLn2Low), r);
  return {rounded, MulAdd(Mul(r, r), Polynomial(r, kTail), r)};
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

// x * 2^n, in two steps, to reach the subnormals and infinity.
template <typename V>
HWY_INLINE V Scale(V x, V rounded) {
  const V rounder = Splat<V>(ExpOf<V>::kRounder);
  const V half = MulAdd(Sub(rounded, rounder), Splat<V>(0.5), rounder);
  const V rest = Sub(rounded, Sub(half, rounder));
  return Mul(Mul(x, PowerOfTwo(half)), PowerOfTwo(rest));
}

// Where NormalExp holds it gives the same bits, so a lane does not depend on
// its neighbours.
template <typename V>
HWY_INLINE V AnyExp(V x) {
  const V limit = Splat<V>(ExpOf<V>::kExtreme);
  const auto [rounded, excess] = SplitExp(Clamp(x, Neg(limit), limit));
  return Scale(Add(excess, Splat<V>(1)), rounded);
}

template <typename V>
HWY_INLINE V Exp(V x) {
  return HWY_LIKELY(AllAtMost(Abs(x), ExpOf<V>::kNormal)) ? NormalExp(x)
                                                          : AnyExp(x);
}

template <typename V>
using LimitsOf = std::numeric_limits<typename V::Lane>;

// x = 2^exponent * mantissa, with the mantissa between the roots of 1/2 and 2.
template <typename V>
struct LogParts {
  V exponent, mantissa;
};

// For a positive, finite x.
template <typename V>
HWY_INLINE LogParts<V> SplitLog(V x) {
  using T = typename V::Lane;
  using Bits = hwy::MakeUnsigned<T>;
  constexpr int kShift = hwy::MantissaBits<T>();
  constexpr double kUnit = static_cast<double>(Bits{1} << kShift);
  constexpr Tag<T> kTag;
  constexpr Tag<Bits> kBits;
  V bias = Splat<V>(kUnit + LimitsOf<V>::max_exponent - 1);
  if (HWY_UNLIKELY(!AllAtMost(Neg(x), -LimitsOf<V>::min()))) {
    const V least = Splat<V>(LimitsOf<V>::min());
    bias = IfLess(x, least, Add(bias, Splat<V>(64)), bias);
    x = IfLess(x, least, Mul(x, Splat<V>(0x1p64)), x);
  }
  const auto bits_of = [&](double value) HWY_ATTR {
    return hn::BitCast(kBits, hn::Set(kTag, static_cast<T>(value)));
  };
  const auto root = bits_of(0.7071067811865476);
  LogParts<V> parts;
#pragma clang loop unroll(full)
  for (size_t i = 0; i < V::kSize; ++i) {
    const auto bits =
        hn::Add(hn::BitCast(kBits, x.vectors[i]), hn::Sub(bits_of(1), root));
    const auto fraction = hn::And(bits, hn::Set(kBits, hwy::MantissaMask<T>()));
    parts.mantissa.vectors[i] = hn::BitCast(kTag, hn::Add(fraction, root));
    parts.exponent.vectors[i] =
        hn::BitCast(kTag, hn::Or(hn::ShiftRight<kShift>(bits), bits_of(kUnit)));
  }
  parts.exponent = Sub(parts.exponent, bias);
  return parts;
}

// log(x) + small, where `small` is below a unit in the last place of 1.
template <typename V>
HWY_INLINE V LogPlus(V x, V small) {
  // Chebyshev fits of (log((1 + s) / (1 - s)) / s - 2) / s^2 in s^2.
  static constexpr float kFloatTail[] = {0.295800462f, 0.399887784f,
                                         0.66666685f};
  static constexpr double kDoubleTail[] = {
      0.14616576421644387, 0.15331711346672997, 0.18182889433757515,
      0.22222211130560726, 0.28571428626001427, 0.3999999999989945,
      0.666666666666667};
  const auto [exponent, mantissa] = SplitLog(x);
  const V f = Sub(mantissa, Splat<V>(1));
  const V s = Div(f, Add(f, Splat<V>(2)));
  const V z = Mul(s, s);
  const V tail = sizeof(typename V::Lane) == 4 ? Polynomial(z, kFloatTail)
                                               : Polynomial(z, kDoubleTail);
  const V half_square = Mul(Mul(f, f), Splat<V>(0.5));
  const V low = MulAdd(s, MulAdd(z, tail, half_square),
                       MulAdd(exponent, Splat<V>(ExpOf<V>::kLn2Low), small));
  const V result = MulAdd(exponent, Splat<V>(ExpOf<V>::kLn2High),
                          Sub(f, Sub(half_square, low)));
  if (HWY_LIKELY(AllAtMost(Neg(x), -LimitsOf<V>::min()) &&
                 AllAtMost(x, LimitsOf<V>::max()))) {
    return result;
  }
  const V zero = Splat<V>(0);
  const V infinity = Splat<V>(LimitsOf<V>::infinity());
  const V not_positive =
      IfLess(x, zero, Splat<V>(LimitsOf<V>::quiet_NaN()), Neg(infinity));
  return IfLess(x, infinity, IfLess(zero, x, result, not_positive), x);
}

template <typename V>
HWY_INLINE V Log1p(V x) {
  const V one = Splat<V>(1);
  const V sum = Add(x, one);
  return CopySign(LogPlus(sum, Div(Sub(x, Sub(sum, one)), sum)), x);
}

}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // BACKENDS_XNNPACK_SIMD_EXP_LOG_INL_H_
