// Division and the square root take the hardware's estimate, and correct it by
// its exact remainder. That is small, so integers that wrap can compute it, and
// nothing depends on a fused multiply-add, which Vulkan does not promise.

#include "backends/vulkan/spirv/ieee.h"

#include <cmath>

#include "spirv/unified1/GLSL.std.450.h"

namespace tfn::vulkan {
namespace {

Val Signed(Val x) { return As(x, SignedLike(x.type)); }
Val Magnitude(Val x) { return Bits(x) & ~Format(x).sign(); }

// A finite float's magnitude is significand * 2^(exponent - bias - fraction),
// if it is normal.
struct Parts {
  explicit Parts(Val x) {
    const Format f(x);
    exponent = Signed(Magnitude(x) >> f.fraction);
    significand = Signed((Bits(x) & (f.unit() - 1)) | f.unit());
    normal = (exponent > 0) & (exponent <= 2 * f.bias);
  }

  Val exponent, significand, normal;
};

Val Nearest(Val x) {
  return To(Glsl(GLSLstd450RoundEven, x), SignedLike(x.type));
}

Val Reciprocal(Val y) {
  Val r = 1 / y;
  for (int step = 0; y.type == Type::kF64 && step < 2; ++step) {
    r = MulAdd(r, MulAdd(-y, r, 1), r);
  }
  return r;
}

Val ReciprocalRoot(Val x) {
  Val r = Glsl(GLSLstd450InverseSqrt, x);
  for (int step = 0; x.type == Type::kF64 && step < 2; ++step) {
    r = MulAdd(r * 0.5, MulAdd(-(x * r), r, 1), r);
  }
  return r;
}

}  // namespace

Val Abs(Val x) { return As(Magnitude(x), x.type); }

Val CopySign(Val magnitude, Val sign) {
  return As(Magnitude(magnitude) | (Bits(sign) & Format(sign).sign()),
            sign.type);
}

Val SignBit(Val x) { return Signed(x) < 0; }
Val IsNaN(Val x) { return Magnitude(x) > Format(x).infinity(); }
Val IsFinite(Val x) { return Magnitude(x) < Format(x).infinity(); }

Val PowerOfTwo(Val exponent, Type type) {
  const Format f({.type = type});
  return As(To(exponent + f.bias, SignedLike(type)) << f.fraction, type);
}

Val Rounded(uint32_t instruction, Val x) {
  return CopySign(Glsl(instruction, x), x);
}

Val FastDivide(Arg x, Val y) {
  if (y.type == Type::kF32) return x / y;
  const Val r = Reciprocal(y);
  const Val q = x * r;
  const Val refined = MulAdd(MulAdd(-q, y, x), r, q);
  return Select(IsFinite(refined), refined, x / y);
}

Val Divide(Val x, Val y) {
  const Format f(x);
  const Parts a(x), b(y);
  const Val borrow = To(a.significand < b.significand, a.exponent.type);
  const Val top = a.significand << borrow;
  const Val exponent = a.exponent - b.exponent - borrow + f.bias;

  const Val inverse = Reciprocal(To(b.significand, x.type));
  Val q = Nearest(To(top, x.type) * inverse * f.unit());
  const auto rest = [&] { return (top << f.fraction) - q * b.significand; };
  q = q + Nearest(To(rest(), x.type) * inverse);
  const Val twice = rest() << 1;
  q = q + To(twice > b.significand, q.type) -
      To(twice < -b.significand, q.type);
  const Val bits = Select(exponent > 2 * f.bias, f.infinity(),
                          ((exponent - 1) << f.fraction) + q);
  const Val sign = (Bits(x) ^ Bits(y)) & f.sign();
  const Val exact = As(bits | sign, x.type);

  // The hardware's reciprocal of a huge divisor is zero, so it gets none with
  // an infinity to divide.
  const Val tame = Select(b.normal & !IsFinite(x), CopySign(Like(y, 1), y), y);
  // A driver that can tell that one operand is zero may ignore the other.
  const Val of_zero = Eq(Magnitude(x), 0);
  const Val by_zero = Eq(Magnitude(y), 0);
  const Val extreme =
      Select(IsNaN(x) | IsNaN(y) | (of_zero & by_zero), kNaN,
             As(Select(by_zero, sign | f.infinity(), sign), x.type));
  return Select(a.normal & b.normal & (exponent > 0), exact,
                Select(of_zero | by_zero, extreme, x / tame));
}

Val Sqrt(Val x) {
  const Format f(x);
  const int lift = (f.fraction + 2) / 2;
  const Val tiny = !Parts(x).normal;
  const Parts a(Select(tiny, x * std::ldexp(1.0, 2 * lift), x));
  const Val exponent = a.exponent - f.bias;
  const Val square = a.significand << (exponent & 1);

  const Val scaled = To(square, x.type) * f.unit();
  const Val inverse = ReciprocalRoot(scaled);
  Val q = Nearest(scaled * inverse);
  const auto rest = [&] { return (square << f.fraction) - q * q; };
  q = q + Nearest(To(rest(), x.type) * inverse * 0.5);
  const Val last = rest();
  q = q + To(last > q, q.type) - To(last <= -q, q.type);
  const Val half = (exponent >> 1) + f.bias - Select(tiny, Like(q, lift), 0);
  const Val root = As(((half - 1) << f.fraction) + q, x.type);
  return Select(x < 0, kNaN, Select(a.normal, root, x));
}

Val Remainder(Val x, Val y) {
  const Format f(x);
  const auto significand = [&](Val value, const Parts& parts) {
    return Select(parts.normal, Bits(parts.significand), Magnitude(value));
  };
  const Parts a(x), b(y);
  const Val invalid = !IsFinite(x) | IsNaN(y) | Eq(Magnitude(y), 0);
  const Val unchanged = Magnitude(x) < Magnitude(y);
  const Val scale = Clamp(b.exponent, 1, 2 * f.bias);

  // Long division, with as many bits in a step as a word has to spare.
  const Val divisor = Max(significand(y, b), 1);
  const Var rest(significand(x, a) % divisor);
  const Var left(Select(invalid | unchanged, 0, Max(a.exponent, 1) - scale));
  x.shader->While([&] { return left.get() > 0; },
                  [&] {
                    const Val step = Min(left.get(), f.wide ? 11 : 8);
                    rest.set((rest.get() << step) % divisor);
                    left.set(left.get() - step);
                  });
  const Val value = To(rest.get(), x.type) * std::ldexp(1.0, -f.fraction) *
                    As(scale << f.fraction, x.type);
  return Select(invalid, kNaN, Select(unchanged, x, CopySign(value, x)));
}

Val FromHalf(Val bits) {
  const Val size = bits & 0x7fff;
  const Val normal =
      (size << 13) + Select(size >= 0x7c00, Like(bits, 224 << 23), 112 << 23);
  const Val small = Bits(To(size, Type::kF32) * 0x1p-24);
  return As(Select(size < 0x400, small, normal) | ((bits & 0x8000) << 16),
            Type::kF32);
}

Val ToHalf(Val x) {
  const Val size = Magnitude(x);
  const Val normal = (size - (112 << 23) + 0xfff + ((size >> 13) & 1)) >> 13;
  const Val small = Bits(Nearest(Min(Abs(x), 1) * 0x1p24));
  const Val finite = Select(size < (113 << 23), small, Min(normal, 0x7c00));
  return Select(IsNaN(x), 0x7e00, finite) | ((Bits(x) >> 16) & 0x8000);
}

Val FromBFloat(Val bits) { return As(bits << 16, Type::kF32); }

Val ToBFloat(Val x) {
  const Val upper = Bits(x) >> 16;
  return Select(IsNaN(x), upper | 0x40, (Bits(x) + 0x7fff + (upper & 1)) >> 16);
}

}  // namespace tfn::vulkan
