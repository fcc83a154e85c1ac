#include <array>
#include <cmath>
#include <numbers>
#include <span>
#include <vector>

#include "backends/vulkan/spirv/functions.h"
#include "backends/vulkan/spirv/ieee.h"
#include "backends/vulkan/spirv/polynomial.h"
#include "spirv/unified1/GLSL.std.450.h"

namespace tfn::vulkan {
namespace {

constexpr double kHalfPi = std::numbers::pi / 2;

// pi / 2 in pieces that are short enough for exact products with the count of
// quarter turns.
constexpr auto kHalfPi32 = std::to_array(
    {0x1.922p+0, -0x1.2aep-18, -0x1.deap-31, 0x1.184p-44, 0x1.a62633p-58});
constexpr auto kHalfPi64 =
    std::to_array({0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                   0x1.b839a252049c1p-104});

// 2 / pi, with two words before the point.
constexpr auto kTwoOverPi = std::to_array<uint32_t>(
    {0,          0,          0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0,
     0xdb629599, 0x3c439041, 0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0,
     0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484,
     0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
     0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7,
     0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea,
     0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab});

// |x| = turns * pi / 2 + rest, modulo a whole turn.
struct Angle {
  Val turns, rest;
};

// Payne and Hanek's method: only a window of the bits of 2 / pi matters.
Angle ReduceLarge(Val a) {
  Shader& s = *a.shader;
  const Format f(a);
  const int words = f.wide ? 6 : 3;
  const Array table = s.Table(std::span(kTwoOverPi).first(f.wide ? 40 : 9));
  const Val start =
      To(Bits(a) >> f.fraction, Type::kU32) - (f.bias + f.fraction - 62);
  const Val shift = start & 31;
  Vals window;  // The least significant word first.
  for (int i = words - 1; i >= 0; --i) {
    const Val at = (start >> 5) + i;
    window.push_back((table.LoadLane(at) << shift) |
                     (table.LoadLane(at + 1) >> 1 >> (31 - shift)));
  }

  const Val significand = (Bits(a) & (f.unit() - 1)) | f.unit();
  Vals product(words, s.U32(0));
  for (int j = 0; j < (f.wide ? 2 : 1); ++j) {
    const Val factor = To(significand >> (32 * j), Type::kU32);
    Val carry = s.U32(0);
    for (int i = 0; i + j < words; ++i) {
      const Val low = factor * window[i] + carry;
      const Val sum = low + product[i + j];
      carry = MulHigh(factor, window[i]) + To(low < carry, Type::kU32) +
              To(sum < low, Type::kU32);
      product[i + j] = sum;
    }
  }

  // The top two bits count quarter turns, and the others are the fraction.
  const Val turns = (product.back() + (1 << 29)) >> 30;
  product.back() = product.back() - (turns << 30);
  const Val flip = Bits(As(product.back(), Type::kI32) >> 31);
  Val fraction = Like(a, 0);
  for (const Val word : product) {
    fraction = fraction * 0x1p-32 + To(word ^ flip, a.type);
  }
  const Val rest = fraction * (kHalfPi * 0x1p-30);
  return {turns, Select(Ne(flip, 0), -rest, rest)};
}

Angle Reduce(Val x) {
  const bool wide = Format(x).wide;
  const Val a = Abs(x);
  const Val k = Glsl(GLSLstd450RoundEven, a * (1 / kHalfPi));
  Val near = a;
  for (const double piece : wide ? std::span<const double>(kHalfPi64)
                                 : std::span<const double>(kHalfPi32)) {
    near = near - k * piece;
  }
  const Var turns(To(k, Type::kU32));
  const Var rest(Select(IsFinite(x), near, kNaN));
  x.shader->If(IsFinite(x) & (a >= (wide ? 0x1p20 : 0x1p12)), [&] {
    const Angle far = ReduceLarge(a);
    turns.set(far.turns);
    rest.set(far.rest);
  });
  return {turns.get(), rest.get()};
}

// The sum over n of (-z)^n / (2 n + first)!.
long double Series(long double z, int first) {
  long double term = 1 / std::tgamma(first + 1.0L);
  long double sum = 0;
  for (int n = first; n < 30; n += 2) {
    sum += term;
    term *= -z / ((n + 1) * (n + 2));
  }
  return sum;
}

// These two are for |r| up to pi / 4.
Val SmallSin(Val r) {
  static const Polynomial kTail([](long double z) { return -Series(z, 3); }, 0,
                                0.62L, {4, 7});
  const Val z = r * r;
  return MulAdd(r * z, kTail(z), r);
}

Val SmallCos(Val r) {
  static const Polynomial kTail([](long double z) { return -Series(z, 2); }, 0,
                                0.62L, {4, 7});
  const Val z = r * r;
  return MulAdd(z, kTail(z), 1);
}

Val NegatedIf(Val condition, Val x) { return Select(condition, -x, x); }

Val SineOf(Val turns, Val rest) {
  return NegatedIf(Ne(turns & 2, 0),
                   Select(Ne(turns & 1, 0), SmallCos(rest), SmallSin(rest)));
}

}  // namespace

Val Sin(Val x) {
  const Angle angle = Reduce(x);
  return NegatedIf(SignBit(x), SineOf(angle.turns, angle.rest));
}

Val Cos(Val x) {
  const Angle angle = Reduce(x);
  return SineOf(angle.turns + 1, angle.rest);
}

Val Tan(Val x) {
  const Angle angle = Reduce(x);
  const Val odd = Ne(angle.turns & 1, 0);
  const Val sine = SmallSin(angle.rest);
  const Val cosine = SmallCos(angle.rest);
  return NegatedIf(SignBit(x) ^ odd, Divide(Select(odd, cosine, sine),
                                            Select(odd, sine, cosine)));
}

Val Atan2(Val y, Val x) {
  static const Polynomial kRatio(
      [](long double z) { return std::atan(std::sqrt(z)) / std::sqrt(z); }, 0,
      1, {10, 22});
  const Val steep = Abs(y) > Abs(x);
  const Val low = Select(steep, Abs(x), Abs(y));
  const Val high = Select(steep, Abs(y), Abs(x));
  const Val t =
      Select(Eq(high, 0), 0, Select(Eq(low, high), 1, Divide(low, high)));
  Val angle = t * kRatio(t * t);
  angle = Select(steep, kHalfPi - angle, angle);
  angle = Select(SignBit(x), std::numbers::pi - angle, angle);
  return Select(IsNaN(x) | IsNaN(y), kNaN, CopySign(angle, y));
}

Val Atan(Val x) { return Atan2(x, Like(x, 1)); }
Val Asin(Val x) { return Atan2(x, Sqrt((1 - x) * (1 + x))); }
Val Acos(Val x) { return Atan2(Sqrt((1 - x) * (1 + x)), x); }

}  // namespace tfn::vulkan
