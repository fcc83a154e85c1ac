#include "backends/vulkan/spirv/primitives.h"

#include <algorithm>
#include <cmath>

#include "backends/vulkan/spirv/functions.h"
#include "backends/vulkan/spirv/ieee.h"
#include "core/plugin/sdk_program.h"
#include "spirv/unified1/GLSL.std.450.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;
using sdk::IsHalf;

int WidthOf(tfn_dtype dtype) {
  return 8 * static_cast<int>(sdk::DTypeSize(dtype));
}

// Drops the bits that a narrow integer does not have.
Val Wrap(Val x, tfn_dtype dtype) {
  const int spare = 32 - WidthOf(dtype);
  if (spare <= 0 || x.type == Type::kBool) return x;
  return IsSigned(x.type) ? x << spare >> spare : x & (~uint32_t{0} >> spare);
}

Val Floor(Val x) { return Rounded(GLSLstd450Floor, x); }
Val Ceil(Val x) { return Rounded(GLSLstd450Ceil, x); }
// Drivers that emulate RoundEven for float64 get halves wrong.
Val Round(Val x) {
  const Val below = Floor(Abs(x));
  const Val rest = Abs(x) - below;
  const Val odd = Ne(Floor(below * 0.5) * 2, below);
  return CopySign(
      Select((rest > 0.5) | (Eq(rest, 0.5) & odd), below + 1, below), x);
}
Val Negate(Val x) { return -x; }
Val Sign(Val x) {
  return Select(Eq(x, 0) | IsNaN(x), x, CopySign(Like(x, 1), x));
}

struct FloatFunction {
  tfn_op op;
  Val (*apply)(Val);
};
constexpr FloatFunction kFloatFunctions[] = {
    {TFN_OP_EXP, Exp},         {TFN_OP_EXPM1, Expm1}, {TFN_OP_LOG, Log},
    {TFN_OP_LOG1P, Log1p},     {TFN_OP_SQRT, Sqrt},   {TFN_OP_RSQRT, Rsqrt},
    {TFN_OP_SIN, Sin},         {TFN_OP_COS, Cos},     {TFN_OP_TAN, Tan},
    {TFN_OP_ASIN, Asin},       {TFN_OP_ACOS, Acos},   {TFN_OP_ATAN, Atan},
    {TFN_OP_SINH, Sinh},       {TFN_OP_COSH, Cosh},   {TFN_OP_TANH, Tanh},
    {TFN_OP_ASINH, Asinh},     {TFN_OP_ACOSH, Acosh}, {TFN_OP_ATANH, Atanh},
    {TFN_OP_SIGMOID, Sigmoid}, {TFN_OP_ERF, Erf},     {TFN_OP_ERFC, Erfc},
    {TFN_OP_FLOOR, Floor},     {TFN_OP_CEIL, Ceil},   {TFN_OP_ROUND, Round},
    {TFN_OP_NEG, Negate},      {TFN_OP_ABS, Abs},     {TFN_OP_SIGN, Sign}};

// The other primitives that the switches of this file cover.
constexpr tfn_op kSwitchedOps[] = {
    TFN_OP_NOT,   TFN_OP_CAST, TFN_OP_ADD,       TFN_OP_SUB,       TFN_OP_MUL,
    TFN_OP_DIV,   TFN_OP_REM,  TFN_OP_FLOOR_DIV, TFN_OP_FLOOR_MOD, TFN_OP_POW,
    TFN_OP_ATAN2, TFN_OP_MAX,  TFN_OP_MIN,       TFN_OP_AND,       TFN_OP_OR,
    TFN_OP_XOR,   TFN_OP_SHL,  TFN_OP_SHR,       TFN_OP_EQ,        TFN_OP_NE,
    TFN_OP_LT,    TFN_OP_LE};

Val Saturate(Val x, tfn_dtype to) {
  const Type type = RegisterType(to);
  const int digits = WidthOf(to) - (IsSigned(type) ? 1 : 0);
  const uint64_t greatest = ~uint64_t{0} >> (64 - digits);
  const double bound = std::ldexp(1.0, digits);
  const Val above = x >= bound;
  const Val safe =
      Select(IsNaN(x) | above, 0, Max(x, IsSigned(type) ? -bound : 0));
  return Select(above, greatest, To(safe, type));
}

// Vulkan leaves the remainder of a negative number undefined, as it does a zero
// divisor and the quotient that overflows.
Val IntegerDivision(tfn_op op, Val x, Val y) {
  const bool with_sign = IsSigned(x.type);
  Val q = x / Select(with_sign ? Eq(y, 0) | Eq(y, -1) : Eq(y, 0), 1, y);
  if (with_sign) q = Select(Eq(y, -1), -x, q);
  if (with_sign && (op == TFN_OP_FLOOR_DIV || op == TFN_OP_FLOOR_MOD)) {
    q = q - To(Ne(q * y, x) & ((x ^ y) < 0), q.type);
  }
  return op == TFN_OP_DIV || op == TFN_OP_FLOOR_DIV ? q : x - q * y;
}

Val IntegerPower(Val x, Val y) {
  const Var result(Like(x, 1)), base(x), left(Bits(Max(y, 0)));
  x.shader->While(
      [&] { return Ne(left.get(), 0); },
      [&] {
        result.set(result.get() * Select(Ne(left.get() & 1, 0), base.get(), 1));
        base.set(base.get() * base.get());
        left.set(left.get() >> 1);
      });
  return result.get();
}

Val FloorMod(Val x, Val y) {
  const Val rest = Remainder(x, y);
  return Select(Eq(rest, 0), CopySign(rest, y),
                Select((rest < 0) ^ (y < 0), rest + y, rest));
}

// clang-format off
Val FloatBinary(tfn_op op, Val x, Val y) {
  switch (op) {
    case TFN_OP_ADD: return x + y;
    case TFN_OP_SUB: return x - y;
    case TFN_OP_MUL: return x * y;
    case TFN_OP_DIV: return Divide(x, y);
    case TFN_OP_REM: return Remainder(x, y);
    case TFN_OP_FLOOR_DIV: return Floor(Divide(x, y));
    case TFN_OP_FLOOR_MOD: return FloorMod(x, y);
    case TFN_OP_POW: return Pow(x, y);
    case TFN_OP_ATAN2: return Atan2(x, y);
    case TFN_OP_MAX: return Select((x > y) | IsNaN(x), x, y);
    default: return Select((x < y) | IsNaN(x), x, y);  // MIN.
  }
}

Val IntegerBinary(tfn_op op, tfn_dtype dtype, Val x, Val y) {
  switch (op) {
    case TFN_OP_ADD: return x + y;
    case TFN_OP_SUB: return x - y;
    case TFN_OP_MUL: return x * y;
    case TFN_OP_POW: return IntegerPower(x, y);
    case TFN_OP_MAX: return Max(x, y);
    case TFN_OP_MIN: return Min(x, y);
    case TFN_OP_AND: return x & y;
    case TFN_OP_OR: return x | y;
    case TFN_OP_XOR: return x ^ y;
    case TFN_OP_SHL: return x << Clamp(y, 0, WidthOf(dtype) - 1);
    case TFN_OP_SHR: return x >> Clamp(y, 0, WidthOf(dtype) - 1);
    default: return IntegerDivision(op, x, y);
  }
}
// clang-format on

}  // namespace

bool HasCode(tfn_op op) {
  return op == TFN_OP_SELECT || std::ranges::count(kSwitchedOps, op) != 0 ||
         std::ranges::count(kFloatFunctions, op, &FloatFunction::op) != 0;
}

Type RegisterType(tfn_dtype dtype) {
  switch (dtype) {
    case TFN_BOOL:
      return Type::kBool;
    case TFN_FLOAT32:
      return Type::kF32;
    case TFN_FLOAT64:
      return Type::kF64;
    case TFN_INT8:
    case TFN_INT16:
    case TFN_INT32:
      return Type::kI32;
    case TFN_INT64:
      return Type::kI64;
    case TFN_UINT64:
      return Type::kU64;
    default:
      return Type::kU32;
  }
}

Val Decode(Val bits, tfn_dtype dtype) {
  const Type type = RegisterType(dtype);
  if (type == Type::kBool) return Ne(bits, 0);
  return IsSigned(type) ? Wrap(As(bits, type), dtype) : As(bits, type);
}

Val Encode(Val x, tfn_dtype dtype) {
  if (x.type == Type::kBool) return To(x, Type::kU32);
  return IsSigned(x.type) ? Wrap(Bits(x), dtype) : Bits(x);
}

Val Cast(Val x, tfn_dtype from, tfn_dtype to) {
  if (from == to) return x;
  if (IsHalf(from)) {
    return Cast(from == TFN_FLOAT16 ? FromHalf(x) : FromBFloat(x), TFN_FLOAT32,
                to);
  }
  if (IsHalf(to)) {
    const Val wide = To(x, Type::kF32);
    return to == TFN_FLOAT16 ? ToHalf(wide) : ToBFloat(wide);
  }
  const bool to_integer = to != TFN_BOOL && !sdk::IsFloat(to);
  if (IsFloat(x.type) && to_integer) return Saturate(x, to);
  return Wrap(To(x, RegisterType(to)), to);
}

Val Unary(tfn_op op, tfn_dtype dtype, Val x) {
  if (IsFloat(x.type))
    return std::ranges::find(kFloatFunctions, op, &FloatFunction::op)->apply(x);
  switch (op) {
    case TFN_OP_NEG:
      return Wrap(-x, dtype);
    case TFN_OP_ABS:
      return Wrap(Select(x < 0, -x, x), dtype);
    case TFN_OP_SIGN:
      return To(x > 0, x.type) - To(x < 0, x.type);
    default:
      return Wrap(!x, dtype);
  }
}

Val Binary(tfn_op op, tfn_dtype dtype, Val x, Val y) {
  if (IsHalf(dtype)) {
    const Val wide = Binary(op, TFN_FLOAT32, Cast(x, dtype, TFN_FLOAT32),
                            Cast(y, dtype, TFN_FLOAT32));
    return sdk::Is(op, sdk::kComparison) ? wide
                                         : Cast(wide, TFN_FLOAT32, dtype);
  }
  switch (op) {
    case TFN_OP_EQ:
      return Eq(x, y);
    case TFN_OP_NE:
      return Ne(x, y);
    case TFN_OP_LT:
      return x < y;
    case TFN_OP_LE:
      return x <= y;
    default:
      return IsFloat(x.type) ? FloatBinary(op, x, y)
                             : Wrap(IntegerBinary(op, dtype, x, y), dtype);
  }
}

Val OrderKey(Val x) {
  const uint64_t sign = uint64_t{1} << (BitsOf(x.type) - 1);
  if (!IsFloat(x.type)) return IsSigned(x.type) ? Bits(x) ^ sign : x;
  const Val size = Bits(Abs(x));
  return Select(IsNaN(x), ~uint64_t{0},
                Select(SignBit(x), sign - size, sign + size));
}

}  // namespace tfn::vulkan
