// Element-wise ops of one input, activations included.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/nn.h"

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
  std::string_view builder;  // Empty if it has none, or one of its own.
  DTypeSet dtypes;
  Term (*lower)(Term x);
  // The gradient of x, from that of y. Null for an op through which none flows;
  // one that gives null is flat, and its gradient is zeros.
  Cotangent (*gradient)(G g, V x, V y) = nullptr;
  std::string_view signature = "x: T -> y: T";
};

constexpr std::string_view kPredicate = "x: T -> y: bool";
constexpr std::string_view kActivation = "features: T -> activations: T";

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
Value Below(V x, double bound) { return Apply("Less", {x, Like(x, bound)}); }

// 1 - x^2, with its digits near 1 and -1.
Value OneMinusSquare(V x) {
  return WithDerivativesOf((1 - x) * (x + 1), -Op("Square", x));
}

// Far from 0, y rounds to 1 and no longer tells the slope, so x must.
Cotangent TanhGradient(G g, V x, V y) {
  const Value slope = Op("Square", Op("Reciprocal", Op("Cosh", x)));
  return g * WithDerivativesOf(slope, -Op("Square", y));
}

Cotangent AtanGradient(G g, V x, V) {
  const ScaledPoint point = ScaledPoint::Of(x, Like(x, 1));
  return g / point.squares / point.scale / point.scale;
}

Cotangent AsinhGradient(G g, V x, V) {
  const ScaledPoint point = ScaledPoint::Of(x, Like(x, 1));
  return g / Op("Sqrt", point.squares) / point.scale;
}

Cotangent SoftsignGradient(G g, V x, V) {
  const Value divisor = Op("Abs", x) + 1;
  return g / divisor / divisor;
}

// clang-format off
constexpr auto kUnaryOps = std::to_array<UnaryOp>({
    {"Neg", "negative", kFloats | kSigned, Primitive<TFN_OP_NEG>, [](G g, V, V) { return -g; }},
    {"Abs", "abs", kFloats | kSigned, Abs, [](G g, V x, V) { return g * Op("Sign", x); }},
    {"Sign", "sign", kFloats | kSigned, Primitive<TFN_OP_SIGN>, [](G, V, V) { return Cotangent(Value()); }},
    {"Square", "square", kNumbers, [](Term x) { return x * x; }, [](G g, V x, V) { return g * (x * 2); }},
    {"Reciprocal", "reciprocal", kFloats, [](Term x) { return 1 / x; }, [](G g, V, V y) { return -g * y * y; }},
    {"Sqrt", "sqrt", kFloats, Primitive<TFN_OP_SQRT>, [](G g, V, V y) { return g * 0.5 / y; }},
    {"Rsqrt", "rsqrt", kFloats, Primitive<TFN_OP_RSQRT>, [](G g, V, V y) { return g * -0.5 * y * y * y; }},
    {"Exp", "exp", kFloats, Primitive<TFN_OP_EXP>, [](G g, V, V y) { return g * y; }},
    {"Expm1", "expm1", kFloats, Primitive<TFN_OP_EXPM1>, [](G g, V x, V) { return g * Op("Exp", x); }},
    {"Log", "log", kFloats, Primitive<TFN_OP_LOG>, [](G g, V x, V) { return g / x; }},
    {"Log1p", "log1p", kFloats, Primitive<TFN_OP_LOG1P>, [](G g, V x, V) { return g / (x + 1); }},
    {"Sin", "sin", kFloats, Primitive<TFN_OP_SIN>, [](G g, V x, V) { return g * Op("Cos", x); }},
    {"Cos", "cos", kFloats, Primitive<TFN_OP_COS>, [](G g, V x, V) { return -g * Op("Sin", x); }},
    {"Tan", "tan", kFloats, Primitive<TFN_OP_TAN>, [](G g, V, V y) { return g * (y * y + 1); }},
    {"Asin", "asin", kFloats, Primitive<TFN_OP_ASIN>, [](G g, V x, V) { return g / Op("Sqrt", OneMinusSquare(x)); }},
    {"Acos", "acos", kFloats, Primitive<TFN_OP_ACOS>, [](G g, V x, V) { return -g / Op("Sqrt", OneMinusSquare(x)); }},
    {"Atan", "atan", kFloats, Primitive<TFN_OP_ATAN>, AtanGradient},
    {"Sinh", "sinh", kFloats, Primitive<TFN_OP_SINH>, [](G g, V x, V) { return g * Op("Cosh", x); }},
    {"Cosh", "cosh", kFloats, Primitive<TFN_OP_COSH>, [](G g, V x, V) { return g * Op("Sinh", x); }},
    {"Tanh", "tanh", kFloats, Primitive<TFN_OP_TANH>, TanhGradient},
    {"Asinh", "asinh", kFloats, Primitive<TFN_OP_ASINH>, AsinhGradient},
    {"Acosh", "acosh", kFloats, Primitive<TFN_OP_ACOSH>, [](G g, V x, V) { return g / Op("Sqrt", x - 1) / Op("Sqrt", x + 1); }},
    {"Atanh", "atanh", kFloats, Primitive<TFN_OP_ATANH>, [](G g, V x, V) { return g / OneMinusSquare(x); }},
    {"Sigmoid", "sigmoid", kFloats, Primitive<TFN_OP_SIGMOID>, [](G g, V x, V y) { return g * (y * Op("Sigmoid", -x)); }},
    {"Erf", "erf", kFloats, Primitive<TFN_OP_ERF>, [](G g, V x, V) { return g * kErfSlope * Op("Exp", -x * x); }},
    {"Erfc", "erfc", kFloats, Primitive<TFN_OP_ERFC>, [](G g, V x, V) { return g * -kErfSlope * Op("Exp", -x * x); }},
    {"Floor", "floor", kFloats, Primitive<TFN_OP_FLOOR>},
    {"Ceil", "ceil", kFloats, Primitive<TFN_OP_CEIL>},
    {"Rint", "rint", kFloats, Primitive<TFN_OP_ROUND>},
    {"Round", "", kFloats | kSigned, Rounding<TFN_OP_ROUND>},
    {"Invert", "invert", kIntegers, prim::Not},
    {"LogicalNot", "logical_not", kBools, prim::Not, nullptr, "x: bool -> y: bool"},
    {"IsNan", "is_nan", kFloats, [](Term x) { return prim::Binary(TFN_OP_NE, x, x); }, nullptr, kPredicate},
    {"IsInf", "is_inf", kFloats, [](Term x) { return prim::Equal(Abs(x), prim::Like(x, kInfinity)); }, nullptr, kPredicate},
    {"IsFinite", "is_finite", kFloats, [](Term x) { return prim::Less(Abs(x), prim::Like(x, kInfinity)); }, nullptr, kPredicate},
    {"Relu", "relu", kNumbers, Relu,
     [](G g, V, V y) { return Cotangent(Apply("ReluGrad", {g.value(), y})); }, kActivation},
    {"Relu6", "relu6", kNumbers, [](Term x) { return prim::Min(Relu(x), prim::Like(x, 6)); },
     [](G g, V, V y) { return Cotangent(Apply("Relu6Grad", {g.value(), y})); }, kActivation},
    {"Elu", "elu", kFloats,
     [](Term x) { return prim::Select(IsNegative(x), prim::Unary(TFN_OP_EXPM1, x), x); },
     [](G g, V x, V) { return g * Select(Below(x, 0), Op("Exp", x), 1); }, kActivation},
    {"Selu", "selu", kFloats,
     [](Term x) { return prim::Select(IsNegative(x), prim::Unary(TFN_OP_EXPM1, x) * kSeluScaleAlpha, x * kSeluScale); },
     [](G g, V x, V) { return g * Select(Below(x, 0), Op("Exp", x) * kSeluScaleAlpha, kSeluScale); }, kActivation},
    {"Softplus", "softplus", kFloats,
     [](Term x) { return Relu(x) + prim::Unary(TFN_OP_LOG1P, prim::Exp(-Abs(x))); },
     [](G g, V x, V) { return g * Op("Sigmoid", x); }, kActivation},
    {"Softsign", "softsign", kFloats, [](Term x) { return x / (Abs(x) + 1); }, SoftsignGradient, kActivation},
});
// clang-format on

void DefineTable() {
  for (const UnaryOp& op : kUnaryOps) {
    const OpDef& def = RegisterOp({
        .name = op.name,
        .signature = op.signature,
        .types = {{"T", op.dtypes}},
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
    if (!op.builder.empty()) RegisterBuilder(op.builder, def);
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
      .signature = "gradients: T, features: T -> backprops: T",
      .types = {{"T", dtypes}},
      .attrs = std::move(attrs),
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

absl::Status InferCast(InferContext& c) {
  c.output().shape = c.shape(0);
  const std::optional<Dims> values = PartialIntsOf(c.input(0));
  const auto fits = [](int64_t v) {
    return v == kNoValue || std::in_range<int32_t>(v);
  };
  if (values && IsIn(c.output().dtype, kIndices) &&
      std::ranges::all_of(*values, fits)) {
    c.output().SetInts(*values);
  }
  return absl::OkStatus();
}

// `x` without the bits of its fractions that the float dtype `to` lacks, so
// that a cast to that has nothing to round.
Term Truncated(Term x, DType to) {
  struct Narrowing {
    DType from;
    DType to;
    int lost_bits;
  };
  // TensorFlow rounds all other casts, whatever their attribute says.
  constexpr Narrowing kNarrowings[] = {
      {DType::kFloat64, DType::kFloat32, 29},
      {DType::kFloat64, DType::kFloat16, 42},
      {DType::kFloat32, DType::kFloat16, 13},
      {DType::kFloat32, DType::kBFloat16, 16},
  };
  const auto read_as = [](Term term, DType dtype) {
    return term.builder().Emit(TFN_OP_RESHAPE, {term}, {},
                               {dtype, term.shape()});
  };
  for (const Narrowing& each : kNarrowings) {
    if (each.from != x.dtype() || each.to != to) continue;
    const Term bits = read_as(
        x, each.from == DType::kFloat64 ? DType::kInt64 : DType::kInt32);
    const Term mask = prim::Like(bits, -std::ldexp(1.0, each.lost_bits));
    return prim::Select(prim::Equal(x, x),
                        read_as(prim::And(bits, mask), each.from), x);
  }
  return x;
}

// A wider dtype takes up the last axis, and a narrower one adds an axis.
absl::Status InferBitcast(InferContext& c) {
  const auto from = static_cast<int64_t>(SizeOf(c.input(0).dtype));
  const auto to = static_cast<int64_t>(SizeOf(c.output().dtype));
  const PartialShape& shape = c.shape(0);
  if (from == to || !shape.has_rank()) return InferSameShape(c);
  Dims dims = shape.dims();
  if (from > to) {
    dims.push_back(from / to);
  } else if (!dims.empty() && MergeSizes(dims.back(), to / from, "").ok()) {
    dims.pop_back();
  } else {
    return InvalidArgument("to read ", c.input(0).ToString(), " as ",
                           c.output().dtype, ", its last axis must have size ",
                           to / from);
  }
  return c.Output(std::move(dims));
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
      .name = "Cast",
      .signature = "x: SrcT -> y: DstT",
      .types = {{"SrcT", kPlain}, {"DstT", kPlain}},
      .attrs = {{"DstT", AttrKind::kDType}, {"Truncate", false}},
      .infer = InferCast,
      .lower =
          [](LowerContext& c) {
            const DType to = c.output_dtype();
            const Term x = c.input(0);
            return c.Output(prim::Cast(
                c.attr<bool>("Truncate") ? Truncated(x, to) : x, to));
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return Cast(c.grad(), c.input(0).dtype()); });
          },
  });
  RegisterOp({
      .name = "LeakyRelu",
      .signature = kActivation,
      .types = {{"T", kFloats}},
      .attrs = {{"alpha", 0.2}},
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
  RegisterOp({
      .name = "Bitcast",
      .signature = "input: T -> output: type",
      .types = {{"T", kNumbers}, {"type", kNumbers}},
      .attrs = {{"type", AttrKind::kDType}},
      .infer = InferBitcast,
      .lower =
          [](LowerContext& c) {
            return c.Output(
                c.builder().Emit(TFN_OP_RESHAPE, {c.input(0)}, {},
                                 {c.output_dtype(), c.output_shape()}));
          },
  });
  RegisterBuilder(
      "bitcast", +[](V x, DType dtype) {
        return Apply("Bitcast", {x}, {{"type", dtype}});
      });
  RegisterBuilder(
      "round", +[](V x) { return IsInteger(x.dtype()) ? x : Op("Round", x); });
  RegisterBuilder("log_sigmoid", +[](V x) { return -Op("Softplus", -x); });
  RegisterBuilder("cast", Cast);
  RegisterBuilder("leaky_relu", LeakyRelu);
});

}  // namespace

Value operator-(const Value& x) { return Op("Neg", x); }

Value Like(const Value& x, double value) {
  return x.ok() ? Constant(x.dtype(), value) : x;
}

Value Cast(const Aux& x, DType dtype) {
  if (x.dtype() == dtype) return Value(x);
  if (x.dtype() == DType::kString || (x.ok() && dtype == DType::kString))
    return Unimplemented("cast: cannot cast ", x.dtype(), " to ", dtype);
  return Apply("Cast", {x}, {{"DstT", dtype}});
}

Value LeakyRelu(const Value& x, double alpha) {
  // A file holds the attribute as a float, which is too coarse for float64.
  if (x.dtype() == DType::kFloat64 && static_cast<float>(alpha) != alpha)
    return Select(Apply("Greater", {x, Like(x, 0)}), Op("Relu", x), x * alpha);
  return Apply("LeakyRelu",
               {IsInteger(x.dtype()) ? Cast(x, DType::kFloat32) : x},
               {{"alpha", double{static_cast<float>(alpha)}}});
}

}  // namespace tfn
