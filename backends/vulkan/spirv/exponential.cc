#include <cmath>
#include <numbers>

#include "backends/vulkan/spirv/functions.h"
#include "backends/vulkan/spirv/ieee.h"
#include "backends/vulkan/spirv/polynomial.h"
#include "spirv/unified1/GLSL.std.450.h"

namespace tfn::vulkan {
namespace {

// The upper part is short, so that its product with any exponent is exact.
struct Ln2 {
  explicit Ln2(Val x)
      : high(Format(x).wide ? 0x1.62e42feep-1 : 0x1.62e4p-1),
        low(Format(x).wide ? 0x1.a39ef35793c76p-33 : 0x1.7f7d1cf79abcap-20) {}

  double high, low;
};

// Beyond this, exp has long been zero or infinite.
double ExpLimit(Val x) { return Format(x).wide ? 800 : 120; }

// The upper half of the significand. A product of two of these is exact.
Val UpperHalf(Val x) {
  return As(Bits(x) & (~uint64_t{0} << (Format(x).wide ? 27 : 12)), x.type);
}

// exp(high + low) = 2^exponent * (1 + excess), for an argument within the
// limit.
struct Exponential {
  explicit Exponential(Val high, const Val* low = nullptr) {
    static const Polynomial kTail(
        [](long double r) { return (std::expm1(r) - r) / (r * r); }, -0.35L,
        0.35L, {6, 12});
    const Ln2 ln2(high);
    const Val k =
        Glsl(GLSLstd450RoundEven,
             (low != nullptr ? high + *low : high) * std::numbers::log2e);
    const Val rest = k * ln2.low;
    const Val r = high - k * ln2.high - (low != nullptr ? rest - *low : rest);
    excess = MulAdd(r * r, kTail(r), r);
    exponent = To(k, Type::kI32);
  }

  // Times 2^extra. Two steps reach beyond the normal range.
  Val Value(int extra = 0) const {
    const Val whole = exponent + extra;
    const Val half = whole >> 1;
    return (excess + 1) * PowerOfTwo(half, excess.type) *
           PowerOfTwo(whole - half, excess.type);
  }

  Val exponent, excess;
};

Val WithinLimit(Val x) { return Clamp(x, -ExpLimit(x), ExpLimit(x)); }

// For |x| up to 80.
Val ModerateExpm1(Val x) {
  const Exponential e(x);
  const Val scale = PowerOfTwo(e.exponent, x.type);
  return MulAdd(scale, e.excess, scale - 1);
}

// x = 2^exponent * fraction, with the fraction within a factor of sqrt(2) of 1.
struct Logarithm {
  explicit Logarithm(Val x) {
    const Format f(x);
    const Val tiny = Bits(x) < f.unit();
    const Val bits = As(Select(tiny, x * f.unit(), x), SignedLike(x.type));
    const uint64_t least = f.wide ? 0x3fe6a09e667f3bcd : 0x3f3504f3;
    const Val k = (bits - least) >> f.fraction;
    fraction = As(bits - (k << f.fraction), x.type);
    exponent = To(To(k, Type::kI32), x.type) - To(tiny, x.type) * f.fraction;
  }

  // log((1 + s) / (1 - s)) = 2 s + s * Tail(s).
  static Val Tail(Val s) {
    static const Polynomial kTail(
        [](long double z) {
          long double sum = 0;
          for (int n = 41; n >= 3; n -= 2) sum = sum * z + 2.0L / n;
          return sum;
        },
        0, 0.0295L, {4, 8});
    const Val z = s * s;
    return z * kTail(z);
  }

  Val exponent, fraction;
};

// For a >= 0.
Val PositiveErfc(Val a) {
  // erfc(a) = exp(-a^2) * Smooth(t) / (1 + 2 a), with t = (a - 3) / (a + 3).
  static const Polynomial kSmooth(
      [](long double t) {
        const long double a = 3 * (1 + t) / (1 - t);
        return (1 + 2 * a) * std::erfc(a) * std::exp(a * a);
      },
      -1, 0.81L, {11, 25});
  a = Min(a, Format(a).wide ? 28 : 10.5);
  const Val upper = UpperHalf(a);
  const Val lower = (upper - a) * (upper + a);
  const Val smooth = kSmooth(FastDivide(a - 3, a + 3));
  return Exponential(-(upper * upper), &lower).Value() *
         FastDivide(smooth, MulAdd(a, 2, 1));
}

// For |x| up to 1.
Val SmallErf(Val x) {
  static const Polynomial kRatio(
      [](long double z) { return std::erf(std::sqrt(z)) / std::sqrt(z); }, 0, 1,
      {7, 13});
  return x * kRatio(x * x);
}

// log(1 + t + sqrt(square)), where that is log(2 t) once t is huge.
Val AreaFunction(Val t, Val moderate) {
  const Val huge = t > 4 * Format(t).unit();
  return Log1p(Select(huge, t, moderate)) +
         Select(huge, Like(t, std::numbers::ln2), 0);
}

// For a finite and positive x, with y * log(x) in twice the precision.
Val PositivePow(Val x, Val y) {
  const Logarithm log(x);
  const Ln2 ln2(x);
  const Val above = log.fraction - 1;
  const Val below = log.fraction + 1;
  const Val inverse = FastDivide(1, below);
  const Val s_high = UpperHalf(above * inverse);
  const Val below_high = UpperHalf(below);
  const Val below_low = log.fraction - (below_high - 1);
  const Val s_low =
      (above - s_high * below_high - s_high * below_low) * inverse;
  const Val s = s_high + s_low;

  const Val whole = log.exponent * ln2.high;
  const Val rest =
      s * Logarithm::Tail(s) + (s_low * 2 + log.exponent * ln2.low);
  const Val high = UpperHalf(whole + s_high * 2 + rest);
  const Val low = whole - high + s_high * 2 + rest;

  const Val y_high = UpperHalf(y);
  const Val product = y_high * high;
  const Val correction =
      Select(Abs(product) < ExpLimit(x), (y - y_high) * high + y * low, 0);
  return Exponential(WithinLimit(product), &correction).Value();
}

}  // namespace

Val Exp(Val x) { return Exponential(WithinLimit(x)).Value(); }

Val Expm1(Val x) {
  return CopySign(Select(x > 60, Exp(x), ModerateExpm1(Clamp(x, -60, 60))), x);
}

Val Log(Val x) {
  const Logarithm log(x);
  const Ln2 ln2(x);
  const Val f = log.fraction - 1;
  const Val s = FastDivide(f, f + 2);
  const Val small = log.exponent * ln2.low - s * (f - Logarithm::Tail(s));
  const Val value = log.exponent * ln2.high + (f + small);
  return Select(Eq(x, 0), -kInfinity,
                Select(x < 0, kNaN, Select(IsFinite(x), value, x)));
}

Val Log1p(Val x) {
  const Val sum = x + 1;
  const Val lost = Select((sum > 0) & (sum < Format(x).unit()),
                          FastDivide(x - (sum - 1), sum), 0);
  return Select(Eq(sum, 1), x, Log(sum) + lost);
}

Val Pow(Val x, Val y) {
  const Val size = Abs(x);
  const Val whole = Eq(Glsl(GLSLstd450Floor, y), y);
  const Val odd = whole & Ne(Glsl(GLSLstd450Floor, y * 0.5), y * 0.5);
  const Val limit = Select((size > 1) ^ (y < 0), Like(x, kInfinity), 0);
  Val value =
      Select(IsFinite(x) & IsFinite(y) & Ne(x, 0), PositivePow(size, y), limit);
  value = Select(Eq(size, 1), 1, value);
  value = Select(odd, CopySign(value, x), value);
  value = Select(IsNaN(x) | IsNaN(y) | ((x < 0) & IsFinite(x) & !whole), kNaN,
                 value);

  // Small whole powers are products, and so are exact where they can be.
  const Val small = whole & (y >= 0) & (y < 16);
  const Val count = To(Select(small, y, 0), Type::kU32);
  Val product = Like(x, 1);
  Val factor = x;
  for (int bit = 1; bit < 16; bit *= 2, factor = factor * factor) {
    product = Select(Ne(count & bit, 0), product * factor, product);
  }
  return Select(small, product, Select(Eq(x, 1), 1, value));
}

Val Rsqrt(Val x) {
  if (Format(x).wide) return Divide(Like(x, 1), Sqrt(x));
  const Val value =
      Select(IsFinite(x), Glsl(GLSLstd450InverseSqrt, x), Like(x, 0));
  return Select(Eq(x, 0), CopySign(Like(x, kInfinity), x),
                Select(x > 0, value, kNaN));
}

Val Sinh(Val x) {
  const Val a = Abs(x);
  const Val e = ModerateExpm1(Min(a, 40));
  return CopySign(Select(a > 40, Exponential(WithinLimit(a)).Value(-1),
                         (e + FastDivide(e, e + 1)) * 0.5),
                  x);
}

Val Cosh(Val x) {
  const Val half = Exponential(WithinLimit(Abs(x))).Value(-1);
  return half + FastDivide(0.25, Min(half, 1e30));
}

Val Tanh(Val x) {
  const Val a = Abs(x);
  const Val e = ModerateExpm1(Min(a, 20) * 2);
  // Near 1 the quotient's error would show, and might take it past 1.
  const Val far = a > 1;
  const Val q = FastDivide(Select(far, 2, e), e + 2);
  return CopySign(Select(far, 1 - q, q), x);
}

Val Asinh(Val x) {
  const Val a = Abs(x);
  const Val square = a * a;
  return CopySign(AreaFunction(a, a + FastDivide(square, Sqrt(square + 1) + 1)),
                  x);
}

Val Acosh(Val x) {
  const Val t = x - 1;
  return Select(x < 1, kNaN, AreaFunction(t, t + Sqrt(t * (t + 2))));
}

Val Atanh(Val x) {
  const Val a = Abs(x);
  return Select(a > 1, kNaN, CopySign(Log1p(Divide(a * 2, 1 - a)) * 0.5, x));
}

Val Sigmoid(Val x) {
  const Val small = Exp(-Abs(x));
  const Val q = FastDivide(small, small + 1);
  return Select(x < 0, q, 1 - q);
}

Val Erf(Val x) {
  const Val a = Abs(x);
  return Select(a < 1, SmallErf(x), CopySign(1 - PositiveErfc(a), x));
}

Val Erfc(Val x) {
  const Val tail = PositiveErfc(Abs(x));
  return Select(Abs(x) < 0.5, 1 - SmallErf(x), Select(x < 0, 2 - tail, tail));
}

}  // namespace tfn::vulkan
