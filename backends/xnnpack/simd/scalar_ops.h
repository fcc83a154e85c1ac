// The element-wise primitives on single numbers.

#ifndef BACKENDS_XNNPACK_SIMD_SCALAR_OPS_H_
#define BACKENDS_XNNPACK_SIMD_SCALAR_OPS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/plugin/abi.h"
#include "core/plugin/primitives.h"

namespace tfn::cpu {

// Calls `visit` with a zero of the dtype's C++ type. The 16-bit floats have
// none, and give a default result.
template <typename Visit>
auto VisitType(tfn_dtype dtype, Visit visit) -> decltype(visit(float{})) {
  switch (dtype) {
    case TFN_FLOAT32:
      return visit(float{});
    case TFN_FLOAT64:
      return visit(double{});
    case TFN_INT8:
      return visit(int8_t{});
    case TFN_INT16:
      return visit(int16_t{});
    case TFN_INT32:
      return visit(int32_t{});
    case TFN_INT64:
      return visit(int64_t{});
    case TFN_UINT8:
      return visit(uint8_t{});
    case TFN_UINT16:
      return visit(uint16_t{});
    case TFN_UINT32:
      return visit(uint32_t{});
    case TFN_UINT64:
      return visit(uint64_t{});
    case TFN_BOOL:
      return visit(bool{});
    default:
      return decltype(visit(float{}))();
  }
}

// Calls `visit` with an unsigned zero of this size.
template <typename Visit>
auto VisitSize(int64_t bytes, Visit visit) {
  switch (bytes) {
    case 1:
      return visit(uint8_t{});
    case 2:
      return visit(uint16_t{});
    case 4:
      return visit(uint32_t{});
    default:
      return visit(uint64_t{});
  }
}

// Calls `visit` with whichever of `Ops` equals `op`, as an integral_constant.
template <typename Result, tfn_op... Ops, typename Visit>
Result VisitOp(tfn_op op, Visit visit) {
  Result result{};
  ((op == Ops ? void(result = visit(std::integral_constant<tfn_op, Ops>()))
              : void()),
   ...);
  return result;
}

constexpr bool IsComparison(tfn_op op) {
  return tracefn::sdk::Is(op, tracefn::sdk::kComparison);
}
constexpr bool IsDivision(tfn_op op) {
  return tracefn::sdk::Is(op, tracefn::sdk::kDivision);
}
constexpr bool IsUnary(tfn_op op) {
  return tracefn::sdk::PrimitiveOf(op).arity == 1;
}

// Unsigned, and too wide to be promoted to int, so that it wraps.
template <typename T>
using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <tfn_op Op, typename T>
T FloatFunction(T x) {
  switch (Op) {
    case TFN_OP_SIN:
      return std::sin(x);
    case TFN_OP_COS:
      return std::cos(x);
    case TFN_OP_TAN:
      return std::tan(x);
    case TFN_OP_SINH:
      return std::sinh(x);
    case TFN_OP_COSH:
      return std::cosh(x);
    case TFN_OP_ASINH:
      return std::asinh(x);
    case TFN_OP_ACOSH:
      return std::acosh(x);
  }
}

template <tfn_op Op, typename T>
T Apply(T x) {
  if constexpr (Op == TFN_OP_SIGN) {
    return x > 0 ? T{1} : x < 0 ? static_cast<T>(-1) : x;
  } else if constexpr (Op == TFN_OP_NOT) {
    return static_cast<T>(x ^ static_cast<T>(-1));
  } else if constexpr (std::is_integral_v<T>) {
    const auto negated = static_cast<T>(0 - static_cast<Wrapping<T>>(x));
    return Op == TFN_OP_NEG || x < 0 ? negated : x;
  } else if constexpr (Op == TFN_OP_NEG || Op == TFN_OP_ABS) {
    return Op == TFN_OP_NEG ? -x : std::abs(x);
  } else {
    return FloatFunction<Op>(x);
  }
}

// Whether the primitive fails on this second operand.
template <tfn_op Op, typename T>
bool FailsOn(T y) {
  if (std::is_floating_point_v<T>) return false;
  if constexpr (IsDivision(Op)) return y == 0;
  return Op == TFN_OP_POW && y < 0;
}

template <tfn_op Op, typename T>
T FloatArithmetic(T x, T y) {
  switch (Op) {
    case TFN_OP_ADD:
      return x + y;
    case TFN_OP_SUB:
      return x - y;
    case TFN_OP_MUL:
      return x * y;
    case TFN_OP_DIV:
      return x / y;
    case TFN_OP_REM:
      return std::fmod(x, y);
    case TFN_OP_FLOOR_DIV:
      return std::floor(x / y);
    case TFN_OP_FLOOR_MOD: {
      const T rest = std::fmod(x, y);
      if (rest == 0) return std::copysign(T{0}, y);
      return (rest < 0) != (y < 0) ? rest + y : rest;
    }
    case TFN_OP_POW:
      return std::pow(x, y);
    case TFN_OP_ATAN2:
      return std::atan2(x, y);
    case TFN_OP_MAX:
      return x > y || std::isnan(x) ? x : y;
    case TFN_OP_MIN:
      return x < y || std::isnan(x) ? x : y;
  }
}

template <tfn_op Op, typename T>
T IntegerDivision(T x, T y) {
  // The least value over -1 would trap.
  const bool negates = std::is_signed_v<T> && y == static_cast<T>(-1);
  const T quotient = negates ? Apply<TFN_OP_NEG>(x) : static_cast<T>(x / y);
  const T rest = negates ? T{0} : static_cast<T>(x % y);
  const bool rounded_up = rest != 0 && (rest < 0) != (y < 0);
  switch (Op) {
    case TFN_OP_DIV:
      return quotient;
    case TFN_OP_REM:
      return rest;
    case TFN_OP_FLOOR_DIV:
      return static_cast<T>(quotient - rounded_up);
    default:
      return rounded_up ? static_cast<T>(rest + y) : rest;
  }
}

template <tfn_op Op, typename T>
T IntegerArithmetic(T x, T y) {
  auto a = static_cast<Wrapping<T>>(x);
  auto b = static_cast<Wrapping<T>>(y);
  if constexpr (IsDivision(Op)) {
    return IntegerDivision<Op>(x, y);
  } else if constexpr (Op == TFN_OP_SHL || Op == TFN_OP_SHR) {
    const T shift = std::clamp<T>(y, 0, 8 * sizeof(T) - 1);
    return Op == TFN_OP_SHL ? static_cast<T>(a << shift)
                            : static_cast<T>(x >> shift);
  } else if constexpr (Op == TFN_OP_POW) {
    Wrapping<T> power = 1;
    for (; b != 0; b >>= 1, a *= a) power *= b & 1 ? a : 1;
    return static_cast<T>(power);
  } else {
    switch (Op) {
      case TFN_OP_ADD:
        return static_cast<T>(a + b);
      case TFN_OP_SUB:
        return static_cast<T>(a - b);
      case TFN_OP_MUL:
        return static_cast<T>(Wrapping<T>{a * b});
      case TFN_OP_MAX:
        return std::max(x, y);
      case TFN_OP_MIN:
        return std::min(x, y);
      case TFN_OP_AND:
        return static_cast<T>(a & b);
      case TFN_OP_OR:
        return static_cast<T>(a | b);
      case TFN_OP_XOR:
        return static_cast<T>(a ^ b);
    }
  }
}

// Unless it FailsOn(y).
template <tfn_op Op, typename T>
auto Apply(T x, T y) {
  if constexpr (IsComparison(Op)) {
    return Op == TFN_OP_EQ   ? x == y
           : Op == TFN_OP_NE ? x != y
           : Op == TFN_OP_LT ? x < y
                             : x <= y;
  } else if constexpr (std::is_floating_point_v<T>) {
    return FloatArithmetic<Op>(x, y);
  } else {
    return IntegerArithmetic<Op>(x, y);
  }
}

// TFN_OP_CAST.
template <typename To, typename From>
To Convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(x);
}

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_SIMD_SCALAR_OPS_H_
