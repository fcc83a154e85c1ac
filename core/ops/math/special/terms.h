// What the special functions are written with. They have no branches: each
// computes all of its formulas, and selects the one that holds.

#ifndef CORE_OPS_MATH_SPECIAL_TERMS_H_
#define CORE_OPS_MATH_SPECIAL_TERMS_H_

#include <limits>

#include "absl/types/span.h"
#include "core/program/program_builder.h"

namespace tfn::special {

using prim::And;
using prim::Exp;
using prim::Like;
using prim::Log;
using prim::Not;
using prim::Select;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// B2, B4, B6 and so on.
inline constexpr double kBernoulli[] = {
    1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,     5.0 / 66,
    -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798, -174611.0 / 330};

inline bool IsDouble(Term x) { return x.dtype() == DType::kFloat64; }
inline Term AsDouble(Term x) { return prim::Cast(x, DType::kFloat64); }

// clang-format off
inline Term Abs(Term x) { return prim::Unary(TFN_OP_ABS, x); }
inline Term Expm1(Term x) { return prim::Unary(TFN_OP_EXPM1, x); }
inline Term Floor(Term x) { return prim::Unary(TFN_OP_FLOOR, x); }
inline Term Log1p(Term x) { return prim::Unary(TFN_OP_LOG1P, x); }
inline Term Sqrt(Term x) { return prim::Unary(TFN_OP_SQRT, x); }
inline Term Or(Term x, Term y) { return prim::Binary(TFN_OP_OR, x, y); }
inline Term Is(Term x, double y) { return prim::Equal(x, Like(x, y)); }
inline Term IsAbove(Term x, double y) { return prim::Less(Like(x, y), x); }
inline Term IsBelow(Term x, double y) { return prim::Less(x, Like(x, y)); }
inline Term IsWhole(Term x) { return prim::Equal(Floor(x), x); }
// clang-format on

inline Term Select(Term condition, double x, Term y) {
  return Select(condition, Like(y, x), y);
}

// The coefficients are those of 1, x, x^2 and so on.
inline Term Polynomial(Term x, absl::Span<const double> coefficients) {
  Term total = Like(x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;)
    total = total * x + coefficients[i];
  return total;
}

// The real or the imaginary part of (a + i b) exp(i angle).
inline Term TurnedPart(bool is_imaginary, Term a, Term b, Term angle) {
  const Term cos = prim::Unary(TFN_OP_COS, angle);
  const Term sin = prim::Unary(TFN_OP_SIN, angle);
  return is_imaginary ? a * sin + b * cos : a * cos - b * sin;
}

// A function from `low` to `high`, as a polynomial for each dtype in a variable
// that runs from -1 to 1 there.
struct Fit {
  Term operator()(Term x) const {
    return Polynomial((x - (low + high) / 2) * (2 / (high - low)),
                      IsDouble(x) ? for_float64 : for_float32);
  }

  double low;
  double high;
  absl::Span<const double> for_float32;
  absl::Span<const double> for_float64;
};

// From here on, the next two have all the digits of the dtype of `x`.
inline int AsymptoticStart(Term x) { return IsDouble(x) ? 10 : 5; }
// lgamma(x) - ((x - 1/2) log(x) - x + log(2 pi) / 2).
Term StirlingRemainder(Term x);
// log(x) - digamma(x).
Term DigammaRemainder(Term x);

// lgamma(1 + t), for `t` from 0 to 1.
Term LogGamma1p(Term t);

}  // namespace tfn::special

#endif  // CORE_OPS_MATH_SPECIAL_TERMS_H_
