// Element-wise ops of one input, activations included.

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>

#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/math/complex.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using G = const Cotangent&;
using V = const Value&;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kSeluScale = 1.0507009873554804934;
constexpr double kSeluScaleAlpha = 1.7580993408473768599;
constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;

struct UnaryOp {
  std::string_view name;
  ApiDef api;  // Empty if no builder is just this op.
  DTypeSet dtypes;
  Term (*lower)(Term x);
  // The gradient of x, from that of y. Null for an op through which none flows;
  // one that gives null is flat, and its gradient is zeros.
  Cotangent (*gradient)(G g, V x, V y) = nullptr;
  std::string_view signature = "x: T -> y: T";
};

constexpr std::string_view kX = "x, name=None";
constexpr std::string_view kFeatures = "features, name=None";
constexpr std::string_view kPredicate = "x: T -> y: bool";
constexpr std::string_view kActivation = "features: T -> activations: T";
constexpr std::string_view kOfFeatures =
    "gradients: T, features: T -> backprops: T";

template <tfn_op kOp>
Term Primitive(Term x) {
  return prim::Unary(kOp, x);
}

template <tfn_op kOp>
Term Rounding(Term x) {
  return IsFloat(x.dtype()) ? prim::Unary(kOp, x) : x;
}

Term Abs(Term x) { return prim::Unary(TFN_OP_ABS, x); }
Term IsNegative(Term x) { return prim::Less(x, prim::Like(x, 0)); }
Term IsPositive(Term x) { return prim::Less(prim::Like(x, 0), x); }
Term Relu(Term x) { return prim::Max(x, prim::Like(x, 0)); }

Value Op(std::string_view name, V x) { return Apply(name, {x}); }
Value Below(V x, double bound) { return Less(x, Like(x, bound)); }

// 1 - x^2, with its digits near 1 and -1.
Value OneMinusSquare(V x) {
  return WithDerivativesOf((1 - x) * (x + 1), -Square(x));
}

// Far from 0, y rounds to 1 and no longer tells the slope, so x must.
Cotangent TanhGradient(G g, V x, V y) {
  const Value slope = Square(Reciprocal(Cosh(x)));
  return g * WithDerivativesOf(slope, -Square(y));
}

Cotangent AtanGradient(G g, V x, V) {
  if (IsComplex(x.dtype())) return g / (Square(x) + 1);
  const ScaledPoint point = ScaledPoint::Of(x, Like(x, 1));
  return g / point.squares / point.scale / point.scale;
}

Cotangent AsinhGradient(G g, V x, V y) {
  if (IsComplex(x.dtype())) return g / Cosh(y);
  const ScaledPoint point = ScaledPoint::Of(x, Like(x, 1));
  return g / Sqrt(point.squares) / point.scale;
}

// A complex sign turns with the part of a change that is at right angles to it.
Cotangent SignGradient(G g, V x, V y) {
  if (!IsComplex(x.dtype())) return Cotangent(Value());
  const Value turn = Apply("DivNoNan", {Imag((g * y).value()), Modulus(x)});
  return Cotangent(Complex(Like(turn, 0), turn)) * Conj(y);
}

Cotangent SoftsignGradient(G g, V x, V) {
  const Value divisor = Abs(x) + 1;
  return g / divisor / divisor;
}

// clang-format off
constexpr auto kUnaryOps = std::to_array<UnaryOp>({
    {"Neg", {"tf.negative tf.math.negative", kX, "`-x`.", "tf.negative([1, -2]) -> [-1, 2]"},
     kInexact | kSigned, Primitive<TFN_OP_NEG>, [](G g, V, V) { return -g; }},
    {"Abs", {}, kFloats | kSigned, Abs, [](G g, V x, V) { return g * Sign(x); }},
    {"Sign", {"tf.sign tf.math.sign", kX, "The sign: -1, 0 or 1. For a complex number, `x / abs(x)` or 0.", "tf.sign([-3, 0]) -> [-1, 0]"},
     kInexact | kSigned, Primitive<TFN_OP_SIGN>, SignGradient},
    {"Square", {"tf.square tf.math.square", kX, "`x * x`.", "tf.square(3) -> 9"},
     kArithmetic, [](Term x) { return x * x; }, [](G g, V x, V) { return g * (x * 2); }},
    {"Reciprocal", {"tf.math.reciprocal", kX, "`1 / x`.", "tf.math.reciprocal(4.0) -> 0.25"},
     kInexact, [](Term x) { return 1 / x; }, [](G g, V, V y) { return -g * y * y; }},
    {"Sqrt", {"tf.sqrt tf.math.sqrt", kX, "The square root.", "tf.sqrt(9.0) -> 3.0"},
     kInexact, Primitive<TFN_OP_SQRT>, [](G g, V, V y) { return g * 0.5 / y; }},
    {"Rsqrt", {"tf.math.rsqrt", kX, "`1 / sqrt(x)`.", "tf.math.rsqrt(4.0) -> 0.5"},
     kInexact, Primitive<TFN_OP_RSQRT>, [](G g, V, V y) { return g * -0.5 * y * y * y; }},
    {"Exp", {"tf.exp tf.math.exp", kX, "`e ** x`.", "tf.exp(1.0) -> 2.7183"},
     kInexact, Primitive<TFN_OP_EXP>, [](G g, V, V y) { return g * y; }},
    {"Expm1", {"tf.math.expm1", kX, "`exp(x) - 1`, accurate near 0.", "tf.math.expm1(1e-9) -> 1e-9"},
     kInexact, Primitive<TFN_OP_EXPM1>, [](G g, V x, V) { return g * Exp(x); }},
    {"Log", {"tf.math.log", kX, "The natural logarithm.", "tf.math.log(2.0) -> 0.6931"},
     kInexact, Primitive<TFN_OP_LOG>, [](G g, V x, V) { return g / x; }},
    {"Log1p", {"tf.math.log1p", kX, "`log(1 + x)`, accurate near 0.", "tf.math.log1p(1e-9) -> 1e-9"},
     kInexact, Primitive<TFN_OP_LOG1P>, [](G g, V x, V) { return g / (x + 1); }},
    {"Sin", {"tf.sin tf.math.sin", kX, "The sine.", "tf.sin(0.5) -> 0.4794"},
     kInexact, Primitive<TFN_OP_SIN>, [](G g, V x, V) { return g * Cos(x); }},
    {"Cos", {"tf.cos tf.math.cos", kX, "The cosine.", "tf.cos(0.5) -> 0.8776"},
     kInexact, Primitive<TFN_OP_COS>, [](G g, V x, V) { return -g * Sin(x); }},
    {"Tan", {"tf.tan tf.math.tan", kX, "The tangent.", "tf.tan(0.5) -> 0.5463"},
     kInexact, Primitive<TFN_OP_TAN>, [](G g, V, V y) { return g * (y * y + 1); }},
    {"Asin", {"tf.asin tf.math.asin", kX, "The arc sine.", "tf.asin(0.5) -> 0.5236"},
     kInexact, Primitive<TFN_OP_ASIN>, [](G g, V x, V) { return g / Sqrt(OneMinusSquare(x)); }},
    {"Acos", {"tf.acos tf.math.acos", kX, "The arc cosine.", "tf.acos(0.5) -> 1.0472"},
     kInexact, Primitive<TFN_OP_ACOS>, [](G g, V x, V) { return -g / Sqrt(OneMinusSquare(x)); }},
    {"Atan", {"tf.atan tf.math.atan", kX, "The arc tangent.", "tf.atan(0.5) -> 0.4636"},
     kInexact, Primitive<TFN_OP_ATAN>, AtanGradient},
    {"Sinh", {"tf.sinh tf.math.sinh", kX, "The hyperbolic sine.", "tf.sinh(0.5) -> 0.5211"},
     kInexact, Primitive<TFN_OP_SINH>, [](G g, V x, V) { return g * Cosh(x); }},
    {"Cosh", {"tf.cosh tf.math.cosh", kX, "The hyperbolic cosine.", "tf.cosh(0.5) -> 1.1276"},
     kInexact, Primitive<TFN_OP_COSH>, [](G g, V x, V) { return g * Sinh(x); }},
    {"Tanh", {"tf.tanh tf.math.tanh tf.nn.tanh", kX, "The hyperbolic tangent.", "tf.tanh(0.5) -> 0.4621"},
     kInexact, Primitive<TFN_OP_TANH>, TanhGradient},
    {"Asinh", {"tf.asinh tf.math.asinh", kX, "The inverse hyperbolic sine.", "tf.asinh(0.5) -> 0.4812"},
     kInexact, Primitive<TFN_OP_ASINH>, AsinhGradient},
    {"Acosh", {"tf.acosh tf.math.acosh", kX, "The inverse hyperbolic cosine.", "tf.acosh(2.0) -> 1.317"},
     kInexact, Primitive<TFN_OP_ACOSH>, [](G g, V x, V) { return g / Sqrt(x - 1) / Sqrt(x + 1); }},
    {"Atanh", {"tf.atanh tf.math.atanh", kX, "The inverse hyperbolic tangent.", "tf.atanh(0.5) -> 0.5493"},
     kInexact, Primitive<TFN_OP_ATANH>, [](G g, V x, V) { return g / OneMinusSquare(x); }},
    {"Sigmoid", {"tf.sigmoid tf.math.sigmoid tf.nn.sigmoid", kX, "`1 / (1 + exp(-x))`.", "tf.sigmoid(0.0) -> 0.5"},
     kInexact, Primitive<TFN_OP_SIGMOID>, [](G g, V x, V y) { return g * (y * Sigmoid(-x)); }},
    {"Erf", {"tf.math.erf", kX, "The error function.", "tf.math.erf(0.5) -> 0.5205"},
     kFloats, Primitive<TFN_OP_ERF>, [](G g, V x, V) { return g * kErfSlope * Exp(-x * x); }},
    {"Erfc", {"tf.math.erfc", kX, "`1 - erf(x)`, accurate for large `x`.", "tf.math.erfc(0.5) -> 0.4795"},
     kFloats, Primitive<TFN_OP_ERFC>, [](G g, V x, V) { return g * -kErfSlope * Exp(-x * x); }},
    {"Floor", {"tf.floor tf.math.floor", kX, "The greatest integer that is not above.", "tf.floor(-1.5) -> -2.0"},
     kFloats, Primitive<TFN_OP_FLOOR>},
    {"Ceil", {"tf.math.ceil", kX, "The least integer that is not below.", "tf.math.ceil(1.5) -> 2.0"},
     kFloats, Primitive<TFN_OP_CEIL>},
    {"Rint", {"tf.math.rint", kX, "The nearest integer. Halves go to the even one.", "tf.math.rint(2.5) -> 2.0"},
     kFloats, Primitive<TFN_OP_ROUND>},
    {"Round", {}, kFloats | kSigned, Rounding<TFN_OP_ROUND>},
    {"Invert", {"tf.bitwise.invert", kX, "The bits, flipped.", "tf.bitwise.invert(0) -> -1"},
     kIntegers, prim::Not},
    {"LogicalNot", {"tf.logical_not tf.math.logical_not", "x: truths, name=None", "`not x`.", "tf.logical_not([True, False]) -> [False, True]"},
     kBools, prim::Not, nullptr, "x: bool -> y: bool"},
    {"IsNan", {"tf.math.is_nan", kX, "Whether it is NaN.", "tf.math.is_nan(math.nan) -> True"},
     kFloats, [](Term x) { return prim::Binary(TFN_OP_NE, x, x); }, nullptr, kPredicate},
    {"IsInf", {"tf.math.is_inf", kX, "Whether it is infinite.", "tf.math.is_inf(-math.inf) -> True"},
     kFloats, [](Term x) { return prim::Equal(Abs(x), prim::Like(x, kInfinity)); }, nullptr, kPredicate},
    {"IsFinite", {"tf.math.is_finite", kX, "Whether it is neither infinite nor NaN.", "tf.math.is_finite([1.0, math.nan]) -> [True, False]"},
     kFloats, [](Term x) { return prim::Less(Abs(x), prim::Like(x, kInfinity)); }, nullptr, kPredicate},
    {"Relu", {"tf.nn.relu", kFeatures, "`max(features, 0)`.", "tf.nn.relu([-1, 2]) -> [0, 2]"},
     kNumbers, Relu,
     [](G g, V, V y) { return Cotangent(Apply("ReluGrad", {g.value(), y})); }, kActivation},
    {"Relu6", {"tf.nn.relu6", kFeatures, "`min(max(features, 0), 6)`.", "tf.nn.relu6([-1, 9]) -> [0, 6]"},
     kNumbers, [](Term x) { return prim::Min(Relu(x), prim::Like(x, 6)); },
     [](G g, V, V y) { return Cotangent(Apply("Relu6Grad", {g.value(), y})); }, kActivation},
    {"Elu", {"tf.nn.elu", kFeatures, "`features`, or `exp(features) - 1` where it is negative.", "tf.nn.elu([-1.0, 2.0]) -> [-0.6321, 2.0]"},
     kFloats,
     [](Term x) { return prim::Select(IsNegative(x), prim::Unary(TFN_OP_EXPM1, x), x); },
     [](G g, V x, V) { return g * Select(Below(x, 0), Exp(x), 1); }, kActivation},
    {"Selu", {"tf.nn.selu", kFeatures, "An `elu` that is scaled so as to keep a mean of 0 and a variance of 1.", "tf.nn.selu(1.0) -> 1.0507"},
     kFloats,
     [](Term x) { return prim::Select(IsNegative(x), prim::Unary(TFN_OP_EXPM1, x) * kSeluScaleAlpha, x * kSeluScale); },
     [](G g, V x, V) { return g * Select(Below(x, 0), Exp(x) * kSeluScaleAlpha, kSeluScale); }, kActivation},
    {"Softplus", {"tf.math.softplus tf.nn.softplus", kFeatures, "`log(1 + exp(features))`.", "tf.math.softplus(0.0) -> 0.6931"},
     kFloats,
     [](Term x) { return Relu(x) + prim::Unary(TFN_OP_LOG1P, prim::Exp(-Abs(x))); },
     [](G g, V x, V) { return g * Sigmoid(x); }, kActivation},
    {"Softsign", {"tf.nn.softsign tf.math.softsign", kFeatures, "`features / (1 + abs(features))`.", "tf.nn.softsign(3.0) -> 0.75"},
     kFloats, [](Term x) { return x / (Abs(x) + 1); }, SoftsignGradient, kActivation},
});
// clang-format on

void DefineTable() {
  for (const UnaryOp& op : kUnaryOps) {
    const OpDef& def = RegisterOp({
        .name = op.name,
        .signature = op.signature,
        .types = {{"T", op.dtypes}},
        .op_class = OpClass::kElementwise,
        .infer = InferSameShape,
        .lower =
            [&op](LowerContext& c) { return c.Output(op.lower(c.input(0))); },
        .gradient =
            [&op](GradientContext& c) {
              if (op.gradient == nullptr) return;
              c.Add(0, [&] {
                return op.gradient(Cotangent(c.grad()), c.input(0), c.output())
                    .value();
              });
            },
    });
    if (!op.api.names.empty()) RegisterApi(op.api, def);
  }
}

// The gradient of an activation that is made of straight lines. As an op of its
// own it depends on the features, so that a second derivative is zeros, and not
// none.
void DefinePiecewiseGradient(std::string_view name, DTypeSet dtypes,
                             Term (*lower)(LowerContext&, Term g, Term x),
                             std::vector<AttrDef> attrs = {}) {
  RegisterOp({
      .name = name,
      .signature = kOfFeatures,
      .types = {{"T", dtypes}},
      .attrs = std::move(attrs),
      .op_class = OpClass::kElementwise,
      .infer = InferBroadcast,
      .lower =
          [lower](LowerContext& c) {
            return c.Output(lower(c, c.input(0), c.input(1)));
          },
      .gradient =
          [](GradientContext& c) {
            c.AddBroadcast(0, [&] {
              return Apply(c.op(), {c.grad(), c.input(1)}, c.attrs());
            });
            AddZeros(c, 1);
          },
  });
}

Value LeakyRelu(const Value& x, double alpha) {
  // A file holds the attribute as a float, which is too coarse for float64.
  if (x.dtype() == DType::kFloat64 && static_cast<float>(alpha) != alpha)
    return Select(Greater(x, Like(x, 0)), Op("Relu", x), x * alpha);
  return Apply("LeakyRelu",
               {IsInteger(x.dtype()) ? Cast(x, DType::kFloat32) : x},
               {{"alpha", double{static_cast<float>(alpha)}}});
}

// An op that TensorFlow's gradient of `forward` is made of. It takes the
// gradient of the result, and either the input or the result.
struct GradientOp {
  std::string_view name;
  std::string_view forward;
  std::string_view signature;
  // Null to use the rule of `forward`. It is set where this op has only the
  // result, and that rule reads the input, which gives more digits.
  Cotangent (*of_result)(G g, V y) = nullptr;
};

constexpr std::string_view kOfResult = "y: T, dy: T -> z: T";
constexpr std::string_view kOfOutputs =
    "gradients: T, outputs: T -> backprops: T";

// clang-format off
constexpr GradientOp kGradientOps[] = {
    {"InvGrad", "Reciprocal", kOfResult},
    {"ReciprocalGrad", "Reciprocal", kOfResult},
    {"RsqrtGrad", "Rsqrt", kOfResult},
    {"SqrtGrad", "Sqrt", kOfResult},
    {"SoftplusGrad", "Softplus", kOfFeatures},
    {"SoftsignGrad", "Softsign", kOfFeatures},
    {"SigmoidGrad", "Sigmoid", kOfResult, [](G g, V y) { return g * y * (1 - y); }},
    {"TanhGrad", "Tanh", kOfResult, [](G g, V y) { return g * (1 - y * y); }},
    {"EluGrad", "Elu", kOfOutputs, [](G g, V y) { return g * Select(Below(y, 0), y + 1, 1); }},
    {"SeluGrad", "Selu", kOfOutputs, [](G g, V y) { return g * Select(Below(y, 0), y + kSeluScaleAlpha, kSeluScale); }},
};
// clang-format on

Value ApplyGradientOp(const GradientOp& op, const ExpandContext& c) {
  const int first = op.signature == kOfResult ? 1 : 0;
  const Cotangent g(c[first]);
  const Value& other = c[1 - first];
  // These are given a complex result that is conjugated already.
  if (op.of_result != nullptr) return op.of_result(g, Conj(other)).value();
  const auto rule =
      std::ranges::find(kUnaryOps, op.forward, &UnaryOp::name)->gradient;
  return (op.signature == kOfFeatures ? rule(g, other, {}) : rule(g, {}, other))
      .value();
}

const Registration kRegistration([] {
  DefineTable();
  DefinePiecewiseGradient(
      "ReluGrad", kNumbers, [](LowerContext&, Term g, Term x) {
        return prim::Select(IsPositive(x), g, prim::Like(g, 0));
      });
  DefinePiecewiseGradient(
      "Relu6Grad", kNumbers, [](LowerContext&, Term g, Term x) {
        return prim::Select(
            prim::And(IsPositive(x), prim::Less(x, prim::Like(x, 6))), g,
            prim::Like(g, 0));
      });
  DefinePiecewiseGradient("LeakyReluGrad", kFloats,
                          [](LowerContext& c, Term g, Term x) {
                            return prim::Select(IsPositive(x), g,
                                                g * c.attr<double>("alpha"));
                          },
                          {{"alpha", 0.2}});
  RegisterOp({
      .name = "LeakyRelu",
      .signature = kActivation,
      .types = {{"T", kFloats}},
      .attrs = {{"alpha", 0.2}},
      .op_class = OpClass::kElementwise,
      .infer = InferSameShape,
      .lower =
          [](LowerContext& c) {
            const Term x = c.input(0);
            return c.Output(
                prim::Select(IsPositive(x), x, x * c.attr<double>("alpha")));
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return Apply("LeakyReluGrad", {c.grad(), c.input(0)}, c.attrs());
            });
          },
  });
  RegisterExpansion(
      {.name = "Inv", .signature = "x: T -> y: T", .types = {{"T", kInexact}}},
      [](const ExpandContext& c) { return Apply("Reciprocal", c.inputs()); });
  for (const GradientOp& op : kGradientOps) {
    const DTypeSet dtypes =
        std::ranges::find(kUnaryOps, op.forward, &UnaryOp::name)->dtypes;
    RegisterExpansion(
        {.name = op.name, .signature = op.signature, .types = {{"T", dtypes}}},
        [&op](const ExpandContext& c) { return ApplyGradientOp(op, c); });
  }
  RegisterApi({.names = "tf.abs tf.math.abs",
               .parameters = kX,
               .doc = "The absolute value, which for a complex number is real.",
               .example = "tf.abs([1, -2]) -> [1, 2]"},
              Modulus);
  RegisterApi({.names = "tf.round tf.math.round",
               .parameters = "x, name=None",
               .doc = "The nearest integer. Halves go to the even one.",
               .example = "tf.round([0.5, 1.5]) -> [0.0, 2.0]"},
              [](V x) -> Value {
                if (IsComplex(x.dtype()))
                  return TypeError("round: round the parts of a ", x.dtype(),
                                   " tensor one by one");
                return IsInteger(x.dtype()) ? x : Op("Round", x);
              });
  RegisterApi({.names = "tf.math.log_sigmoid",
               .parameters = "x, name=None",
               .doc = "`log(sigmoid(x))`, with no overflow.",
               .example = "tf.math.log_sigmoid(-1000.0) -> -1000.0"},
              [](V x) { return -Softplus(-x); });
  RegisterApi({.names = "tf.nn.leaky_relu",
               .parameters = "features, alpha=0.2, name=None",
               .doc = "`features`, times `alpha` where it is negative.",
               .example = "tf.nn.leaky_relu([-1.0, 2.0]) -> [-0.2, 2.0]"},
              LeakyRelu);
});

}  // namespace

Value operator-(const Value& x) { return Op("Neg", x); }

Value Like(const Value& x, double value) {
  return x.ok() ? Constant(x.dtype(), value) : x;
}

}  // namespace tfn
