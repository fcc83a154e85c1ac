// Element-wise ops of one input, activations included.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/ops/nn.h"
#include "core/ops/op_kit.h"

namespace tfn {
namespace {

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
  // The gradient of x, from that of y. Null for an op through which none flows.
  Value (*gradient)(V g, V x, V y) = nullptr;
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
Term Relu(Term x) { return prim::Max(x, prim::Like(x, 0)); }

Value Op(std::string_view name, V x) { return Apply(name, {x}); }
Value Above(V x, double bound) { return Apply("Greater", {x, Like(x, bound)}); }
Value Below(V x, double bound) { return Apply("Less", {x, Like(x, bound)}); }

// clang-format off
constexpr auto kUnaryOps = std::to_array<UnaryOp>({
    {"Neg", "negative", kFloats | kSigned, Primitive<TFN_OP_NEG>, [](V g, V, V) { return -g; }},
    {"Abs", "abs", kFloats | kSigned, Abs, [](V g, V x, V) { return g * Op("Sign", x); }},
    {"Sign", "sign", kFloats | kSigned, Primitive<TFN_OP_SIGN>, [](V g, V, V) { return ZerosLike(g); }},
    {"Square", "square", kNumbers, [](Term x) { return x * x; }, [](V g, V x, V) { return g * (x * 2); }},
    {"Reciprocal", "reciprocal", kFloats, [](Term x) { return 1 / x; }, [](V g, V, V y) { return -g * y * y; }},
    {"Sqrt", "sqrt", kFloats, Primitive<TFN_OP_SQRT>, [](V g, V, V y) { return g * 0.5 / y; }},
    {"Rsqrt", "rsqrt", kFloats, Primitive<TFN_OP_RSQRT>, [](V g, V, V y) { return g * -0.5 * y * y * y; }},
    {"Exp", "exp", kFloats, Primitive<TFN_OP_EXP>, [](V g, V, V y) { return g * y; }},
    {"Expm1", "expm1", kFloats, Primitive<TFN_OP_EXPM1>, [](V g, V x, V) { return g * Op("Exp", x); }},
    {"Log", "log", kFloats, Primitive<TFN_OP_LOG>, [](V g, V x, V) { return g / x; }},
    {"Log1p", "log1p", kFloats, Primitive<TFN_OP_LOG1P>, [](V g, V x, V) { return g / (x + 1); }},
    {"Sin", "sin", kFloats, Primitive<TFN_OP_SIN>, [](V g, V x, V) { return g * Op("Cos", x); }},
    {"Cos", "cos", kFloats, Primitive<TFN_OP_COS>, [](V g, V x, V) { return -g * Op("Sin", x); }},
    {"Tan", "tan", kFloats, Primitive<TFN_OP_TAN>, [](V g, V, V y) { return g * (y * y + 1); }},
    {"Asin", "asin", kFloats, Primitive<TFN_OP_ASIN>, [](V g, V x, V) { return g * Op("Rsqrt", 1 - x * x); }},
    {"Acos", "acos", kFloats, Primitive<TFN_OP_ACOS>, [](V g, V x, V) { return -g * Op("Rsqrt", 1 - x * x); }},
    {"Atan", "atan", kFloats, Primitive<TFN_OP_ATAN>, [](V g, V x, V) { return g / (x * x + 1); }},
    {"Sinh", "sinh", kFloats, Primitive<TFN_OP_SINH>, [](V g, V x, V) { return g * Op("Cosh", x); }},
    {"Cosh", "cosh", kFloats, Primitive<TFN_OP_COSH>, [](V g, V x, V) { return g * Op("Sinh", x); }},
    {"Tanh", "tanh", kFloats, Primitive<TFN_OP_TANH>, [](V g, V, V y) { return g * (1 - y * y); }},
    {"Asinh", "asinh", kFloats, Primitive<TFN_OP_ASINH>, [](V g, V, V y) { return g / Op("Cosh", y); }},
    {"Acosh", "acosh", kFloats, Primitive<TFN_OP_ACOSH>, [](V g, V, V y) { return g / Op("Sinh", y); }},
    {"Atanh", "atanh", kFloats, Primitive<TFN_OP_ATANH>, [](V g, V x, V) { return g / (1 - x * x); }},
    {"Sigmoid", "sigmoid", kFloats, Primitive<TFN_OP_SIGMOID>, [](V g, V, V y) { return g * y * (1 - y); }},
    {"Erf", "erf", kFloats, Primitive<TFN_OP_ERF>, [](V g, V x, V) { return g * kErfSlope * Op("Exp", -x * x); }},
    {"Erfc", "erfc", kFloats, Primitive<TFN_OP_ERFC>, [](V g, V x, V) { return g * -kErfSlope * Op("Exp", -x * x); }},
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
     [](V g, V, V y) { return Select(Above(y, 0), g, 0); }, kActivation},
    {"Relu6", "relu6", kNumbers, [](Term x) { return prim::Min(Relu(x), prim::Like(x, 6)); },
     [](V g, V, V y) { return Select(Apply("LogicalAnd", {Above(y, 0), Below(y, 6)}), g, 0); }, kActivation},
    {"Elu", "elu", kFloats,
     [](Term x) { return prim::Select(IsNegative(x), prim::Unary(TFN_OP_EXPM1, x), x); },
     [](V g, V, V y) { return g * Select(Below(y, 0), y + 1, 1); }, kActivation},
    {"Selu", "selu", kFloats,
     [](Term x) { return prim::Select(IsNegative(x), prim::Unary(TFN_OP_EXPM1, x) * kSeluScaleAlpha, x * kSeluScale); },
     [](V g, V, V y) { return g * Select(Below(y, 0), y + kSeluScaleAlpha, kSeluScale); }, kActivation},
    {"Softplus", "softplus", kFloats,
     [](Term x) { return Relu(x) + prim::Unary(TFN_OP_LOG1P, prim::Exp(-Abs(x))); },
     [](V g, V x, V) { return g * Op("Sigmoid", x); }, kActivation},
    {"Softsign", "softsign", kFloats, [](Term x) { return x / (Abs(x) + 1); },
     [](V g, V x, V) { return g / Op("Square", Op("Abs", x) + 1); }, kActivation},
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
                return op.gradient(c.grad(), c.input(0), c.output());
              });
            },
    });
    if (!op.builder.empty()) RegisterBuilder(op.builder, def);
  }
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
            return c.Output(prim::Select(prim::Less(prim::Like(x, 0), x), x,
                                         x * c.attr<double>("alpha")));
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return Select(Above(c.input(0), 0), c.grad(),
                            c.grad() * c.attr<double>("alpha"));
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
  // A file holds the attribute as a float.
  return Apply("LeakyRelu",
               {IsInteger(x.dtype()) ? Cast(x, DType::kFloat32) : x},
               {{"alpha", double{static_cast<float>(alpha)}}});
}

}  // namespace tfn
