// The incomplete gamma and beta functions.
//
// Series and continued fractions need more terms as the parameters grow. So the
// tail that does not hold the peak is integrated instead, in a variable in
// which the density is log-concave. A fixed rule then serves all parameters,
// and gives the derivative too. A lower tail falls slowly if `a` is small, so
// its first kShift terms come from the recurrence in `a`.

#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/ops/math/special/functions.h"
#include "core/ops/math/special/terms.h"

namespace tfn::special {
namespace {

using std::numbers::pi;

constexpr int kShift = 10;

// log(1 + u) - u, given the logarithm, which serves only where they differ.
Term LogRemainder(Term u, Term log) {
  std::vector<double> coefficients(10);
  for (int k = 0; k < std::ssize(coefficients); ++k)
    coefficients[k] = 2.0 / (2 * k + 3);
  const Term r = u / (u + 2);
  const Term square = r * r;
  return Select(IsBelow(square, 0.04),
                r * (square * Polynomial(square, coefficients) - u), log - u);
}

// gamma(a + 1) exp(a + shift) / (a + shift)^a, which is of a modest size.
Term ScaledFactorial(Term a, int shift) {
  const Term inverse = 1 / (a + shift);
  Term product = Like(a, 1);
  for (int k = 1; k < shift; ++k) product = product * ((a + k) * inverse);
  return Sqrt(a + shift) * std::sqrt(2 * pi) *
         Exp(StirlingRemainder(a + shift)) / product;
}

// Gauss and Legendre's rule on [0, 1].
struct Rule {
  explicit Rule(int count) {
    for (int i = 0; i < count; ++i) {
      // Newton's method finds a root of Legendre's polynomial.
      long double x = std::cos(pi * (i + 0.75) / (count + 0.5));
      long double slope = 0;
      for (int step = 0; step < 6; ++step) {
        long double before = 1;
        long double value = x;
        for (int k = 2; k <= count; ++k) {
          before = std::exchange(
              value, ((2 * k - 1) * x * value - (k - 1) * before) / k);
        }
        slope = count * (x * value - before) / (x * x - 1);
        x -= value / slope;
      }
      nodes.push_back(static_cast<double>((x + 1) / 2));
      weights.push_back(static_cast<double>(1 / ((1 - x * x) * slope * slope)));
    }
  }

  std::vector<double> nodes;
  std::vector<double> weights;
};

// The logarithm of a density at a distance `s` into its tail, less that at the
// start; and the rate at which it falls there.
struct TailPoint {
  Term log;
  Term rate;
};

// The integrals of the density, and of `s` times the density, over the tail.
struct TailIntegrals {
  Term mass;
  Term moment;
};

// `rate` and `curvature` are those at the start. The results have the digits of
// `dtype`.
TailIntegrals Integrate(absl::FunctionRef<TailPoint(Term s)> at, Term rate,
                        Term curvature, DType dtype) {
  // Newton's method finds where the density has fallen to exp(-depth). It errs
  // on the far side, since the logarithm is concave.
  const double depth = dtype == DType::kFloat64 ? 38 : 21;
  Term end = prim::Min(prim::Min(depth / rate, Sqrt(2 * depth / curvature)),
                       Like(rate, 4));
  for (int step = 0; step < 2; ++step) {
    const TailPoint point = at(end);
    end = end + (point.log + depth) / point.rate;
  }
  const Rule rule(dtype == DType::kFloat64 ? 26 : 14);
  const auto on_first_axis = [&](const std::vector<double>& values) {
    Dims shape(end.rank() + 1, 1);
    shape[0] = std::ssize(values);
    return end.builder().Constant(Tensor::Of<double>(shape, values));
  };
  const auto sum = [&](Term parts) {
    return prim::Reshape(prim::Reduce(TFN_OP_ADD, parts, {0}), end.shape()) *
           end;
  };
  const Term s = on_first_axis(rule.nodes) * end;
  const Term parts = Exp(at(s).log) * on_first_axis(rule.weights);
  return {sum(parts), sum(parts * s)};
}

// The upper tail of the gamma distribution if `is_upper`, else the lower.
struct GammaTail {
  Term is_upper;
  Term unit;   // x^a exp(-x) / gamma(a + 1).
  Term mass;   // In that unit.
  Term slope;  // The derivative of the lower tail in `a`, in that unit.
};

// The variable of integration is log(x).
GammaTail GammaTailOf(Term a, Term x) {
  const DType dtype = a.dtype();
  a = AsDouble(a);
  x = AsDouble(x);
  const Term one = Like(a, 1);
  const Term shifted = a + kShift;
  const Term gap = a - x + kShift;  // `shifted` may have rounded kShift away.
  const Term u = -gap / shifted;
  // Of x / shifted, which may underflow.
  const Term log = Log(prim::Max(x, one) / shifted) + Log(prim::Min(x, one));
  const Term unit =
      Exp(a * LogRemainder(u, log) - u * kShift) / ScaledFactorial(a, kShift);

  const Term is_upper = prim::Less(prim::Max(a, one), x);
  const Term direction = Select(is_upper, 1, Like(a, -1));
  const Term power = Select(is_upper, a, shifted);
  const Term rate = Select(is_upper, x - a, gap);
  const auto at = [&](Term s) {
    const Term step = s * direction;
    const Term growth = Expm1(step);
    return TailPoint{power * LogRemainder(growth, step) - rate * Abs(growth),
                     x * Abs(growth) + rate};
  };
  const TailIntegrals tail = Integrate(at, rate, x, dtype);

  // log(x) - digamma(a + k), for k from kShift down to 0.
  Term weight =
      Select(IsBelow(Abs(u), 0.5), Log1p(u), log) + DigammaRemainder(shifted);
  Term mass = tail.mass * x + 1;
  Term slope = (weight * tail.mass - tail.moment) * x + weight;
  for (int k = kShift - 1; k > 0; --k) {
    const Term inverse = 1 / (a + k);
    weight = weight + inverse;
    mass = mass * (x * inverse) + 1;
    slope = slope * (x * inverse) + weight;
  }
  const Term upper_slope = -((weight * a + 1) * tail.mass + tail.moment * a);
  return {is_upper, unit, Select(is_upper, tail.mass * a, mass),
          Select(is_upper, upper_slope, slope)};
}

// Igammac for `a` and `x` up to 1, where 1 - Igamma would cancel.
Term SmallIgammac(Term a, Term x) {
  Term series = Like(a, 0);
  for (int k = 18; k >= 1; --k)
    series = (series + (1 / std::tgamma(k + 1)) / (a + k)) * -x;
  const Term log = a * Log(x) - LogGamma1p(a);
  return -Expm1(log) - Exp(log) * a * series;
}

// `value`, but for the given limits where `a` or `x` is infinite, and NaN
// outside the domain.
Term WithinGammaDomain(Term value, Term a, Term x, double for_infinite_a,
                       double for_infinite_x) {
  value = Select(
      Is(x, kInfinity), for_infinite_x,
      Select(Is(a, kInfinity), for_infinite_a, prim::Cast(value, x.dtype())));
  return Select(And(IsAbove(a, 0), prim::LessEqual(Like(x, 0), x)), value,
                Like(x, kNan));
}

// The lower tail of the beta distribution, for an `x` that is not beyond the
// peak. `y` is 1 - x. The variable of integration is log(x / y).
Term BetaTail(Term a, Term b, Term x, Term y, DType dtype) {
  const Term gap = a * y - b * x;
  const Term shifted_a = a + kShift;
  const Term shifted_b = b + kShift;
  const Term total = shifted_a + shifted_b;
  const Term shifted_gap = gap + (y - x) * kShift;
  const Term u = -shifted_gap / shifted_a;
  const Term v = shifted_gap / shifted_b;
  // x^a y^b / (a beta(a, b)).
  const Term unit =
      Exp(a * LogRemainder(u, Log(x * (total / shifted_a))) +
          b * LogRemainder(v, Log(y * (total / shifted_b))) -
          (u + v) * kShift) *
      (ScaledFactorial(a + b, 2 * kShift) / ScaledFactorial(a, kShift) /
       ScaledFactorial(b, kShift) * (b / (a + b)));

  const Term rate = gap + y * kShift;
  const auto at = [&](Term s) {
    const Term growth = Expm1(s);
    const Term fall = growth / (growth + 1);
    const Term up = y * growth;
    const Term down = -x * fall;
    const Term pull = shifted_a * up + rate;
    return TailPoint{-(shifted_a * LogRemainder(up, Log1p(up)) +
                       b * LogRemainder(down, Log1p(down)) + fall * pull),
                     pull / (up + 1)};
  };
  Term mass =
      Integrate(at, rate, (shifted_a + b) * x * y, dtype).mass * shifted_a;
  for (int k = kShift - 1; k >= 0; --k)
    mass = mass * ((a + b + k) * x / (a + (k + 1))) + 1;
  return prim::Min(unit * mass, Like(a, 1));
}

}  // namespace

Term Igamma(Term a, Term x) {
  const GammaTail tail = GammaTailOf(a, x);
  const Term mass = prim::Min(tail.unit * tail.mass, Like(tail.mass, 1));
  const Term lower = Select(tail.is_upper, 1 - mass, mass);
  return Select(Or(Is(x, 0), And(Is(a, kInfinity), Is(x, kInfinity))), 0,
                WithinGammaDomain(lower, a, x, 0, 1));
}

Term Igammac(Term a, Term x) {
  const GammaTail tail = GammaTailOf(a, x);
  const Term mass = tail.unit * tail.mass;
  const Term upper = Select(
      tail.is_upper, mass,
      Select(IsBelow(a, 1), SmallIgammac(AsDouble(a), AsDouble(x)), 1 - mass));
  return WithinGammaDomain(Select(Is(x, 0), 1, upper), a, x, 1, 0);
}

Term IgammaGradA(Term a, Term x) {
  const GammaTail tail = GammaTailOf(a, x);
  return Select(Is(x, 0), 0,
                WithinGammaDomain(tail.unit * tail.slope, a, x, 0, 0));
}

// It is -IgammaGradA over the density, so the unit, which may underflow,
// cancels.
Term GammaQuantileGradA(Term a, Term x) {
  const Term slope = -GammaTailOf(a, x).slope / AsDouble(a) * AsDouble(x);
  return Select(Is(x, 0), 0, WithinGammaDomain(slope, a, x, 0, 0));
}

Term Betainc(Term a, Term b, Term x) {
  const Term p = AsDouble(a);
  const Term q = AsDouble(b);
  const Term below = AsDouble(x);
  const Term above = 1 - below;
  const Term is_upper = prim::Less((p + 1) * above, (q + 1) * below);
  const Term tail = BetaTail(Select(is_upper, q, p), Select(is_upper, p, q),
                             Select(is_upper, above, below),
                             Select(is_upper, below, above), x.dtype());
  Term value = prim::Cast(Select(is_upper, 1 - tail, tail), x.dtype());
  value = Select(Is(x, 0), 0, Select(Is(x, 1), 1, value));
  value = Select(Is(a, 0), 1, Select(Is(b, 0), 0, value));
  const Term is_outside =
      Or(Or(Or(IsBelow(a, 0), IsBelow(b, 0)), And(Is(a, 0), Is(b, 0))),
         Or(IsBelow(x, 0), IsAbove(x, 1)));
  return Select(is_outside, kNan, value);
}

}  // namespace tfn::special
