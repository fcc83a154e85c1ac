// Dawson's, Fresnel's and Spence's integrals, and the exponential one.

#include <numbers>
#include <vector>

#include "core/ops/math/special/coefficients.h"
#include "core/ops/math/special/functions.h"
#include "core/ops/math/special/terms.h"

namespace tfn::special {
namespace {

using std::numbers::pi;

// The dilogarithm of 1 - exp(-u), for `u` from -1 to 1.
Term Dilogarithm(Term u) {
  std::vector<double> coefficients;
  double factorial = 1;
  for (int k = 1; k <= (IsDouble(u) ? 10 : 5); ++k) {
    factorial *= 2 * k * (2 * k + 1);
    coefficients.push_back(kBernoulli[k - 1] / factorial);
  }
  return u + u * u * (u * Polynomial(u * u, coefficients) - 0.25);
}

}  // namespace

Term Dawson(Term x) {
  const Term size = Abs(x);
  const Term square = x * x;
  const Term near = kDawsonCentre(square) * x / (square * 2 + 1);
  const Term far = Select(IsBelow(size, kDawsonTail.high), kDawsonTail(size),
                          kDawsonFarTail(1 / square));
  return Select(IsBelow(size, kDawsonTail.low), near, far / x);
}

Term Expint(Term x) {
  std::vector<double> coefficients = {std::numbers::egamma, 1};
  for (int k = 2; k < (IsDouble(x) ? 42 : 28); ++k)
    coefficients.push_back(coefficients.back() * (k - 1) / (k * k));
  const Term near = Polynomial(x, coefficients) + Log(x);

  const Term u = 1 / x;
  const Term root = Exp(x * 0.5);  // Its square overflows too early.
  const Term scaled =
      Select(IsAbove(u, kExpintTail.low), kExpintTail(u), kExpintFarTail(u));
  const Term far = Select(Is(x, kInfinity), x, scaled * (root / x) * root);
  return Select(IsBelow(x, 1 / kExpintTail.high), near, far);
}

Term Fresnel(bool is_sine, Term x) {
  std::vector<double> coefficients;
  double weight = is_sine ? pi / 2 : 1;
  for (int n = is_sine ? 1 : 0; n < (IsDouble(x) ? 22 : 14); n += 2) {
    coefficients.push_back(weight / (2 * n + 1));
    weight *= -pi * pi / 4 / ((n + 1) * (n + 2));
  }
  const Term square = x * x;
  const Term near =
      Polynomial(square * square, coefficients) * (is_sine ? square * x : x);

  // The angle is pi x^2 / 2. With x = 2 m + r, whole turns drop out exactly,
  // since `m` and `r` together have only the digits of `x`.
  const Term size = Abs(x);
  const Term m = Floor(size * 0.5);
  const Term r = size - m * 2;
  const Term angle = (m * r - Floor(m * r) + r * r * 0.25) * (2 * pi);
  const Term u = 1 / size;
  const Term wave =
      TurnedPart(is_sine, kFresnelReal(u), kFresnelImag(u), angle);
  const Term far = Select(Is(size, kInfinity), 0.5, wave * u + 0.5);
  return Select(IsBelow(size, 1), near, Select(IsBelow(x, 0), -far, far));
}

// Far from 1, it is reflected about 1 / 2, and a large `x` is inverted first.
Term Spence(Term x) {
  const Term log = Log(x);
  const Term is_near = IsBelow(Abs(log), 1);
  const Term is_large = IsAbove(x, 1);
  const Term rest = Log1p(-Select(is_large, 1 / x, x));
  const Term series = Dilogarithm(-Select(is_near, log, rest));
  const Term reflected =
      Select(Is(rest, 0), 0.0, Abs(log) * rest) - series + pi * pi / 6;
  return Select(is_near, series,
                Select(is_large, -reflected - log * log * 0.5, reflected));
}

}  // namespace tfn::special
