// The logarithm of the gamma function, its derivatives, and the zeta function
// that gives the higher ones.

#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include "core/ops/math/special/coefficients.h"
#include "core/ops/math/special/functions.h"
#include "core/ops/math/special/terms.h"

namespace tfn::special {
namespace {

using std::numbers::pi;

// The sum of B(2k) / divisor(2k) / x^(2k - 2), from k = 1.
Term BernoulliSeries(Term x, double (*divisor)(double)) {
  std::vector<double> coefficients(IsDouble(x) ? 8 : 4);
  for (int k = 0; k < std::ssize(coefficients); ++k)
    coefficients[k] = kBernoulli[k] / divisor(2.0 * k + 2);
  const Term inverse = 1 / x;
  return Polynomial(inverse * inverse, coefficients);
}

// pi x, less a multiple of pi that is taken off exactly.
Term ReducedAngle(Term x) { return (x - prim::Unary(TFN_OP_ROUND, x)) * pi; }

// t - r, where digamma(1 + r) is 0. `r` is in two parts, so that the difference
// keeps its digits.
Term FromDigammaRoot(Term t) {
  constexpr double kRoot = 0.46163214496836236;
  constexpr double kRest = -1.5522348162858677e-17;
  const double high = IsDouble(t) ? kRoot : double{static_cast<float>(kRoot)};
  return t - high - (kRoot - high + kRest);
}

Term Pow(Term x, Term y) { return prim::Binary(TFN_OP_POW, x, y); }

// The sum of ((q + k) / unit)^-x over all k, for a positive `q`: `count` terms,
// and as many of Euler and Maclaurin's for the rest. Where those diverge, the
// rest is too small to matter.
Term PowerSum(Term x, Term q, Term unit, int count) {
  const Term from = q + count;
  const Term inverse = 1 / from;
  const auto coefficient = [](int k) {
    return kBernoulli[k - 1] / std::tgamma(2 * k + 1);
  };
  Term series = Like(x, coefficient(count));
  for (int k = count - 1; k >= 1; --k) {
    series = series * ((x + (2 * k - 1)) * (x + 2 * k) * (inverse * inverse)) +
             coefficient(k);
  }
  const Term weight = Pow(from / unit, 1 - x) * unit;
  // It is positive, unless the series has diverged.
  const Term correction =
      prim::Max((series * x * inverse + 0.5) * inverse, Like(x, 0));
  const Term rest =
      Select(Is(weight, 0), 0, weight * (1 / (x - 1) + correction));
  // The terms lie along an axis, since a shader with a power for each would be
  // slow to compile.
  Dims shape(rest.rank() + 1, 1);
  shape[0] = count;
  const Term k = prim::Reshape(
      AsDouble(prim::Iota(x.builder(), DType::kInt32, count)), shape);
  const Term first = prim::Reduce(TFN_OP_ADD, Pow((q + k) / unit, -x), {0});
  return prim::Reshape(first, rest.shape()) + rest;
}

Term IsEven(Term x) { return IsWhole(x * 0.5); }

// `sum` has the terms with q + k > 0. This adds the others, for a whole `x`.
Term WithNegativeTerms(Term sum, Term x, Term q, Term unit, int count) {
  const Term sign = Select(IsEven(x), 1, Like(x, -1));
  const Term all = PowerSum(x, -Floor(-q) - q, unit, count);
  const Term beyond = PowerSum(x, 1 - q, unit, count);
  return Select(IsBelow(q, 0), sum + sign * all - sign * beyond, sum);
}

// Likewise, in a branch, since it costs twice the rest and is seldom needed.
Term WithAnyNegativeTerms(Term sum, Term x, Term q, Term unit, int count) {
  Dims axes(q.rank());
  std::iota(axes.begin(), axes.end(), 0);
  const Term is_needed =
      prim::Reshape(prim::Reduce(TFN_OP_OR, IsBelow(q, 0), axes), {});
  std::vector<Program> branches;
  for (const bool adds : {true, false}) {
    ProgramBuilder branch;
    std::vector<Term> in;
    for (const Term each : {sum, x, q, unit})
      in.push_back(branch.Input(each.type()));
    branches.push_back(branch.Finish(
        {adds ? WithNegativeTerms(in[0], in[1], in[2], in[3], count) : in[0]}));
  }
  return sum.builder().EmitWithRegions(TFN_OP_IF, {is_needed, sum, x, q, unit},
                                       std::move(branches), {sum.type()})[0];
}

// zeta(x, q) unit^x, in float64, with the digits of the dtype of `q`.
Term ScaledZeta(Term x, Term q, Term unit) {
  const int count = IsDouble(q) ? 10 : 6;
  q = AsDouble(q);
  const Term is_negative = IsBelow(q, 0);
  Term sum = PowerSum(x, Select(is_negative, q - Floor(q), q), unit, count);
  sum = WithAnyNegativeTerms(sum, x, q, unit, count);
  sum = Select(And(is_negative, Not(IsWhole(x))), kNan, sum);
  const Term is_pole = And(Not(IsAbove(q, 0)), IsWhole(q));
  return Select(is_pole, Select(IsEven(x), kInfinity, Like(x, kNan)), sum);
}

}  // namespace

Term StirlingRemainder(Term x) {
  return BernoulliSeries(x, [](double n) { return n * (n - 1); }) / x;
}

Term DigammaRemainder(Term x) {
  return (BernoulliSeries(x, [](double n) { return n; }) / x + 0.5) / x;
}

Term LogGamma1p(Term t) { return t * (t - 1) * kLogGamma(t); }

// A small `x` is brought to [1, 2) by the recurrence, and a negative one is
// reflected to 1 - x.
Term LogGamma(Term x) {
  const Term size = Abs(x);
  const Term is_negative = IsBelow(x, 0);
  const Term is_small = IsBelow(size, AsymptoticStart(x));
  const Term is_fraction = And(Not(is_negative), IsBelow(size, 1));
  const Term one = Like(x, 1);
  Term product = Select(is_negative, prim::Max(size, one), one);
  for (int k = 1; k < AsymptoticStart(x) - 1; ++k)
    product = product * prim::Max(size - k, one);
  const Term log = Log(Select(And(is_small, Not(is_fraction)), product, size));
  const Term small =
      LogGamma1p(size - Floor(size)) + Select(is_fraction, -log, log);
  const Term half = Select(is_negative, 0.5, Like(x, -0.5));
  const Term large = (size + half) * (log - 1) +
                     (StirlingRemainder(size) + (half + std::log(2 * pi) / 2));
  const Term direct = Select(is_small, small, large);
  const Term sine = Abs(prim::Unary(TFN_OP_SIN, ReducedAngle(size)));
  const Term reflected =
      Select(IsWhole(size), kInfinity, -Log(sine / pi) - direct);
  return Select(is_negative, reflected, direct);
}

// As LogGamma.
Term Digamma(Term x) {
  const Term size = Abs(x);
  const Term is_negative = IsBelow(x, 0);
  const Term t = size - Floor(size);
  Term steps = Like(x, 0);
  for (int k = 1; k < AsymptoticStart(x) - 1; ++k)
    steps = steps + Select(IsBelow(size, k + 1), 0, 1 / (size - k));
  // This is digamma(size), or below 1 digamma(1 + size).
  const Term near = Select(IsBelow(size, AsymptoticStart(x)),
                           FromDigammaRoot(t) * kDigamma(t) + steps,
                           Log(size) - DigammaRemainder(size));
  const Term is_fraction = IsBelow(size, 1);
  const Term reflected = Select(is_fraction, near, near + 1 / size) +
                         pi / prim::Unary(TFN_OP_TAN, ReducedAngle(size));
  return Select(is_negative, Select(IsWhole(size), kNan, reflected),
                Select(is_fraction, near - 1 / size, near));
}

Term Zeta(Term x, Term q) {
  const Term power = AsDouble(x);
  const Term sum = prim::Cast(ScaledZeta(power, q, Like(power, 1)), x.dtype());
  return Select(IsAbove(x, 1), sum, Select(Is(x, 1), kInfinity, Like(x, kNan)));
}

// n! zeta(n + 1, x), with its sign. The factorial is spread over the powers,
// since it may overflow while they underflow.
Term Polygamma(Term n, Term x) {
  const Term power = AsDouble(n) + 1;
  const Term size =
      prim::Cast(ScaledZeta(power, x, Exp(LogGamma(power) / power)), x.dtype());
  const Term result = Select(Is(n, 0), Select(Is(x, 0), kNan, Digamma(x)),
                             Select(IsEven(n), -size, size));
  return Select(Or(IsBelow(n, 0), Not(IsWhole(n))), kNan, result);
}

}  // namespace tfn::special
