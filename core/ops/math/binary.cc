// Element-wise ops of several inputs.

#include <array>
#include <cmath>

#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using G = const Cotangent&;
using V = const Value&;

struct BinaryOp {
  std::string_view name;
  ApiDef api;  // Empty if no builder is just this op.
  DTypeSet dtypes;
  Term (*lower)(Term x, Term y);
  // The gradients of x and y, from that of z, before they are summed over the
  // axes of their broadcast. Null where none flows.
  Cotangent (*dx)(G g, V x, V y, V z) = nullptr;
  Cotangent (*dy)(G g, V x, V y, V z) = nullptr;
  std::string_view signature = "x: T, y: T -> z: T";
};

constexpr std::string_view kXY = "x, y, name=None";
constexpr std::string_view kComparison = "x: T, y: T -> z: bool";
constexpr std::string_view kLogical = "x: bool, y: bool -> z: bool";

template <tfn_op kOp>
Term Primitive(Term x, Term y) {
  return prim::Binary(kOp, x, y);
}

template <tfn_op kOp>
Term Swapped(Term x, Term y) {
  return prim::Binary(kOp, y, x);
}

Term ZeroWhereZero(Term test, Term value) {
  return prim::Select(prim::Equal(test, prim::Like(test, 0)),
                      prim::Like(value, 0), value);
}

// `kOp` of the two, which multiplies or divides, or 0 where `x` is 0.
template <tfn_op kOp>
Term KeepingZero(Term x, Term y) {
  const Tensor constant = y.constant();
  const double number = constant && y.rank() == 0 ? DoubleAt(constant, 0) : 0;
  if (number == 0 || !std::isfinite(number))
    return ZeroWhereZero(x, prim::Binary(kOp, x, y));
  // With such a number only the sign of a zero needs care.
  return number > 0 ? prim::Binary(kOp, x + 0.0, y)
                    : prim::Binary(kOp, 0.0 - x, prim::Like(y, -number));
}

Term Power(Term x, Term y) {
  const Tensor exponent = y.constant();
  if (exponent && y.rank() == 0) {
    const double n = DoubleAt(exponent, 0);
    if (n == 1) return x;
    if (n == 2) return x * x;
    if (n == 3 && SizeOf(x.dtype()) > 2) return x * x * x;
  }
  return prim::Binary(TFN_OP_POW, x, y);
}

Term TruncatedQuotient(Term x, Term y) {
  const Term q = x / y;
  if (IsInteger(q.dtype())) return q;
  return prim::Select(prim::Less(q, prim::Like(q, 0)),
                      prim::Unary(TFN_OP_CEIL, q),
                      prim::Unary(TFN_OP_FLOOR, q));
}

Value Op(std::string_view name, V x, V y) { return Apply(name, {x, y}); }
Value IsZero(V x) { return Equal(x, Like(x, 0)); }

Cotangent Same(G g, V, V, V) { return g; }
Cotangent OverY(G g, V, V y, V) { return g / y; }
Cotangent Quotient(G g, V, V y, V z) { return -(g / y) * z; }
Cotangent Remainder(G g, V x, V y, V) { return -g * Op("TruncateDiv", x, y); }

// The gradient of x for x * factor, in an op that gives 0 where x is 0. If the
// factor is not finite there, the op jumps and has no slope, and 0 is passed.
Cotangent Multiplier(G g, V x, V factor) {
  const Value jumps = LogicalAnd(IsZero(x), LogicalNot(IsFinite(factor)));
  return g.Unless(jumps) * factor;
}

// The gradient of one coordinate of an angle, whose `other` one is given.
Cotangent Angle(G g, V x, V y, Value ScaledPoint::* other) {
  const ScaledPoint point = ScaledPoint::Of(x, y);
  return g / point.squares / point.scale * point.*other;
}

// Integers are divided as floats.
Value TrueDivision(std::string_view op, V x, V y) {
  if (!IsInteger(x.dtype()) || x.dtype() != y.dtype()) return Op(op, x, y);
  const DType dtype =
      SizeOf(x.dtype()) <= 2 ? DType::kFloat32 : DType::kFloat64;
  return Op(op, Cast(x, dtype), Cast(y, dtype));
}

bool IsNonzeroNumber(V x) {
  if (x.rank() != 0 || (x.is_eager() && x.tensor().memory() != nullptr))
    return false;
  const Tensor number = x.static_value();
  return number && DoubleAt(number, 0) != 0;
}

Cotangent PowerBase(G g, V x, V y, V) {
  // x^0 is flat even at 0, where x^-1 is not finite.
  const Value base =
      IsNonzeroNumber(y)
          ? x
          : Select(LogicalAnd(IsZero(x), IsZero(y)), Like(x, 1), x);
  return g * y * Pow(base, y - 1);
}

Cotangent PowerExponent(G g, V x, V, V z) {
  return g * z * Log(Select(Greater(x, Like(x, 0)), x, 1));
}

// clang-format off
constexpr auto kBinaryOps = std::to_array<BinaryOp>({
    {"AddV2", {}, kNumbers, Primitive<TFN_OP_ADD>, Same, Same},
    {"Add", {}, kNumbers | kStrings, Primitive<TFN_OP_ADD>, Same, Same},
    {"Sub", {"tf.subtract tf.math.subtract", kXY, "`x - y`.", "tf.subtract([5, 3], 1) -> [4, 2]"},
     kNumbers, Primitive<TFN_OP_SUB>, Same, [](G g, V, V, V) { return -g; }},
    {"Mul", {"tf.multiply tf.math.multiply", kXY, "`x * y`.", "tf.multiply([1, 2], 3) -> [3, 6]"},
     kNumbers, Primitive<TFN_OP_MUL>,
     [](G g, V, V y, V) { return g * y; }, [](G g, V x, V, V) { return g * x; }},
    {"RealDiv", {}, kNumbers, Primitive<TFN_OP_DIV>, OverY, Quotient},
    {"Div", {}, kNumbers, Primitive<TFN_OP_DIV>, OverY, Quotient},
    {"FloorDiv", {"tf.math.floordiv", kXY, "`x // y`, rounded towards minus infinity.", "tf.math.floordiv(-7, 2) -> -4"},
     kNumbers, Primitive<TFN_OP_FLOOR_DIV>},
    {"FloorMod", {"tf.math.floormod tf.math.mod", kXY, "`x % y`, with the sign of `y`.", "tf.math.floormod(-7, 2) -> 1"},
     kNumbers, Primitive<TFN_OP_FLOOR_MOD>,
     Same, [](G g, V x, V y, V) { return -g * FloorDiv(x, y); }},
    {"Mod", {}, kFloats | kIndices, Primitive<TFN_OP_REM>, Same, Remainder},
    {"TruncateMod", {}, kFloats | kIndices, Primitive<TFN_OP_REM>, Same, Remainder},
    {"TruncateDiv", {}, kNumbers, TruncatedQuotient},
    {"Pow", {"tf.pow tf.math.pow", kXY, "`x ** y`.", "tf.pow([2, 3], 2) -> [4, 9]"},
     kFloats | kSigned, Power, PowerBase, PowerExponent},
    {"Maximum", {"tf.maximum tf.math.maximum", kXY, "The greater of the two; NaN if either is.", "tf.maximum([1, 5], 3) -> [3, 5]"},
     kNumbers, prim::Max,
     [](G g, V x, V y, V) { return g.Where(GreaterEqual(x, y)); },
     [](G g, V x, V y, V) { return g.Unless(GreaterEqual(x, y)); }},
    {"Minimum", {"tf.minimum tf.math.minimum", kXY, "The lesser of the two; NaN if either is.", "tf.minimum([1, 5], 3) -> [1, 3]"},
     kNumbers, prim::Min,
     [](G g, V x, V y, V) { return g.Where(LessEqual(x, y)); },
     [](G g, V x, V y, V) { return g.Unless(LessEqual(x, y)); }},
    {"SquaredDifference", {"tf.math.squared_difference", kXY, "`(x - y) ** 2`.", "tf.math.squared_difference(5, 2) -> 9"},
     kFloats | kIndices,
     [](Term x, Term y) { const Term d = x - y; return d * d; },
     [](G g, V x, V y, V) { return g * 2 * (x - y); }, [](G g, V x, V y, V) { return g * 2 * (y - x); }},
    {"Atan2", {"tf.atan2 tf.math.atan2", "y, x, name=None", "The angle of each point `(x, y)`, from -pi to pi.", "tf.atan2(1.0, -1.0) -> 2.3562"},
     kFloats, Primitive<TFN_OP_ATAN2>,
     [](G g, V y, V x, V) { return Angle(g, x, y, &ScaledPoint::x); },
     [](G g, V y, V x, V) { return Angle(-g, x, y, &ScaledPoint::y); }, "y: T, x: T -> z: T"},
    {"DivNoNan", {}, kFloats, [](Term x, Term y) { return ZeroWhereZero(y, x / y); },
     [](G g, V, V y, V) { return g.Unless(IsZero(y)) / y; },
     [](G g, V x, V y, V z) { return Quotient(g.Unless(IsZero(y)), x, y, z); }},
    {"MulNoNan", {"tf.math.multiply_no_nan", kXY, "`x * y`, or 0 where `y` is 0.", "tf.math.multiply_no_nan(math.inf, 0.0) -> 0.0"},
     kFloats, [](Term x, Term y) { return KeepingZero<TFN_OP_MUL>(y, x); },
     [](G g, V, V y, V) { return g.TimesOrZero(y); },
     [](G g, V x, V, V) { return g * x; }},
    {"Xlogy", {"tf.math.xlogy", kXY, "`x * log(y)`, or 0 where `x` is 0.", "tf.math.xlogy(0.0, 0.0) -> 0.0"},
     kFloats, [](Term x, Term y) { return ZeroWhereZero(x, x * prim::Log(y)); },
     [](G g, V x, V y, V) { return Multiplier(g, x, Log(y)); },
     [](G g, V x, V y, V) { return g * Op("Xdivy", x, y); }},
    {"Xlog1py", {}, kFloats, [](Term x, Term y) { return ZeroWhereZero(x, x * prim::Unary(TFN_OP_LOG1P, y)); },
     [](G g, V x, V y, V) { return Multiplier(g, x, Log1p(y)); },
     [](G g, V x, V y, V) { return g * Op("Xdivy", x, y + 1); }},
    {"BitwiseAnd", {"tf.bitwise.bitwise_and", kXY, "`x & y`.", "tf.bitwise.bitwise_and(6, 3) -> 2"},
     kIntegers, Primitive<TFN_OP_AND>},
    {"BitwiseOr", {"tf.bitwise.bitwise_or", kXY, "`x | y`.", "tf.bitwise.bitwise_or(6, 3) -> 7"},
     kIntegers, Primitive<TFN_OP_OR>},
    {"BitwiseXor", {"tf.bitwise.bitwise_xor", kXY, "`x ^ y`.", "tf.bitwise.bitwise_xor(6, 3) -> 5"},
     kIntegers, Primitive<TFN_OP_XOR>},
    {"LeftShift", {"tf.bitwise.left_shift", kXY, "`x << y`.", "tf.bitwise.left_shift(1, 3) -> 8"},
     kIntegers, Primitive<TFN_OP_SHL>},
    {"RightShift", {"tf.bitwise.right_shift", kXY, "`x >> y`.", "tf.bitwise.right_shift(8, 2) -> 2"},
     kIntegers, Primitive<TFN_OP_SHR>},
    {"LogicalAnd", {"tf.logical_and tf.math.logical_and", "x: truths, y: truths, name=None", "`x and y`.", "tf.logical_and([True, False], True) -> [True, False]"},
     kBools, Primitive<TFN_OP_AND>, nullptr, nullptr, kLogical},
    {"LogicalOr", {"tf.logical_or tf.math.logical_or", "x: truths, y: truths, name=None", "`x or y`.", "tf.logical_or([True, False], False) -> [True, False]"},
     kBools, Primitive<TFN_OP_OR>, nullptr, nullptr, kLogical},
    {"Less", {"tf.less tf.math.less", kXY, "`x < y`.", "tf.less([1, 2], 2) -> [True, False]"},
     kNumbers, Primitive<TFN_OP_LT>, nullptr, nullptr, kComparison},
    {"LessEqual", {"tf.less_equal tf.math.less_equal", kXY, "`x <= y`.", "tf.less_equal([1, 2], 2) -> [True, True]"},
     kNumbers, Primitive<TFN_OP_LE>, nullptr, nullptr, kComparison},
    {"Greater", {"tf.greater tf.math.greater", kXY, "`x > y`.", "tf.greater([1, 2], 2) -> [False, False]"},
     kNumbers, Swapped<TFN_OP_LT>, nullptr, nullptr, kComparison},
    {"GreaterEqual", {"tf.greater_equal tf.math.greater_equal", kXY, "`x >= y`.", "tf.greater_equal([1, 2], 2) -> [False, True]"},
     kNumbers, Swapped<TFN_OP_LE>, nullptr, nullptr, kComparison},
});
// clang-format on

void DefineTable() {
  for (const BinaryOp& op : kBinaryOps) {
    const OpDef& def = RegisterOp({
        .name = op.name,
        .signature = op.signature,
        .types = {{"T", op.dtypes}},
        .op_class = OpClass::kElementwise,
        .infer = InferBroadcast,
        .lower =
            [&op](LowerContext& c) {
              return c.Output(op.lower(c.input(0), c.input(1)));
            },
        .gradient =
            [&op](GradientContext& c) {
              for (const int i : {0, 1}) {
                const auto rule = i == 0 ? op.dx : op.dy;
                if (rule == nullptr) continue;
                c.AddBroadcast(i, [&] {
                  return rule(Cotangent(c.grad()), c.input(0), c.input(1),
                              c.output())
                      .value();
                });
              }
            },
    });
    if (!op.api.names.empty()) RegisterApi(op.api, def);
  }
}

// At 0 / 0 the op jumps, and passes 0 to x. But one that divides a Cotangent is
// `_linear`, and has the slope 1 / y there too. TensorFlow ignores that
// attribute.
void XdivyGradient(GradientContext& c) {
  const Cotangent g(c.grad());
  const Value& y = c.input(1);
  c.AddBroadcast(0, [&] {
    if (c.attr<bool>("_linear")) return (g / y).value();
    return (g.Unless(LogicalAnd(IsZero(c.input(0)), IsZero(y))) / y).value();
  });
  c.AddBroadcast(1, [&] {
    return (-g).TimesOrZero(Apply("Xdivy", {c.output(), y}, c.attrs())).value();
  });
}

// Without `incompatible_shape_error`, shapes that do not broadcast are unequal.
void DefineEquality(std::string_view name, const ApiDef& api,
                    tfn_op primitive) {
  RegisterApi(api,
              RegisterOp({
                  .name = name,
                  .signature = kComparison,
                  .attrs = {{"incompatible_shape_error", true}},
                  .op_class = OpClass::kElementwise,
                  .infer =
                      [](InferContext& c) {
                        absl::Status status = InferBroadcast(c);
                        if (c.attr<bool>("incompatible_shape_error"))
                          return status;
                        if (!status.ok())
                          return c.Output(PartialShape::Scalar());
                        const bool is_sure =
                            (c.shape(0).is_known() && c.shape(1).is_known()) ||
                            c.shape(0).rank() == 0 || c.shape(1).rank() == 0;
                        return is_sure ? status : c.Output({});
                      },
                  .lower =
                      [primitive](LowerContext& c) {
                        if (!Broadcast(c.info(0).shape, c.info(1).shape).ok()) {
                          return c.Output(c.builder().Constant(
                              Tensor::Scalar(primitive == TFN_OP_NE)));
                        }
                        return c.Output(
                            prim::Binary(primitive, c.input(0), c.input(1)));
                      },
              }));
}

Value LogicalXor(const Value& x, const Value& y) {
  return LogicalAnd(LogicalOr(x, y), LogicalNot(LogicalAnd(x, y)));
}

const Registration kRegistration([] {
  DefineTable();
  RegisterOp({
      .name = "Xdivy",
      .signature = "x: T, y: T -> z: T",
      .types = {{"T", kFloats}},
      .attrs = {{"_linear", false}},
      .op_class = OpClass::kElementwise,
      .infer = InferBroadcast,
      .lower =
          [](LowerContext& c) {
            return c.Output(KeepingZero<TFN_OP_DIV>(c.input(0), c.input(1)));
          },
      .gradient = XdivyGradient,
  });
  DefineEquality("Equal",
                 {"tf.equal tf.math.equal", kXY, "`x == y`.",
                  "tf.equal([1, 2], 2) -> [False, True]"},
                 TFN_OP_EQ);
  DefineEquality("NotEqual",
                 {"tf.not_equal tf.math.not_equal", kXY, "`x != y`.",
                  "tf.not_equal([1, 2], 2) -> [True, False]"},
                 TFN_OP_NE);
  RegisterOp({
      .name = "SelectV2",
      .signature = "condition: bool, t: T, e: T -> output: T",
      .op_class = OpClass::kElementwise,
      .infer = InferBroadcast,
      .lower =
          [](LowerContext& c) {
            return c.Output(prim::Select(c.input(0), c.input(1), c.input(2)));
          },
      .gradient =
          [](GradientContext& c) {
            const Cotangent g(c.grad());
            c.AddBroadcast(1, [&] { return g.Where(c.input(0)).value(); });
            c.AddBroadcast(2, [&] { return g.Unless(c.input(0)).value(); });
          },
  });
  RegisterExpansion({.name = "ApproximateEqual",
                     .signature = "x: T, y: T -> z: bool",
                     .types = {{"T", kFloats}},
                     .attrs = {{"tolerance", 1e-5}}},
                    [](const ExpandContext& c) {
                      return Less(Abs(c[0] - c[1]),
                                  Like(c[0], c.attr<double>("tolerance")));
                    });
  RegisterExpansion(
      {.name = "ClipByValue",
       .signature = "t: T, clip_value_min: T, clip_value_max: T -> output: T"},
      [](const ExpandContext& c) { return ClipByValue(c[0], c[1], c[2]); });
  RegisterApi({.names = "tf.add tf.math.add",
               .parameters = "x, y, name=None",
               .doc = "`x + y`.",
               .example = "tf.add([1, 2], 3) -> [4, 5]"},
              [](const Value& x, const Value& y) { return x + y; });
  RegisterApi({.names = "tf.divide tf.math.divide tf.truediv tf.math.truediv",
               .parameters = "x, y, name=None",
               .doc = "`x / y`. Integers give floats.",
               .example = "tf.divide([1, 3], 2) -> [0.5, 1.5]"},
              Divide);
  RegisterApi(
      {.names = "tf.math.divide_no_nan",
       .parameters = "x, y, name=None",
       .doc = "`x / y`, or 0 where `y` is 0.",
       .example = "tf.math.divide_no_nan(1.0, [2.0, 0.0]) -> [0.5, 0.0]"},
      [](V x, V y) { return TrueDivision("DivNoNan", x, y); });
  RegisterApi(
      {.names = "tf.math.logical_xor",
       .parameters = "x: truths, y: truths, name='LogicalXor'",
       .doc = "Whether just one of the two holds.",
       .example = "tf.math.logical_xor([True, False], True) -> [False, True]"},
      LogicalXor);
  RegisterApi({.names = "tf.clip_by_value",
               .parameters = "t, clip_value_min, clip_value_max, name=None",
               .doc = "`t`, with each element brought between the two bounds.",
               .example = "tf.clip_by_value([1, 5, 9], 2, 6) -> [2, 5, 6]"},
              ClipByValue);
});

}  // namespace

Value operator+(const Value& x, const Value& y) {
  return Op(x.dtype() == DType::kString ? "Add" : "AddV2", x, y);
}
Value operator-(const Value& x, const Value& y) { return Op("Sub", x, y); }
Value operator*(const Value& x, const Value& y) { return Op("Mul", x, y); }
Value operator/(const Value& x, const Value& y) {
  return Op(IsInteger(x.dtype()) ? "Div" : "RealDiv", x, y);
}

Value Divide(const Value& x, const Value& y) {
  return TrueDivision("RealDiv", x, y);
}

Value ClipByValue(const Value& x, const Value& low, const Value& high) {
  Value clipped = Maximum(Minimum(x, high), low);
  if (!clipped.ok() || x.shape().Intersect(clipped.shape())) return clipped;
  return ValueError("clip_by_value: bounds of the shapes ", low.shape(),
                    " and ", high.shape(), " do not fit a tensor of shape ",
                    x.shape());
}

Value Select(const Aux& condition, const Value& x, const Value& y) {
  return Apply("SelectV2", {condition, x, y});
}

}  // namespace tfn
