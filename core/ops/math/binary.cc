// Element-wise ops of several inputs.

#include <array>
#include <cmath>
#include <optional>

#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/math/complex.h"
#include "core/program/complex_terms.h"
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

std::optional<double> RealConstant(Term x) {
  if (!x.constant() || x.rank() != 0 || IsComplex(x.dtype()))
    return std::nullopt;
  return DoubleAt(x.constant(), 0);
}

// `kOp` of the two, which multiplies or divides, or 0 where `x` is 0.
template <tfn_op kOp>
Term KeepingZero(Term x, Term y) {
  const double number = RealConstant(y).value_or(0);
  if (number == 0 || !std::isfinite(number))
    return ZeroWhereZero(x, prim::Binary(kOp, x, y));
  // With such a number only the sign of a zero needs care.
  return number > 0 ? prim::Binary(kOp, x + 0.0, y)
                    : prim::Binary(kOp, 0.0 - x, prim::Like(y, -number));
}

Term Power(Term x, Term y) {
  const std::optional<double> n = RealConstant(y);
  if (n == 1) return x;
  if (n == 2) return x * x;
  if (n == 3 && SizeOf(x.dtype()) > 2) return x * x * x;
  return prim::Binary(TFN_OP_POW, x, y);
}

Term TruncatedQuotient(Term x, Term y) {
  const Term q = x / y;
  if (IsInteger(q.dtype())) return q;
  return prim::Select(prim::Less(q, prim::Like(q, 0)),
                      prim::Unary(TFN_OP_CEIL, q),
                      prim::Unary(TFN_OP_FLOOR, q));
}

Term SquaredDistance(Term x, Term y) {
  const Term d = x - y;
  if (!IsComplex(d.dtype())) return d * d;
  const auto [real, imag] = prim::PartsOf(d);
  return prim::Cast(real * real + imag * imag, d.dtype());
}

// Floats of one sign are in the order of their bits. The comparisons that must
// tell a subnormal number from 0 are on those, as a GPU may flush it.
Term NextAfter(Term x, Term y) {
  const DType whole =
      x.dtype() == DType::kFloat64 ? DType::kInt64 : DType::kInt32;
  const auto read_as = [](Term term, DType dtype) {
    return term.builder().Emit(TFN_OP_RESHAPE, {term}, {},
                               {dtype, term.shape()});
  };
  const Term zero = x.builder().Scalar(whole, 0);
  const Term sign = prim::Like(
      zero, -std::ldexp(1.0, 8 * static_cast<int>(SizeOf(whole)) - 1));
  // Its own inverse, but that both zeros become 0.
  const auto ordered = [&](Term bits) {
    return prim::Select(prim::Less(bits, zero), sign - bits, bits);
  };
  const Term bits = read_as(x, whole);
  const Term goal = read_as(y, whole);
  const Term from = ordered(bits);
  const Term to = ordered(goal);
  const Term step = prim::Select(prim::Less(from, to), from + 1, from - 1);
  const Term next =
      prim::Select(prim::Equal(from, to), goal,
                   prim::Select(prim::Equal(step, zero), prim::And(bits, sign),
                                ordered(step)));
  return prim::Select(prim::And(prim::Equal(x, x), prim::Equal(y, y)),
                      read_as(next, x.dtype()), x + y);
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
  const Value jumps = LogicalAnd(IsZero(x), LogicalNot(HasFiniteParts(factor)));
  return g.Unless(jumps) * factor;
}

// The gradient of `d` for abs(d)^2, whose imaginary part does not vary.
Cotangent SquaredLength(G g, V d) {
  return Cotangent(Cast(Real(g.value()), d.dtype())) * 2 * Conj(d);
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
  const Value has_log =
      IsComplex(x.dtype()) ? NotEqual(x, Like(x, 0)) : Greater(x, Like(x, 0));
  return g * z * Log(Select(has_log, x, 1));
}

// clang-format off
constexpr auto kBinaryOps = std::to_array<BinaryOp>({
    {"AddV2", {}, kArithmetic, Primitive<TFN_OP_ADD>, Same, Same},
    {"Add", {}, kArithmetic | kStrings, Primitive<TFN_OP_ADD>, Same, Same},
    {"Sub", {"tf.subtract tf.math.subtract", kXY, "`x - y`.", "tf.subtract([5, 3], 1) -> [4, 2]"},
     kArithmetic, Primitive<TFN_OP_SUB>, Same, [](G g, V, V, V) { return -g; }},
    {"Mul", {"tf.multiply tf.math.multiply", kXY, "`x * y`.", "tf.multiply([1, 2], 3) -> [3, 6]"},
     kArithmetic, Primitive<TFN_OP_MUL>,
     [](G g, V, V y, V) { return g * y; }, [](G g, V x, V, V) { return g * x; }},
    {"RealDiv", {"tf.realdiv", kXY, "`x / y`, in the dtype of the two.", "tf.realdiv(1.0, 4.0) -> 0.25"},
     kArithmetic, Primitive<TFN_OP_DIV>, OverY, Quotient},
    {"Div", {}, kArithmetic, Primitive<TFN_OP_DIV>, OverY, Quotient},
    {"FloorDiv", {"tf.math.floordiv", kXY, "`x // y`, rounded towards minus infinity.", "tf.math.floordiv(-7, 2) -> -4"},
     kNumbers, Primitive<TFN_OP_FLOOR_DIV>},
    {"FloorMod", {"tf.math.floormod tf.math.mod", kXY, "`x % y`, with the sign of `y`.", "tf.math.floormod(-7, 2) -> 1"},
     kNumbers, Primitive<TFN_OP_FLOOR_MOD>,
     Same, [](G g, V x, V y, V) { return -g * FloorDiv(x, y); }},
    {"Mod", {}, kFloats | kIndices, Primitive<TFN_OP_REM>, Same, Remainder},
    {"TruncateMod", {"tf.truncatemod", kXY, "The remainder of `truncatediv`, with the sign of `x`.", "tf.truncatemod(-7, 2) -> -1"},
     kFloats | kIndices, Primitive<TFN_OP_REM>, Same, Remainder},
    {"TruncateDiv", {"tf.truncatediv", kXY, "`x / y`, rounded towards 0.", "tf.truncatediv(-7, 2) -> -3"},
     kNumbers, TruncatedQuotient},
    {"Pow", {"tf.pow tf.math.pow", kXY, "`x ** y`.", "tf.pow([2, 3], 2) -> [4, 9]"},
     kInexact | kSigned, Power, PowerBase, PowerExponent},
    {"Maximum", {"tf.maximum tf.math.maximum", kXY, "The greater of the two; NaN if either is.", "tf.maximum([1, 5], 3) -> [3, 5]"},
     kNumbers, prim::Max,
     [](G g, V x, V y, V) { return g.Where(GreaterEqual(x, y)); },
     [](G g, V x, V y, V) { return g.Unless(GreaterEqual(x, y)); }},
    {"Minimum", {"tf.minimum tf.math.minimum", kXY, "The lesser of the two; NaN if either is.", "tf.minimum([1, 5], 3) -> [1, 3]"},
     kNumbers, prim::Min,
     [](G g, V x, V y, V) { return g.Where(LessEqual(x, y)); },
     [](G g, V x, V y, V) { return g.Unless(LessEqual(x, y)); }},
    {"SquaredDifference", {"tf.math.squared_difference", kXY, "`abs(x - y) ** 2`, in the dtype of the two.", "tf.math.squared_difference(5, 2) -> 9"},
     kInexact | kIndices, SquaredDistance,
     [](G g, V x, V y, V) { return SquaredLength(g, x - y); }, [](G g, V x, V y, V) { return SquaredLength(g, y - x); }},
    {"Atan2", {"tf.atan2 tf.math.atan2", "y, x, name=None", "The angle of each point `(x, y)`, from -pi to pi.", "tf.atan2(1.0, -1.0) -> 2.3562"},
     kFloats, Primitive<TFN_OP_ATAN2>,
     [](G g, V y, V x, V) { return Angle(g, x, y, &ScaledPoint::x); },
     [](G g, V y, V x, V) { return Angle(-g, x, y, &ScaledPoint::y); }, "y: T, x: T -> z: T"},
    {"DivNoNan", {}, kInexact, [](Term x, Term y) { return ZeroWhereZero(y, x / y); },
     [](G g, V, V y, V) { return g.Unless(IsZero(y)) / y; },
     [](G g, V x, V y, V z) { return Quotient(g.Unless(IsZero(y)), x, y, z); }},
    {"MulNoNan", {"tf.math.multiply_no_nan", kXY, "`x * y`, or 0 where `y` is 0.", "tf.math.multiply_no_nan(math.inf, 0.0) -> 0.0"},
     kInexact, [](Term x, Term y) { return KeepingZero<TFN_OP_MUL>(y, x); },
     [](G g, V, V y, V) { return g.TimesOrZero(y); },
     [](G g, V x, V, V) { return g * x; }},
    {"Xlogy", {"tf.math.xlogy", kXY, "`x * log(y)`, or 0 where `x` is 0.", "tf.math.xlogy(0.0, 0.0) -> 0.0"},
     kInexact, [](Term x, Term y) { return ZeroWhereZero(x, x * prim::Log(y)); },
     [](G g, V x, V y, V) { return Multiplier(g, x, Log(y)); },
     [](G g, V x, V y, V) { return g * Op("Xdivy", x, y); }},
    {"Xlog1py", {"tf.math.xlog1py", kXY, "`x * log1p(y)`, or 0 where `x` is 0.", "tf.math.xlog1py(0.0, -1.0) -> 0.0"},
     kInexact, [](Term x, Term y) { return ZeroWhereZero(x, x * prim::Unary(TFN_OP_LOG1P, y)); },
     [](G g, V x, V y, V) { return Multiplier(g, x, Log1p(y)); },
     [](G g, V x, V y, V) { return g * Op("Xdivy", x, y + 1); }},
    {"NextAfter", {"tf.math.nextafter", "x1, x2, name=None", "The float that follows `x1` in the direction of `x2`.", "tf.math.nextafter(16777216.0, math.inf) -> 16777218.0"},
     SetOf(DType::kFloat32, DType::kFloat64), NextAfter,
     Same, [](G g, V, V, V) { return Cotangent(ZerosLike(g.value())); }, "x1: T, x2: T -> output: T"},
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

void BatchEquality(BatchContext& c) {
  if (c.attr<bool>("incompatible_shape_error")) return BatchElementwise(c);
  const PartialShape x = c.row_shape(0);
  const PartialShape y = c.row_shape(1);
  if (!Broadcast(x, y).ok()) {
    return c.SetOutput(0, Constant(Tensor::Scalar(c.op().name == "NotEqual")),
                       false);
  }
  const bool broadcasts =
      (x.is_known() && y.is_known()) || x.rank() == 0 || y.rank() == 0;
  broadcasts ? BatchElementwise(c) : c.RowByRow();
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
                  .batch = BatchEquality,
              }));
}

Value LogicalXor(const Value& x, const Value& y) {
  return LogicalAnd(LogicalOr(x, y), LogicalNot(LogicalAnd(x, y)));
}

const Registration kRegistration([] {
  DefineTable();
  const OpDef& xdivy = RegisterOp({
      .name = "Xdivy",
      .signature = "x: T, y: T -> z: T",
      .types = {{"T", kInexact}},
      .attrs = {{"_linear", false}},
      .op_class = OpClass::kElementwise,
      .infer = InferBroadcast,
      .lower =
          [](LowerContext& c) {
            return c.Output(KeepingZero<TFN_OP_DIV>(c.input(0), c.input(1)));
          },
      .gradient = XdivyGradient,
  });
  RegisterApi({"tf.math.xdivy", kXY, "`x / y`, or 0 where `x` is 0.",
               "tf.math.xdivy(0.0, 0.0) -> 0.0"},
              xdivy);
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
                     .types = {{"T", kInexact}},
                     .attrs = {{"tolerance", 1e-5}}},
                    [](const ExpandContext& c) {
                      const Value gap = Modulus(c[0] - c[1]);
                      return Less(gap, Like(gap, c.attr<double>("tolerance")));
                    });
  RegisterExpansion(
      {.name = "ClipByValue",
       .signature = "t: T, clip_value_min: T, clip_value_max: T -> output: T"},
      [](const ExpandContext& c) {
        const auto clipped = [&](Value (*part)(V)) {
          return ClipByValue(part(c[0]), part(c[1]), part(c[2]));
        };
        return IsComplex(c[0].dtype()) ? Complex(clipped(Real), clipped(Imag))
                                       : clipped(Real);
      });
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
