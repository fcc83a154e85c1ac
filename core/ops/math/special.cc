// The ops of the special functions. The folder `special` computes their values.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/math/special/functions.h"
#include "core/ops/math/special/terms.h"

namespace tfn {
namespace {

using G = const Cotangent&;
using V = const Value&;
using std::numbers::pi;

constexpr DTypeSet kWideFloats = SetOf(DType::kFloat32, DType::kFloat64);

Value LogGamma(V x) { return Apply("Lgamma", {x}); }
Value Digamma(V x) { return Apply("Digamma", {x}); }
Value AsDouble(V x) { return Cast(x, DType::kFloat64); }
Value Below(V x, double bound) { return Less(x, Like(x, bound)); }

// The coefficients are those of 1, x, x^2 and so on.
Value Polynomial(V x, absl::Span<const double> coefficients) {
  Value total = Like(x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;)
    total = total * x + coefficients[i];
  return total;
}

// y / x, where `y` is I1(x) times `scale`, or J1(x) if `sign` is -1. Near 0 the
// derivatives of the quotient would cancel, so there it is a series.
Value BesselRatio(V x, V y, V scale, double sign = 1) {
  const Value is_small = Below(Abs(x), 0.1);
  const Value series =
      Polynomial(Square(Select(is_small, x, 0)),
                 {1.0 / 2, sign / 16, 1.0 / 384, sign / 18432, 1.0 / 1474560});
  return Select(is_small, series * scale, y / Select(is_small, Like(x, 1), x));
}

Cotangent BesselI1eGradient(G g, V x, V y) {
  return g * (Apply("BesselI0e", {x}) - Sign(x) * y -
              BesselRatio(x, y, Exp(-Abs(x))));
}

// log(x) / (1 - x), which near 1 is a series for the same reason.
Cotangent SpenceGradient(G g, V x, V) {
  const Value is_near = Below(Abs(1 - x), 0.01);
  const Value far = Select(is_near, Like(x, 2), x);
  const Value series = Polynomial(
      Select(is_near, 1 - x, 0),
      {1, 1.0 / 2, 1.0 / 3, 1.0 / 4, 1.0 / 5, 1.0 / 6, 1.0 / 7, 1.0 / 8});
  return g * Select(is_near, -series, Log(far) / (1 - far));
}

Cotangent DigammaGradient(G g, V x, V) {
  const Value wide = Widen(x);
  return g * Cast(Apply("Polygamma", {Like(wide, 1), wide}), x.dtype());
}

struct UnaryFunction {
  std::string_view name;
  ApiDef api;
  Term (*lower)(Term x);
  Cotangent (*gradient)(G g, V x, V y);
};

constexpr std::string_view kX = "x, name=None";

// clang-format off
constexpr auto kUnaryFunctions = std::to_array<UnaryFunction>({
    {"Lgamma", {"tf.math.lgamma", kX, "`log(abs(gamma(x)))`. It is infinite at the poles.", "tf.math.lgamma(4.0) -> 1.7918"},
     special::LogGamma, [](G g, V x, V) { return g * Digamma(x); }},
    {"Digamma", {"tf.math.digamma", kX, "The derivative of `lgamma`.", "tf.math.digamma(1.0) -> -0.5772"},
     special::Digamma, DigammaGradient},
    {"Erfinv", {"tf.math.erfinv", kX, "The inverse of `erf`.", "tf.math.erfinv(0.5) -> 0.4769"},
     special::Erfinv, [](G g, V, V y) { return g * (std::sqrt(pi) / 2) * Exp(y * y); }},
    {"Ndtri", {"tf.math.ndtri", kX, "The quantile of the standard normal distribution.", "tf.math.ndtri(0.975) -> 1.96"},
     special::Ndtri, [](G g, V, V y) { return g * std::sqrt(2 * pi) * Exp(y * y * 0.5); }},
    {"BesselI0", {"tf.math.bessel_i0 tf.math.special.bessel_i0", kX, "The modified Bessel function of order 0.", "tf.math.bessel_i0(1.0) -> 1.2661"},
     [](Term x) { return special::BesselI(0, false, x); },
     [](G g, V x, V) { return g * Apply("BesselI1", {x}); }},
    {"BesselI0e", {"tf.math.bessel_i0e tf.math.special.bessel_i0e", kX, "`bessel_i0(x) * exp(-abs(x))`, with no overflow.", "tf.math.bessel_i0e(1.0) -> 0.4658"},
     [](Term x) { return special::BesselI(0, true, x); },
     [](G g, V x, V y) { return g * (Apply("BesselI1e", {x}) - Sign(x) * y); }},
    {"BesselI1", {"tf.math.bessel_i1 tf.math.special.bessel_i1", kX, "The modified Bessel function of order 1.", "tf.math.bessel_i1(1.0) -> 0.5652"},
     [](Term x) { return special::BesselI(1, false, x); },
     [](G g, V x, V y) { return g * (Apply("BesselI0", {x}) - BesselRatio(x, y, Like(x, 1))); }},
    {"BesselI1e", {"tf.math.bessel_i1e tf.math.special.bessel_i1e", kX, "`bessel_i1(x) * exp(-abs(x))`, with no overflow.", "tf.math.bessel_i1e(1.0) -> 0.2079"},
     [](Term x) { return special::BesselI(1, true, x); }, BesselI1eGradient},
    {"BesselJ0", {"tf.math.special.bessel_j0", kX, "The Bessel function of the first kind and order 0.", "tf.math.special.bessel_j0(1.0) -> 0.7652"},
     [](Term x) { return special::BesselJ(0, x); },
     [](G g, V x, V) { return g * -Apply("BesselJ1", {x}); }},
    {"BesselJ1", {"tf.math.special.bessel_j1", kX, "The Bessel function of the first kind and order 1.", "tf.math.special.bessel_j1(1.0) -> 0.4401"},
     [](Term x) { return special::BesselJ(1, x); },
     [](G g, V x, V y) { return g * (Apply("BesselJ0", {x}) - BesselRatio(x, y, Like(x, 1), -1)); }},
    {"BesselY0", {"tf.math.special.bessel_y0", kX, "The Bessel function of the second kind and order 0. It is NaN below 0.", "tf.math.special.bessel_y0(2.0) -> 0.5104"},
     [](Term x) { return special::BesselY(0, x); },
     [](G g, V x, V) { return g * -Apply("BesselY1", {x}); }},
    {"BesselY1", {"tf.math.special.bessel_y1", kX, "The Bessel function of the second kind and order 1. It is NaN below 0.", "tf.math.special.bessel_y1(1.0) -> -0.7812"},
     [](Term x) { return special::BesselY(1, x); },
     [](G g, V x, V y) { return g * (Apply("BesselY0", {x}) - y / x); }},
    {"BesselK0", {"tf.math.special.bessel_k0", kX, "The modified Bessel function of the second kind and order 0. It is NaN below 0.", "tf.math.special.bessel_k0(1.0) -> 0.421"},
     [](Term x) { return special::BesselK(0, false, x); },
     [](G g, V x, V) { return g * -Apply("BesselK1", {x}); }},
    {"BesselK0e", {"tf.math.special.bessel_k0e", kX, "`bessel_k0(x) * exp(x)`, with no underflow.", "tf.math.special.bessel_k0e(1.0) -> 1.1445"},
     [](Term x) { return special::BesselK(0, true, x); },
     [](G g, V x, V y) { return g * (y - Apply("BesselK1e", {x})); }},
    {"BesselK1", {"tf.math.special.bessel_k1", kX, "The modified Bessel function of the second kind and order 1. It is NaN below 0.", "tf.math.special.bessel_k1(1.0) -> 0.6019"},
     [](Term x) { return special::BesselK(1, false, x); },
     [](G g, V x, V y) { return g * -(Apply("BesselK0", {x}) + y / x); }},
    {"BesselK1e", {"tf.math.special.bessel_k1e", kX, "`bessel_k1(x) * exp(x)`, with no underflow.", "tf.math.special.bessel_k1e(1.0) -> 1.6362"},
     [](Term x) { return special::BesselK(1, true, x); },
     [](G g, V x, V y) { return g * (y - y / x - Apply("BesselK0e", {x})); }},
    {"Dawsn", {"tf.math.special.dawsn", kX, "Dawson's integral: that of `exp(t * t - x * x)` from 0 to `x`.", "tf.math.special.dawsn(1.0) -> 0.5381"},
     special::Dawson,
     [](G g, V x, V y) { return g * (1 - x * y * 2); }},
    {"Expint", {"tf.math.special.expint", kX, "The exponential integral: that of `exp(t) / t` up to `x`. It is NaN below 0.", "tf.math.special.expint(1.0) -> 1.8951"},
     special::Expint,
     [](G g, V x, V) { return g * (Exp(x) / x); }},
    {"FresnelCos", {"tf.math.special.fresnel_cos", kX, "The integral of `cos(pi * t * t / 2)` from 0 to `x`.", "tf.math.special.fresnel_cos(1.0) -> 0.7799"},
     [](Term x) { return special::Fresnel(false, x); },
     [](G g, V x, V) { return g * Cos(x * x * (pi / 2)); }},
    {"FresnelSin", {"tf.math.special.fresnel_sin", kX, "The integral of `sin(pi * t * t / 2)` from 0 to `x`.", "tf.math.special.fresnel_sin(1.0) -> 0.4383"},
     [](Term x) { return special::Fresnel(true, x); },
     [](G g, V x, V) { return g * Sin(x * x * (pi / 2)); }},
    {"Spence", {"tf.math.special.spence", kX, "The integral of `log(t) / (1 - t)` from 1 to `x`: the dilogarithm of `1 - x`. It is NaN below 0.", "tf.math.special.spence(0.0) -> 1.6449"},
     special::Spence,
     SpenceGradient},
});
// clang-format on

// log(x^(a - 1)), which is 0 and not NaN where a = 1 and x = 0.
Value LogPower(V a, V x, Value (*log)(V), double neutral) {
  const Value is_empty = LogicalAnd(Equal(a, Like(a, 1)), IsInf(log(x)));
  return (a - 1) * log(Select(is_empty, Like(x, neutral), x));
}

Value GammaDensity(V a, V x) {
  const Value log = LogPower(a, x, Log, 1) - x - LogGamma(a);
  return Select(Equal(x, Like(x, special::kInfinity)), Like(x, 0), Exp(log));
}

// The derivative in `a` of an op of (a, x) that is itself such a derivative. No
// op of TensorFlow's gives it, so it is a central difference of the eighth
// order, in steps that are short beside the scale on which the op varies.
Value DifferenceInA(std::string_view op, V a, V x) {
  const Value rate = Abs(Log(x) - Digamma(a + 1)) + Rsqrt(a + 1);
  const Value step =
      StopGradient(Minimum(a / 64, 0.03 / Select(IsFinite(rate), rate, 1)));
  const Value offsets =
      Constant(Tensor::Vector<double>({-4, -3, -2, -1, 1, 2, 3, 4}));
  const Value weights =
      Constant(Tensor::Vector<double>({3, -32, 168, -672, 672, -168, 32, -3}));
  const Value values = Apply(
      op,
      {ExpandDims(a, -1) + ExpandDims(step, -1) * offsets, ExpandDims(x, -1)});
  return ReduceSum(values * weights, -1) / (step * 840);
}

Value IgammaSlopeInA(V a, V x) { return Apply("IgammaGradA", {a, x}); }

Value QuantileSlopeInX(V a, V x) {
  return Digamma(a) - Log(x) -
         Apply("RandomGammaGrad", {a, x}) * ((a - 1) / x - 1);
}

struct BinaryFunction {
  std::string_view name;
  ApiDef api;  // Empty if only gradients use it.
  std::string_view signature;
  DTypeSet dtypes;
  Term (*lower)(Term, Term);
  // The derivative in each input, from both as float64. Null for an input
  // through which no gradient flows.
  std::array<Value (*)(V, V), 2> slopes;
};

constexpr std::string_view kAX = "a, x, name=None";
constexpr std::string_view kOfAX = "a: T, x: T -> z: T";

// clang-format off
constexpr auto kBinaryFunctions = std::to_array<BinaryFunction>({
    {"Igamma", {"tf.math.igamma", kAX, "The regularized lower incomplete gamma function: the chance that a gamma variable of shape `a` is below `x`.", "tf.math.igamma(1.0, 2.0) -> 0.8647"},
     kOfAX, kFloats, special::Igamma, {IgammaSlopeInA, GammaDensity}},
    {"Igammac", {"tf.math.igammac", kAX, "`1 - igamma(a, x)`, accurate where it is small.", "tf.math.igammac(1.0, 2.0) -> 0.1353"},
     kOfAX, kFloats, special::Igammac,
     {[](V a, V x) { return -IgammaSlopeInA(a, x); }, [](V a, V x) { return -GammaDensity(a, x); }}},
    {"IgammaGradA", {}, kOfAX, kWideFloats, special::IgammaGradA,
     {[](V a, V x) { return DifferenceInA("IgammaGradA", a, x); },
      [](V a, V x) { return (Cotangent(GammaDensity(a, x)) * (Log(x) - Digamma(a))).value(); }}},
    {"RandomGammaGrad", {}, "alpha: T, sample: T -> output: T", kWideFloats, special::GammaQuantileGradA,
     {[](V a, V x) { return DifferenceInA("RandomGammaGrad", a, x); }, QuantileSlopeInX}},
    {"Zeta", {"tf.math.zeta", "x, q, name=None", "Hurwitz's zeta function: the sum of `(q + k) ** -x` over all whole `k` from 0. Only `q` has a gradient.", "tf.math.zeta(2.0, 1.0) -> 1.6449"},
     "x: T, q: T -> z: T", kWideFloats, special::Zeta,
     {nullptr, [](V x, V q) { return -x * Apply("Zeta", {x + 1, q}); }}},
    {"Polygamma", {"tf.math.polygamma", kAX, "The derivative of `digamma` of the order `a`, which is a whole number.", "tf.math.polygamma(1.0, 1.0) -> 1.6449"},
     kOfAX, kWideFloats, special::Polygamma,
     {nullptr, [](V n, V x) { return Apply("Polygamma", {n + 1, x}); }}},
});
// clang-format on

// Adds the gradient of input `i`, from a slope that is float64.
void AddSlope(GradientContext& c, int i, absl::FunctionRef<Value()> slope) {
  c.AddBroadcast(i, [&] {
    const Value grad = c.grad();
    return (Cotangent(grad) * Cast(slope(), grad.dtype())).value();
  });
}

void Define(const UnaryFunction& f) {
  RegisterApi(
      f.api,
      RegisterOp({
          .name = f.name,
          .signature = "x: T -> y: T",
          .types = {{"T", kFloats}},
          .op_class = OpClass::kElementwise,
          .infer = InferSameShape,
          .lower =
              [&f](LowerContext& c) {
                return c.Output(
                    prim::Cast(f.lower(Widen(c.input(0))), c.output_dtype()));
              },
          .gradient =
              [&f](GradientContext& c) {
                c.Add(0, [&] {
                  return f.gradient(Cotangent(c.grad()), c.input(0), c.output())
                      .value();
                });
              },
      }));
}

void Define(const BinaryFunction& f) {
  const OpDef& op = RegisterOp({
      .name = f.name,
      .signature = f.signature,
      .types = {{"T", f.dtypes}},
      .op_class = OpClass::kElementwise,
      .infer = InferBroadcast,
      .lower =
          [&f](LowerContext& c) {
            return c.Output(
                prim::Cast(f.lower(Widen(c.input(0)), Widen(c.input(1))),
                           c.output_dtype()));
          },
      .gradient =
          [&f](GradientContext& c) {
            for (const int i : {0, 1}) {
              if (f.slopes[i] == nullptr) continue;
              AddSlope(c, i, [&] {
                return f.slopes[i](AsDouble(c.input(0)), AsDouble(c.input(1)));
              });
            }
          },
  });
  if (!f.api.names.empty()) RegisterApi(f.api, op);
}

// Only scalars are broadcast.
absl::Status InferBetainc(InferContext& c) {
  PartialShape shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.shape(i).rank() <= 0) continue;
    const std::optional<PartialShape> both = shape.Intersect(c.shape(i));
    if (!both) {
      return InvalidArgument("the inputs that are not scalars need one shape, ",
                             "but have ", shape, " and ", c.shape(i));
    }
    shape = *both;
  }
  return shape.has_rank() ? c.Output(shape) : InferBroadcast(c);
}

void BatchBetainc(BatchContext& c) {
  int widest = 0;
  for (const int i : {1, 2}) {
    if (c.row_rank(i) > c.row_rank(widest)) widest = i;
  }
  const Value shape = c.WithRows(c.RowShape(widest));
  Values inputs;
  for (const int i : {0, 1, 2}) {
    inputs.push_back(
        c.input(i).rank() == 0
            ? c.input(i)
            : BroadcastTo(c.Aligned(i, c.row_rank(widest)), shape));
  }
  c.SetOutputs(c.Reapply(inputs));
}

// lgamma(x) - x log(x) + x, for a positive `x`.
Value LogGammaRemainder(V x) {
  const Value is_small = Below(x, 10);
  const Value small = Select(is_small, x, 1);
  const Value large = Select(is_small, Like(x, 10), x);
  std::array<double, 8> stirling;
  for (int k = 0; k < std::ssize(stirling); ++k)
    stirling[k] = special::kBernoulli[k] / ((2 * k + 2) * (2 * k + 1));
  return Select(is_small, LogGamma(small) - small * Log(small) + small,
                Polynomial(Square(1 / large), stirling) / large -
                    Log(large / (2 * pi)) * 0.5);
}

// For large numbers the lgammas would cancel, so their terms x log(x) are taken
// together first, as x log(x / total).
Value LogBeta(V given) {
  TFN_RETURN_IF_ERROR(given.status());
  if (!IsFloat(given.dtype())) return LogGamma(given);
  const Value x = AsDouble(given);
  const Value sum = ReduceSum(x, -1);
  const Value plain = ReduceSum(LogGamma(x), -1) - LogGamma(sum);

  const Value is_large =
      LogicalAnd(LogicalAnd(Greater(sum, Like(x, 10)), IsFinite(sum)),
                 ReduceAll(Greater(x, Like(x, 0)), -1));
  const Value parts = Select(ExpandDims(is_large, -1), x, 1);
  const Value total = ReduceSum(parts, -1, true);
  const Value shares = parts / total;
  const Value is_most = Greater(shares, Like(x, 0.75));
  const Value minor = Select(is_most, Like(x, 0), shares);
  const Value others = Select(is_most, ReduceSum(minor, -1, true), 0);
  const Value logs =
      Select(is_most, Log1p(-others),
             Log(Maximum(shares, Like(x, std::numeric_limits<double>::min()))));
  const Value careful = ReduceSum(parts * logs + LogGammaRemainder(parts), -1) -
                        LogGammaRemainder(Select(is_large, sum, 1));
  return Cast(Select(is_large, careful, plain), given.dtype());
}

Value BetaDensity(V a, V b, V x) {
  return Exp(LogPower(a, x, Log, 1) + LogPower(b, -x, Log1p, 0) - LogGamma(a) -
             LogGamma(b) + LogGamma(a + b));
}

const Registration kRegistration([] {
  for (const UnaryFunction& f : kUnaryFunctions) Define(f);
  for (const BinaryFunction& f : kBinaryFunctions) Define(f);
  const OpDef& betainc = RegisterOp({
      .name = "Betainc",
      .signature = "a: T, b: T, x: T -> z: T",
      .types = {{"T", kWideFloats}},
      .op_class = OpClass::kElementwise,
      .infer = InferBetainc,
      .lower =
          [](LowerContext& c) {
            return c.Output(
                special::Betainc(c.input(0), c.input(1), c.input(2)));
          },
      .gradient =
          [](GradientContext& c) {
            AddSlope(c, 2, [&] {
              return BetaDensity(AsDouble(c.input(0)), AsDouble(c.input(1)),
                                 AsDouble(c.input(2)));
            });
          },
      .batch = BatchBetainc,
  });
  RegisterApi({.names = "tf.math.betainc",
               .parameters = "a, b, x, name=None",
               .doc = "The regularized incomplete beta function: the chance "
                      "that a beta variable is below `x`. The inputs are "
                      "scalars or have one shape. Only `x` has a gradient.",
               .example = "tf.math.betainc(2.0, 1.0, 0.5) -> 0.25"},
              betainc);
  RegisterApi({.names = "tf.math.erfcinv",
               .parameters = kX,
               .doc = "The inverse of `erfc`.",
               .example = "tf.math.erfcinv(0.5) -> 0.4769"},
              [](V x) {
                if (!IsFloat(x.dtype())) return Apply("Ndtri", {x});
                return Cast(Apply("Ndtri", {Widen(x) * 0.5}) * -std::sqrt(0.5),
                            x.dtype());
              });
  RegisterApi({.names = "tf.math.lbeta",
               .parameters = kX,
               .doc = "`log(abs(beta(x)))` over the last axis: the sum of the "
                      "`lgamma`s, less the `lgamma` of the sum.",
               .example = "tf.math.lbeta([2.0, 3.0]) -> -2.4849"},
              LogBeta);
});

}  // namespace
}  // namespace tfn
