#include "core/compile/complex/formulas.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "core/tensor/elements.h"

namespace tfn::complex {
namespace {

using prim::And;
using prim::Like;
using prim::Select;
using prim::Unary;
using Z = const Parts&;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The bounds at which formulas change.
struct Limits {
  double large;     // Squares of numbers from 1 / large to large are normal.
  double scale;     // An even power of 2 that brings any other into that range.
  double half_max;  // A sum of two smaller numbers is finite.
  double exp;       // exp of less is finite.
  double tanh;      // tanh of more rounds to 1.
};

Limits LimitsOf(Term x) {
  return x.dtype() == DType::kFloat64
             ? Limits{0x1p400, 0x1p700, 0x1p1023, 709, 22}
             : Limits{0x1p50, 0x1p90, 0x1p127, 88, 10};
}

Term Abs(Term x) { return Unary(TFN_OP_ABS, x); }
Term Sqrt(Term x) { return Unary(TFN_OP_SQRT, x); }
Term Sin(Term x) { return Unary(TFN_OP_SIN, x); }
Term Cos(Term x) { return Unary(TFN_OP_COS, x); }
Term Log1p(Term x) { return Unary(TFN_OP_LOG1P, x); }
Term Asinh(Term x) { return Unary(TFN_OP_ASINH, x); }
Term Atan2(Term y, Term x) { return prim::Binary(TFN_OP_ATAN2, y, x); }
Term Or(Term a, Term b) { return prim::Binary(TFN_OP_OR, a, b); }
Term Is(Term x, double value) { return prim::Equal(x, Like(x, value)); }
Term Below(Term x, double bound) { return prim::Less(x, Like(x, bound)); }
Term Above(Term x, double bound) { return prim::Less(Like(x, bound), x); }
Term Choose(Term condition, Term like, double yes, double no) {
  return Select(condition, Like(like, yes), Like(like, no));
}

// `x`, negated where `sign` is negative or -0.
Term TimesSignOf(Term x, Term sign) {
  return Select(Below(sign + 1 / sign, 0), -x, x);
}

// `x * factor`, where a zero `x` stays one whatever the factor is.
Term KeepingZero(Term x, Term factor) {
  return x * Select(And(Is(x, 0), prim::Not(Below(Abs(factor), kInfinity))),
                    Choose(Below(factor, 0), x, -1, 1), factor);
}

Parts Select(Term condition, Z yes, Z no) {
  return {Select(condition, yes.real, no.real),
          Select(condition, yes.imag, no.imag)};
}
Parts Number(Z like, double real) {
  return {Like(like.real, real), Like(like.real, 0)};
}
Parts Swapped(Z z) { return {z.imag, z.real}; }
Parts Negated(Z z) { return {-z.real, -z.imag}; }
Term IsZero(Z z) { return And(Is(z.real, 0), Is(z.imag, 0)); }
Term IsInfinite(Z z) {
  return Or(Is(Abs(z.real), kInfinity), Is(Abs(z.imag), kInfinity));
}
Term LargerPart(Z z) { return prim::Max(Abs(z.real), Abs(z.imag)); }
Term IsLarge(Z z) {
  return Or(Above(LargerPart(z), LimitsOf(z.real).large), IsInfinite(z));
}

// A number times a power of 2, so that its squares neither overflow nor
// underflow.
struct Scaled {
  explicit Scaled(Z z)
      : dtype(z.real.dtype()),
        limits(LimitsOf(z.real)),
        is_large(Above(LargerPart(z), limits.large)),
        is_small(Below(LargerPart(z), 1 / limits.large)),
        x(z.real * Factor(1)),
        y(z.imag * Factor(1)),
        squares(Select(IsInfinite(z), Like(x, kInfinity), x * x + y * y)) {}

  // The factor to this power, and its logarithm.
  Term Factor(double power) const {
    return Among(std::pow(limits.scale, -power), std::pow(limits.scale, power),
                 1);
  }
  Term LogFactor() const {
    return Among(-std::log(limits.scale), std::log(limits.scale), 0);
  }
  Term Among(double large, double small, double other) const {
    ProgramBuilder& b = is_large.builder();
    return Select(
        is_large, b.Scalar(dtype, large),
        Select(is_small, b.Scalar(dtype, small), b.Scalar(dtype, other)));
  }

  DType dtype;
  Limits limits;
  Term is_large;
  Term is_small;
  Term x;
  Term y;
  Term squares;
};

Parts Modulus(Z z) {
  const Scaled s(z);
  return {Sqrt(s.squares) * s.Factor(-1), Like(z.real, 0)};
}

Parts Sign(Z z) {
  const Scaled s(z);
  const Term length = Sqrt(s.squares);
  return Select(IsZero(z), Number(z, 0), {s.x / length, s.y / length});
}

// Smith's method, which divides by the larger part of `w` first.
Parts Divide(Z z, Z w) {
  const double half_max = LimitsOf(z.real).half_max;
  const Term half = Choose(
      prim::Not(Below(prim::Max(LargerPart(z), LargerPart(w)), half_max)),
      z.real, 0.5, 1);
  // z / w = (z / i) / (w / i).
  const Term turns = prim::Less(Abs(w.real), Abs(w.imag));
  const auto turned = [&](Z v) -> Parts {
    const Parts chosen = Select(turns, {v.imag, -v.real}, v);
    return {chosen.real * half, chosen.imag * half};
  };
  const auto [a, b] = turned(z);
  const auto [c, d] = turned(w);
  // This gives two zeros and two infinities a ratio too.
  const Term ratio =
      Select(prim::Equal(Abs(c), Abs(d)),
             Unary(TFN_OP_SIGN, c) * Unary(TFN_OP_SIGN, d), d / c);
  const Term divisor = c + d * ratio;
  return {(a + b * ratio) / divisor, (b - a * ratio) / divisor};
}

Parts Exp(Z z) {
  const Term x = z.real;
  const Term y =
      Select(And(Is(x, -kInfinity), prim::Not(Below(Abs(z.imag), kInfinity))),
             Like(x, 0), z.imag);
  // exp(x) may overflow where its product with a sine does not.
  const Term halves = Above(x, LimitsOf(x).exp);
  const Term first = prim::Exp(Select(halves, x * 0.5, x));
  const Term second = Select(halves, first, Like(x, 1));
  return {Cos(y) * first * second,
          Select(Is(y, 0), y, Sin(y) * first * second)};
}

Parts Expm1(Z z) {
  const Parts exp = Exp(z);
  const Term sine = Sin(z.imag * 0.5);
  const Term near = Unary(TFN_OP_EXPM1, z.real) * Cos(z.imag) - sine * sine * 2;
  return {Select(Below(Abs(z.real), 1), near, exp.real - 1), exp.imag};
}

Term LogModulus(Z z) {
  const Scaled s(z);
  const Term high = LargerPart(z);
  const Term low = prim::Min(Abs(z.real), Abs(z.imag));
  return Select(And(Above(high, 0.6), Below(high, 2)),
                Log1p((high - 1) * (high + 1) + low * low) * 0.5,
                prim::Log(s.squares) * 0.5 - s.LogFactor());
}

Parts Log(Z z) { return {LogModulus(z), Atan2(z.imag, z.real)}; }

Parts Log1p(Z z) {
  const auto [x, y] = z;
  const Parts log = Log({x + 1, y});
  return {Select(Below(LargerPart(z), 0.5), Log1p(x * (x + 2) + y * y) * 0.5,
                 log.real),
          log.imag};
}

Parts Sqrt(Z z) {
  const auto [x, y] = z;
  const Scaled s(z);
  const Term larger = Sqrt((Abs(s.x) + Sqrt(s.squares)) * 0.5) * s.Factor(-0.5);
  const Term smaller = Select(IsZero(z), larger, Abs(y) / (larger * 2));
  const Parts root = Select(Below(x, 0), {smaller, larger}, {larger, smaller});
  return Select(Is(Abs(y), kInfinity), {Abs(y), y},
                {root.real, TimesSignOf(root.imag, y)});
}

Parts Rsqrt(Z z) { return Divide(Number(z, 1), Sqrt(z)); }

// sinh(x) * of_sinh and cosh(x) * of_cosh, which may be finite though the
// functions are not.
Parts HyperbolicProducts(Term x, Term of_sinh, Term of_cosh) {
  const Term halves = Above(Abs(x), LimitsOf(x).exp);
  const Term root = prim::Exp(Abs(x) * 0.5);
  const Term rest = Select(halves, root, Like(x, 1));
  const Term sinh =
      Select(halves, root * Unary(TFN_OP_SIGN, x) * 0.5, Unary(TFN_OP_SINH, x));
  const Term cosh = Select(halves, root * 0.5, Unary(TFN_OP_COSH, x));
  const Term odd = Select(Is(x, 0), KeepingZero(x, of_sinh),
                          KeepingZero(KeepingZero(of_sinh, sinh), rest));
  return {odd, KeepingZero(KeepingZero(of_cosh, cosh), rest)};
}

Parts Sinh(Z z) { return HyperbolicProducts(z.real, Cos(z.imag), Sin(z.imag)); }
Parts Cosh(Z z) {
  return Swapped(HyperbolicProducts(z.real, Sin(z.imag), Cos(z.imag)));
}
Parts Sin(Z z) { return Swapped(Sinh(Swapped(z))); }
Parts Cos(Z z) { return Cosh({-z.imag, z.real}); }

// This and the inverse functions follow Kahan, "Branch cuts for complex
// elementary functions".
Parts Tanh(Z z) {
  const auto [x, y] = z;
  const Term t = Unary(TFN_OP_TAN, y);
  const Term secant2 = t * t + 1;
  const Term sinh = Unary(TFN_OP_SINH, x);
  const Term divisor = secant2 * sinh * sinh + 1;
  return Select(Above(Abs(x), LimitsOf(x).tanh),
                {Unary(TFN_OP_SIGN, x),
                 KeepingZero(prim::Exp(Abs(x) * -2), t * 4 / secant2)},
                {secant2 * Unary(TFN_OP_COSH, x) * sinh / divisor,
                 Select(Is(y, 0), y, t / divisor)});
}
Parts Tan(Z z) { return Swapped(Tanh(Swapped(z))); }

// log |2z|, which is what the inverse sines and cosines tend to.
Term LogTwice(Z z) { return LogModulus(z) + std::numbers::ln2; }

Parts Asin(Z z) {
  const auto [x, y] = z;
  const Parts a = Sqrt(Parts{1 - x, -y});
  const Parts b = Sqrt(Parts{x + 1, y});
  return Select(IsLarge(z), {Atan2(x, Abs(y)), TimesSignOf(LogTwice(z), y)},
                {Atan2(x, a.real * b.real - a.imag * b.imag),
                 Asinh(a.real * b.imag - a.imag * b.real)});
}
Parts Asinh(Z z) { return Swapped(Asin(Swapped(z))); }

Parts Acos(Z z) {
  const auto [x, y] = z;
  const Parts a = Sqrt(Parts{1 - x, -y});
  const Parts b = Sqrt(Parts{x + 1, y});
  return Select(
      IsLarge(z), {Atan2(Abs(y), x), -TimesSignOf(LogTwice(z), y)},
      {Atan2(a.real, b.real) * 2, Asinh(b.real * a.imag - b.imag * a.real)});
}

Parts Acosh(Z z) {
  const Parts acos = Acos(z);
  return {Abs(acos.imag), TimesSignOf(acos.real, z.imag)};
}

Parts Atanh(Z z) {
  const Term x = Abs(z.real);
  const Term y = z.imag;
  const Term gap = 1 - x;
  // Beside the poles, the square of y underflows.
  const Term real =
      Select(And(Is(x, 1), Below(Abs(y), 1)),
             prim::Log(y * y + 4) * 0.25 - prim::Log(Abs(y)) * 0.5,
             Log1p(x * 4 / (gap * gap + y * y)) * 0.25);
  const Parts result =
      Select(IsLarge(z),
             {Divide(Number(z, 1), {x, Abs(y)}).real,
              TimesSignOf(Like(y, std::numbers::pi / 2), y)},
             {real, Atan2(y * 2, gap * (x + 1) - y * y) * 0.5});
  return {TimesSignOf(result.real, z.real), result.imag};
}
Parts Atan(Z z) { return Swapped(Atanh(Swapped(z))); }

Parts Sigmoid(Z z) {
  const Term is_negative = Below(z.real, 0);
  const Parts small = Exp(Select(is_negative, z, Negated(z)));
  return Divide(Select(is_negative, small, Number(z, 1)),
                {small.real + 1, small.imag});
}

// By repeated squaring, which is faster and more exact than a logarithm.
Parts WholePower(Z z, int n) {
  if (n < 0) return Divide(Number(z, 1), WholePower(z, -n));
  if (n < 2) return n == 0 ? Number(z, 1) : z;
  const Parts half = WholePower(z, n / 2);
  const Parts even = Multiply(half, half);
  return n % 2 == 0 ? even : Multiply(even, z);
}

Parts Power(Z z, Z w) {
  constexpr double kMostFactors = 16;
  if (w.real.num_elements() == 1 && w.real.constant() && w.imag.constant()) {
    const double n = DoubleAt(w.real.constant(), 0);
    if (DoubleAt(w.imag.constant(), 0) == 0 && n == std::trunc(n) &&
        std::abs(n) <= kMostFactors) {
      return WholePower(z, static_cast<int>(n));
    }
  }
  const auto [length, angle] = Log(z);
  const Parts power = Exp({KeepingZero(w.real, length) - w.imag * angle,
                           KeepingZero(w.imag, length) + w.real * angle});
  return Select(IsZero(w), Number(z, 1), power);
}

struct Function {
  tfn_op op;
  Parts (*formula)(Z);
};

constexpr Function kFunctions[] = {
    {TFN_OP_NEG, Negated},     {TFN_OP_ABS, Modulus}, {TFN_OP_SIGN, Sign},
    {TFN_OP_EXP, Exp},         {TFN_OP_EXPM1, Expm1}, {TFN_OP_LOG, Log},
    {TFN_OP_LOG1P, Log1p},     {TFN_OP_SQRT, Sqrt},   {TFN_OP_RSQRT, Rsqrt},
    {TFN_OP_SIN, Sin},         {TFN_OP_COS, Cos},     {TFN_OP_TAN, Tan},
    {TFN_OP_ASIN, Asin},       {TFN_OP_ACOS, Acos},   {TFN_OP_ATAN, Atan},
    {TFN_OP_SINH, Sinh},       {TFN_OP_COSH, Cosh},   {TFN_OP_TANH, Tanh},
    {TFN_OP_ASINH, Asinh},     {TFN_OP_ACOSH, Acosh}, {TFN_OP_ATANH, Atanh},
    {TFN_OP_SIGMOID, Sigmoid},
};

}  // namespace

Parts Multiply(Z z, Z w) {
  return {z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real};
}

std::optional<Parts> Elementwise(tfn_op op, absl::Span<const Parts> operands) {
  Z z = operands.front();
  Z w = operands.back();
  switch (op) {
    case TFN_OP_ADD:
    case TFN_OP_SUB:
      return Parts{prim::Binary(op, z.real, w.real),
                   prim::Binary(op, z.imag, w.imag)};
    case TFN_OP_MUL:
      return Multiply(z, w);
    case TFN_OP_DIV:
      return Divide(z, w);
    case TFN_OP_POW:
      return Power(z, w);
    default:
      for (const Function& each : kFunctions) {
        if (each.op == op) return each.formula(z);
      }
      return std::nullopt;
  }
}

}  // namespace tfn::complex
