// Powers and divisions with a remainder, on vectors.

#include <cstddef>
#include <cstdint>
#include <numbers>

#include "backends/xnnpack/simd/element_fn.h"
#include "backends/xnnpack/simd/scalar_ops.h"
#include "backends/xnnpack/simd/vector_fns.h"
#include "core/plugin/abi.h"

// clang-format off
#include "backends/xnnpack/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/xnnpack/simd/vector_powers.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "backends/xnnpack/simd/exp_log-inl.h"
#include "backends/xnnpack/simd/map-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {
namespace {

// A number with twice the digits.
template <typename V>
struct Pair {
  V high, low;
};

// Exact if x is 0 or the larger.
template <typename V>
HWY_INLINE Pair<V> ExactSum(V x, V y) {
  const V sum = Add(x, y);
  return {sum, Add(Sub(x, sum), y)};
}

// Needs a fused multiply-add.
template <typename V>
HWY_INLINE Pair<V> ExactProduct(V x, V y) {
  const V product = Mul(x, y);
  return {product, MulSub(x, y, product)};
}

// With s = (m - 1) / (m + 1), log(m) = 2 s + 2/3 s^3 + s^5 * tail(s^2).
template <typename V>
HWY_INLINE Pair<V> LongLog(V x) {
  static constexpr double kTail[] = {0.11723170160799075, 0.11706237148816372,
                                     0.13334804663624336, 0.15384594963074136,
                                     0.181818183353876,   0.22222222221655907,
                                     0.28571428571429364, 0.4};
  const V one = Splat<V>(1), two_thirds = Splat<V>(2.0 / 3);
  const auto [exponent, mantissa] = SplitLog(x);
  const V f = Sub(mantissa, one);
  const Pair<V> divisor = ExactSum(one, mantissa);
  const V inverse = Div(one, divisor.high);
  const V s = Mul(f, inverse);
  const V s_low =
      Mul(NegMulAdd(s, divisor.low, NegMulAdd(s, divisor.high, f)), inverse);
  const auto [z, z_low] = ExactProduct(s, s);
  const auto [cube, cube_low] = ExactProduct(z, s);
  const auto [third, third_low] = ExactProduct(cube, two_thirds);
  V rest = MulAdd(MulAdd(z_low, s, cube_low), two_thirds, third_low);
  rest = MulAdd(cube, Splat<V>(3.700743415417188e-17), rest);  // What 2/3 lost.
  rest = MulAdd(Add(s_low, s_low), MulAdd(z, Add(z, one), one), rest);
  rest = MulAdd(exponent, Splat<V>(ExpOf<V>::kLn2Low), rest);
  rest = MulAdd(Mul(cube, z), Polynomial(z, kTail), rest);
  const Pair<V> first =
      ExactSum(Mul(exponent, Splat<V>(ExpOf<V>::kLn2High)), Add(s, s));
  const Pair<V> second = ExactSum(first.high, third);
  return ExactSum(second.high, Add(Add(first.low, second.low), rest));
}

// These two are for a positive x. Both are within half a unit before their last
// rounding, so that a power such as 10^2 comes out exact.
template <typename V>
HWY_INLINE V DoublePower(V x, V y) {
  const V limit = Splat<V>(ExpOf<V>::kExtreme);
  const V rounder = Splat<V>(ExpOf<V>::kRounder);
  const Pair<V> log = LongLog(x);
  auto [w, w_low] = ExactProduct(y, log.high);
  w_low = IfLess(Abs(w), limit, MulAdd(y, log.low, w_low), Splat<V>(0));
  w = Clamp(w, Neg(limit), limit);
  const V rounded = MulAdd(w, Splat<V>(std::numbers::log2e), rounder);
  const V n = Sub(rounded, rounder);
  const auto [r, r_low] =
      ExactSum(NegMulAdd(n, Splat<V>(ExpOf<V>::kLn2High), w),
               NegMulAdd(n, Splat<V>(ExpOf<V>::kLn2Low), w_low));
  const auto [high, low] = ExactSum(Splat<V>(1), r);
  const V rest = MulAdd(Mul(r, r), Polynomial(r, ExpOf<V>::kTail),
                        MulAdd(r_low, high, low));
  return Scale(Add(high, rest), rounded);
}

constexpr double kShortLogTail[] = {0.233305743, 0.285508169, 0.400001219,
                                    0.666666666, 2};
constexpr double kShortExpTail[] = {
    1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2};

// The floats are split as they are, and the rest is done in doubles.
template <size_t kCount>
HWY_INLINE Bundle<float, kCount> FloatPower(Bundle<float, kCount> x,
                                            Bundle<float, kCount> y) {
  using V = Bundle<double, 2 * kCount>;
  const auto widen = [](Bundle<float, kCount> floats) HWY_ATTR {
    V wide;
    for (size_t i = 0; i < kCount; ++i) {
      wide.vectors[2 * i] =
          hn::PromoteLowerTo(Tag<double>(), floats.vectors[i]);
      wide.vectors[2 * i + 1] =
          hn::PromoteUpperTo(Tag<double>(), floats.vectors[i]);
    }
    return wide;
  };
  const V one = Splat<V>(1);
  const auto parts = SplitLog(x);
  const V mantissa = widen(parts.mantissa);
  const V s = Div(Sub(mantissa, one), Add(mantissa, one));
  const V log = MulAdd(widen(parts.exponent), Splat<V>(std::numbers::ln2),
                       Mul(s, Polynomial(Mul(s, s), kShortLogTail)));
  const auto [rounded, excess] = SplitExp<V, kShortExpTail>(
      Clamp(Mul(log, widen(y)), Splat<V>(-200), Splat<V>(200)));
  const V power = Mul(Add(excess, one), PowerOfTwo(rounded));
  const hn::Half<Tag<float>> half;
  for (size_t i = 0; i < kCount; ++i) {
    x.vectors[i] =
        hn::Combine(Tag<float>(), hn::DemoteTo(half, power.vectors[2 * i + 1]),
                    hn::DemoteTo(half, power.vectors[2 * i]));
  }
  return x;
}

template <typename V>
HWY_INLINE V Power(V x, V y) {
  const V size = Abs(x);
  V power;
  if constexpr (sizeof(typename V::Lane) == 4) {
    power = FloatPower(size, y);
  } else {
    power = DoublePower(size, y);
  }
  if (!AllAtMost(Neg(x), -LimitsOf<V>::min())) {
    const V zero = Splat<V>(0);
    const V of_zero = IfLess(y, zero, Splat<V>(LimitsOf<V>::infinity()),
                             IfLess(zero, y, zero, Splat<V>(1)));
    power = IfLess(zero, size, power, of_zero);
    const V half = Mul(y, Splat<V>(0.5));
    const V if_whole = IfLess(Floor(half), half, CopySign(power, x), power);
    const V if_not = IfLess(x, zero, Splat<V>(LimitsOf<V>::quiet_NaN()), power);
    power = IfLess(Floor(y), y, if_not, if_whole);
  }
  return Repaired<TFN_OP_POW>(power, x, y, Add(size, Abs(y)),
                              LimitsOf<V>::max());
}

// Exact, given a fused multiply-add. The quotient may be one too large.
template <tfn_op Op, typename V>
HWY_INLINE V Remainder(V x, V y) {
  const V zero = Splat<V>(0);
  const V divisor = Abs(y);
  const V quotient = Floor(Div(Abs(x), divisor));
  V rest = NegMulAdd(quotient, divisor, Abs(x));
  rest = IfLess(rest, zero, Add(rest, divisor), rest);
  if constexpr (Op == TFN_OP_FLOOR_MOD) {
    const V opposed = IfLess(zero, rest, Sub(divisor, rest), rest);
    rest = IfLess(Mul(CopySign(Splat<V>(1), x), y), zero, opposed, rest);
  }
  // An infinite divisor makes the risk NaN.
  return Repaired<Op>(CopySign(rest, Op == TFN_OP_REM ? x : y), x, y,
                      MulAdd(divisor, zero, quotient),
                      1 / LimitsOf<V>::epsilon());
}

template <tfn_op Op>
struct Function {
  template <typename V>
  static HWY_INLINE V Of(V x, V y) {
    if constexpr (Op == TFN_OP_POW) {
      return Power(x, y);
    } else if constexpr (Op == TFN_OP_FLOOR_DIV) {
      return CopySign(Floor(Div(x, y)), Div(x, y));
    } else {
      return Remainder<Op>(x, y);
    }
  }
};

// A double holds the quotient of two int32 well enough to round it right.
template <tfn_op Op>
bool DivideInt32(void* out, const void* a, const void* b, const void*,
                 size_t n) {
  const auto* xs = static_cast<const int32_t*>(a);
  const auto* ys = static_cast<const int32_t*>(b);
  uint32_t zeros = 0;
  for (size_t i = 0; i < n; ++i) zeros |= ys[i] == 0 ? 1 : 0;
  if (zeros != 0) return false;
  const Tag<double> d;
  const hn::Rebind<int32_t, Tag<double>> narrow;
  StoreEach<1>(narrow, static_cast<int32_t*>(out), n, [&](size_t i) HWY_ATTR {
    const auto x = hn::PromoteTo(d, hn::LoadU(narrow, xs + i));
    const auto y = hn::PromoteTo(d, hn::LoadU(narrow, ys + i));
    auto q = Op == TFN_OP_DIV || Op == TFN_OP_REM ? hn::Trunc(hn::Div(x, y))
                                                  : hn::Floor(hn::Div(x, y));
    if (Op == TFN_OP_REM || Op == TFN_OP_FLOOR_MOD)
      return hn::DemoteTo(narrow, hn::NegMulAdd(q, y, x));
    // The least value over -1 wraps.
    q = hn::IfThenElse(hn::Eq(q, hn::Set(d, 0x1p31)), hn::Neg(q), q);
    return hn::DemoteTo(narrow, q);
  });
  return true;
}

template <typename T>
ElementFn FindOf(tfn_op op) {
  return VisitOp<ElementFn, TFN_OP_POW, TFN_OP_REM, TFN_OP_FLOOR_DIV,
                 TFN_OP_FLOOR_MOD>(op, [](auto kOp) -> ElementFn {
    if constexpr (HWY_NATIVE_FMA)
      return &Map < Function<kOp>, kOp, T, kOp == TFN_OP_POW ? 2 : 1 > ;
    return nullptr;
  });
}

ElementFn FindPower(const ElementOp& op) {
  if (op.operand == TFN_FLOAT32) return FindOf<float>(op.op);
  if (op.operand == TFN_FLOAT64) return FindOf<double>(op.op);
  if (op.operand != TFN_INT32 || op.single) return nullptr;
  return VisitOp<ElementFn, TFN_OP_DIV, TFN_OP_REM, TFN_OP_FLOOR_DIV,
                 TFN_OP_FLOOR_MOD>(
      op.op, [](auto kOp) -> ElementFn { return &DivideInt32<kOp>; });
}

}  // namespace
}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tfn::cpu {

HWY_EXPORT(FindPower);

ElementFn FindVectorPowerFn(const ElementOp& op) {
  return HWY_DYNAMIC_DISPATCH(FindPower)(op);
}

}  // namespace tfn::cpu
#endif  // HWY_ONCE
