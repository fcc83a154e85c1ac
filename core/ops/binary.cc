// Element-wise ops of several inputs.

#include <array>

#include "core/ops/op_kit.h"

namespace tfn {
namespace {

using V = const Value&;

struct BinaryOp {
  std::string_view name;
  std::string_view builder;  // Empty if it has none.
  DTypeSet dtypes;
  Term (*lower)(Term x, Term y);
  // The gradients of x and y, from that of z, before they are summed over the
  // axes of their broadcast. Null where none flows.
  Value (*dx)(V g, V x, V y, V z) = nullptr;
  Value (*dy)(V g, V x, V y, V z) = nullptr;
  std::string_view signature = "x: T, y: T -> z: T";
};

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
Value Same(V g, V, V, V) { return g; }
Value OverY(V g, V, V y, V) { return g / y; }
Value Quotient(V g, V, V y, V z) { return -g * z / y; }

Value Remainder(V g, V x, V y, V) { return -g * Op("TruncateDiv", x, y); }
Value IsNotZero(V x) { return Cast(Op("NotEqual", x, Like(x, 0)), x.dtype()); }

// Integers are divided as floats.
Value TrueDivision(std::string_view op, V x, V y) {
  if (!IsInteger(x.dtype()) || x.dtype() != y.dtype()) return Op(op, x, y);
  const DType dtype =
      SizeOf(x.dtype()) <= 2 ? DType::kFloat32 : DType::kFloat64;
  return Op(op, Cast(x, dtype), Cast(y, dtype));
}

Value PowerBase(V g, V x, V y, V) {
  // x^0 is flat even at 0, where x^-1 is not finite.
  const Value is_flat = Op("Equal", y, Like(y, 0));
  return g * y * Op("Pow", x, Select(is_flat, Like(y, 1), y - 1));
}

Value PowerExponent(V g, V x, V, V z) {
  return g * z * Apply("Log", {Select(Op("Greater", x, Like(x, 0)), x, 1)});
}

Value Unless(V condition, V g) { return Select(condition, Like(g, 0), g); }

// clang-format off
constexpr auto kBinaryOps = std::to_array<BinaryOp>({
    {"AddV2", "", kNumbers, Primitive<TFN_OP_ADD>, Same, Same},
    {"Add", "", kNumbers | kStrings, Primitive<TFN_OP_ADD>, Same, Same},
    {"Sub", "subtract", kNumbers, Primitive<TFN_OP_SUB>, Same, [](V g, V, V, V) { return -g; }},
    {"Mul", "multiply", kNumbers, Primitive<TFN_OP_MUL>,
     [](V g, V, V y, V) { return g * y; }, [](V g, V x, V, V) { return g * x; }},
    {"RealDiv", "", kNumbers, Primitive<TFN_OP_DIV>, OverY, Quotient},
    {"Div", "", kNumbers, Primitive<TFN_OP_DIV>, OverY, Quotient},
    {"FloorDiv", "floordiv", kNumbers, Primitive<TFN_OP_FLOOR_DIV>},
    {"FloorMod", "floormod", kNumbers, Primitive<TFN_OP_FLOOR_MOD>,
     Same, [](V g, V x, V y, V) { return -g * Op("FloorDiv", x, y); }},
    {"Mod", "", kFloats | kIndices, Primitive<TFN_OP_REM>, Same, Remainder},
    {"TruncateMod", "", kFloats | kIndices, Primitive<TFN_OP_REM>, Same, Remainder},
    {"TruncateDiv", "", kNumbers, TruncatedQuotient},
    {"Pow", "pow", kFloats | kSigned, Power, PowerBase, PowerExponent},
    {"Maximum", "maximum", kNumbers, prim::Max,
     [](V g, V x, V y, V) { return Select(Op("GreaterEqual", x, y), g, 0); },
     [](V g, V x, V y, V) { return Unless(Op("GreaterEqual", x, y), g); }},
    {"Minimum", "minimum", kNumbers, prim::Min,
     [](V g, V x, V y, V) { return Select(Op("LessEqual", x, y), g, 0); },
     [](V g, V x, V y, V) { return Unless(Op("LessEqual", x, y), g); }},
    {"SquaredDifference", "squared_difference", kFloats | kIndices,
     [](Term x, Term y) { const Term d = x - y; return d * d; },
     [](V g, V x, V y, V) { return g * 2 * (x - y); }, [](V g, V x, V y, V) { return g * 2 * (y - x); }},
    {"Atan2", "atan2", kFloats, Primitive<TFN_OP_ATAN2>,
     [](V g, V y, V x, V) { return g * x / (x * x + y * y); },
     [](V g, V y, V x, V) { return -g * y / (x * x + y * y); }, "y: T, x: T -> z: T"},
    {"DivNoNan", "", kFloats, [](Term x, Term y) { return ZeroWhereZero(y, x / y); },
     [](V g, V, V y, V) { return Op("DivNoNan", g, y); },
     [](V g, V, V y, V z) { return -g * Op("DivNoNan", z, y); }},
    {"MulNoNan", "multiply_no_nan", kFloats, [](Term x, Term y) { return ZeroWhereZero(y, x * y); },
     [](V g, V, V y, V) { return Op("MulNoNan", g, y); },
     [](V g, V x, V, V) { return Op("MulNoNan", x, g); }},
    {"Xlogy", "xlogy", kFloats, [](Term x, Term y) { return ZeroWhereZero(x, x * prim::Log(y)); },
     [](V g, V x, V y, V) { return g * Op("Xlogy", IsNotZero(x), y); },
     [](V g, V x, V y, V) { return g * Op("Xdivy", x, y); }},
    {"Xdivy", "", kFloats, [](Term x, Term y) { return ZeroWhereZero(x, x / y); },
     [](V g, V x, V y, V) { return g * Op("Xdivy", IsNotZero(x), y); },
     [](V g, V, V y, V z) { return -g * Op("Xdivy", z, y); }},
    {"Xlog1py", "", kFloats, [](Term x, Term y) { return ZeroWhereZero(x, x * prim::Unary(TFN_OP_LOG1P, y)); },
     [](V g, V x, V y, V) { return g * Op("Xlog1py", IsNotZero(x), y); },
     [](V g, V x, V y, V) { return g * Op("Xdivy", x, y + 1); }},
    {"BitwiseAnd", "bitwise_and", kIntegers, Primitive<TFN_OP_AND>},
    {"BitwiseOr", "bitwise_or", kIntegers, Primitive<TFN_OP_OR>},
    {"BitwiseXor", "bitwise_xor", kIntegers, Primitive<TFN_OP_XOR>},
    {"LeftShift", "left_shift", kIntegers, Primitive<TFN_OP_SHL>},
    {"RightShift", "right_shift", kIntegers, Primitive<TFN_OP_SHR>},
    {"LogicalAnd", "logical_and", kBools, Primitive<TFN_OP_AND>, nullptr, nullptr, kLogical},
    {"LogicalOr", "logical_or", kBools, Primitive<TFN_OP_OR>, nullptr, nullptr, kLogical},
    {"Less", "less", kNumbers, Primitive<TFN_OP_LT>, nullptr, nullptr, kComparison},
    {"LessEqual", "less_equal", kNumbers, Primitive<TFN_OP_LE>, nullptr, nullptr, kComparison},
    {"Greater", "greater", kNumbers, Swapped<TFN_OP_LT>, nullptr, nullptr, kComparison},
    {"GreaterEqual", "greater_equal", kNumbers, Swapped<TFN_OP_LE>, nullptr, nullptr, kComparison},
});
// clang-format on

void DefineTable() {
  for (const BinaryOp& op : kBinaryOps) {
    const OpDef& def = RegisterOp({
        .name = op.name,
        .signature = op.signature,
        .types = {{"T", op.dtypes}},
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
                  return rule(c.grad(), c.input(0), c.input(1), c.output());
                });
              }
            },
    });
    if (!op.builder.empty()) RegisterBuilder(op.builder, def);
  }
}

// Without `incompatible_shape_error`, shapes that do not broadcast are unequal.
void DefineEquality(std::string_view name, std::string_view builder,
                    tfn_op primitive) {
  RegisterBuilder(
      builder,
      RegisterOp({
          .name = name,
          .signature = kComparison,
          .attrs = {{"incompatible_shape_error", true}},
          .infer =
              [](InferContext& c) {
                absl::Status status = InferBroadcast(c);
                if (c.attr<bool>("incompatible_shape_error")) return status;
                if (!status.ok()) return c.Output(PartialShape::Scalar());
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

const Registration kRegistration([] {
  DefineTable();
  DefineEquality("Equal", "equal", TFN_OP_EQ);
  DefineEquality("NotEqual", "not_equal", TFN_OP_NE);
  RegisterOp({
      .name = "SelectV2",
      .signature = "condition: bool, t: T, e: T -> output: T",
      .infer = InferBroadcast,
      .lower =
          [](LowerContext& c) {
            return c.Output(prim::Select(c.input(0), c.input(1), c.input(2)));
          },
      .gradient =
          [](GradientContext& c) {
            c.AddBroadcast(1, [&] { return Select(c.input(0), c.grad(), 0); });
            c.AddBroadcast(2, [&] { return Unless(c.input(0), c.grad()); });
          },
  });
  RegisterBuilder("add", +[](const Value& x, const Value& y) { return x + y; });
  RegisterBuilder("divide", Divide);
  RegisterBuilder(
      "divide_no_nan",
      +[](V x, V y) { return TrueDivision("DivNoNan", x, y); });
  RegisterBuilder("logical_xor", LogicalXor);
  RegisterBuilder("clip_by_value", ClipByValue);
  RegisterBuilder("select", static_cast<Value (*)(const Aux&, V, V)>(Select));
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

Value LogicalXor(const Value& x, const Value& y) {
  return Op("LogicalAnd", Op("LogicalOr", x, y),
            Apply("LogicalNot", {Op("LogicalAnd", x, y)}));
}

Value ClipByValue(const Value& x, const Value& low, const Value& high) {
  Value clipped = Op("Maximum", Op("Minimum", x, high), low);
  if (!clipped.ok() || x.shape().Intersect(clipped.shape())) return clipped;
  return ValueError("clip_by_value: bounds of the shapes ", low.shape(),
                    " and ", high.shape(), " do not fit a tensor of shape ",
                    x.shape());
}

Value Select(const Aux& condition, const Value& x, const Value& y) {
  return Apply("SelectV2", {condition, x, y});
}

}  // namespace tfn
