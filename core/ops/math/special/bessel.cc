// The Bessel functions, and the modified ones.

#include <numbers>
#include <vector>

#include "core/ops/math/special/coefficients.h"
#include "core/ops/math/special/functions.h"
#include "core/ops/math/special/terms.h"

namespace tfn::special {
namespace {

// The power series of J if `sign` is -1 and of I if it is 1, for `x` up to 2.
// With `has_log`, it is what Y or K has in place of that, apart from its pole.
Term Series(int order, double sign, bool has_log, Term x) {
  std::vector<double> plain;
  std::vector<double> weighted;
  double term = order == 0 ? 1 : 0.5;
  double digamma = -std::numbers::egamma;  // Of k.
  for (int k = 1; k <= (IsDouble(x) ? 13 : 8); ++k) {
    plain.push_back(term);
    weighted.push_back(term * (digamma + 0.5 * order / k));
    term *= sign / (k * (k + order));
    digamma += 1.0 / k;
  }
  const Term t = x * x * 0.25;
  Term sum = Polynomial(t, plain);
  if (has_log) sum = Log(x * 0.5) * sum - Polynomial(t, weighted);
  return order == 0 ? sum : sum * x;
}

// J or Y from 2 on, as a part of Hankel's function.
Term Wave(int order, bool is_y, Term x) {
  const Term real = (order == 0 ? kHankel0Real : kHankel1Real)(1 / x);
  const Term imag = (order == 0 ? kHankel0Imag : kHankel1Imag)(1 / x);
  return Select(Is(x, kInfinity), 0.0,
                TurnedPart(is_y, real, imag, x) / Sqrt(x));
}

}  // namespace

// Near 0 it is the power series, whose terms are all positive.
Term BesselI(int order, bool is_scaled, Term x) {
  std::vector<double> coefficients = {order == 0 ? 1 : 0.5};
  for (int k = 1; k < (IsDouble(x) ? 22 : 15); ++k)
    coefficients.push_back(coefficients.back() / (k * (k + order)));
  const Term size = Abs(x);
  Term near = Polynomial(size * size * 0.25, coefficients);
  if (order == 1) near = near * x;

  const Fit& fit = order == 0 ? kBesselI0 : kBesselI1;
  Term far = fit(1 / size) / Sqrt(size);
  if (is_scaled) {
    near = near * Exp(-size);
  } else {
    const Term root = Exp(size * 0.5);  // Its square overflows too early.
    far = Select(Is(size, kInfinity), size, far * root * root);
  }
  if (order == 1) far = Select(IsBelow(x, 0), -far, far);
  return Select(IsBelow(size, 1 / fit.high), near, far);
}

Term BesselK(int order, bool is_scaled, Term x) {
  const Term series = Series(order, 1, true, x);
  Term near =
      order == 0 ? -series : Select(Is(x, 0), kInfinity, series + 1 / x);
  const Term root = Sqrt(x);
  Term far = (order == 0 ? kBesselK0 : kBesselK1)(1 / root) / root;
  if (is_scaled) {
    near = near * Exp(x);
  } else {
    far = far * Exp(-x);
  }
  return Select(IsBelow(x, 1), near, far);
}

Term BesselJ(int order, Term x) {
  Term far = Wave(order, false, Abs(x));
  if (order == 1) far = Select(IsBelow(x, 0), -far, far);
  return Select(IsBelow(Abs(x), 2), Series(order, -1, false, x), far);
}

Term BesselY(int order, Term x) {
  constexpr double kScale = 2 / std::numbers::pi;
  Term near = Series(order, -1, true, x) * kScale;
  if (order == 1) near = Select(Is(x, 0), -kInfinity, near - kScale / x);
  return Select(IsBelow(x, 2), near, Wave(order, true, x));
}

}  // namespace tfn::special
