// Element-wise primitives of two operands.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>

#include "core/program/reference/kernels.h"
#include "core/program/reference/wide.h"

namespace tfn::reference {
namespace {

double FloorMod(double x, double y) {
  const double rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(0.0, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

template <typename W>
W Divide(tfn_op op, W x, W y) {
  // The one quotient that can overflow.
  const bool negates = std::cmp_equal(y, -1);
  W quotient = negates ? static_cast<W>(0 - static_cast<uint64_t>(x)) : x / y;
  W rest = negates ? 0 : x % y;
  const bool floors = op == TFN_OP_FLOOR_DIV || op == TFN_OP_FLOOR_MOD;
  if (floors && rest != 0 && (rest > 0) != (y > 0)) {
    quotient -= 1;
    rest += y;
  }
  return op == TFN_OP_DIV || op == TFN_OP_FLOOR_DIV ? quotient : rest;
}

uint64_t Power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) result *= base;
  }
  return result;
}

// clang-format off
double Arithmetic(tfn_op op, DType dtype, double x, double y) {
  switch (op) {
    case TFN_OP_SUB: return x - y;
    case TFN_OP_DIV: return x / y;
    case TFN_OP_REM: return std::fmod(x, y);
    case TFN_OP_FLOOR_DIV:  // The quotient is rounded before it is floored.
      return std::floor(dtype == DType::kFloat64 ? x / y
                                                 : static_cast<float>(x / y));
    case TFN_OP_FLOOR_MOD: return FloorMod(x, y);
    case TFN_OP_POW: return std::pow(x, y);
    case TFN_OP_ATAN2: return std::atan2(x, y);
    default: return Combine(op, x, y);
  }
}

template <typename W>
W Arithmetic(tfn_op op, DType dtype, W x, W y) {
  const auto a = static_cast<uint64_t>(x);
  const auto b = static_cast<uint64_t>(y);
  const auto shift = [&] {
    return std::clamp<W>(y, 0, static_cast<W>(8 * SizeOf(dtype) - 1));
  };
  switch (op) {
    case TFN_OP_SUB: return static_cast<W>(a - b);
    case TFN_OP_DIV:
    case TFN_OP_REM:
    case TFN_OP_FLOOR_DIV:
    case TFN_OP_FLOOR_MOD: return Divide(op, x, y);
    case TFN_OP_POW: return static_cast<W>(Power(a, b));
    case TFN_OP_XOR: return x ^ y;
    case TFN_OP_SHL: return static_cast<W>(a << shift());
    case TFN_OP_SHR: return x >> shift();
    default: return Combine(op, x, y);
  }
}

template <typename W>
W Apply(tfn_op op, DType dtype, W x, W y) {
  switch (op) {
    case TFN_OP_EQ: return x == y;
    case TFN_OP_NE: return x != y;
    case TFN_OP_LT: return x < y;
    case TFN_OP_LE: return x <= y;
    default: return Arithmetic(op, dtype, x, y);
  }
}
// clang-format on

template <typename W>
absl::Status CheckOperands(tfn_op op, const W* x, const W* y, int64_t count) {
  if constexpr (std::is_integral_v<W>) {
    if (tracefn::sdk::PrimitiveOf(op).failure == tracefn::sdk::Failure::kNone)
      return absl::OkStatus();
    for (int64_t i = 0; i < count; ++i) {
      if (op != TFN_OP_POW && y[i] == 0) {
        return InvalidArgument("Integer division by zero: ", x[i], " / 0");
      }
      if (op == TFN_OP_POW && std::cmp_less(y[i], 0)) {
        return InvalidArgument(
            "Integers to negative integer powers are not allowed: ", x[i],
            " to the power ", y[i], ". Cast them to a float first.");
      }
    }
  }
  return absl::OkStatus();
}

template <typename W>
absl::Status OnNumbers(const Call& call, Rows& row) {
  const DType dtype = call.in(0).dtype();
  std::array<W, kChunk> x;
  std::array<W, kChunk> y;
  for (; !row.done(); row.Next()) {
    for (int64_t at = 0; at < row.length(); at += kChunk) {
      const int64_t count = std::min(kChunk, row.length() - at);
      for (int k : {0, 1}) {
        Load(call.in(k), {row.start(k) + at * row.step(k), row.step(k)},
             (k == 0 ? x : y).data(), count);
      }
      TFN_RETURN_IF_ERROR(CheckOperands(call.op, x.data(), y.data(), count));
      for (int64_t i = 0; i < count; ++i) {
        x[i] = Apply(call.op, dtype, x[i], y[i]);
      }
      Store(x.data(), call.out, {row.position() + at}, count);
    }
  }
  return absl::OkStatus();
}

absl::Status OnStrings(const Call& call, Rows& row) {
  if (call.op != TFN_OP_ADD && call.op != TFN_OP_EQ && call.op != TFN_OP_NE) {
    return Unimplemented("strings can only be joined or tested for equality");
  }
  for (; !row.done(); row.Next()) {
    for (int64_t i = 0; i < row.length(); ++i) {
      const auto operand = [&](int k) -> const std::string& {
        return call.in(k)
            .elements<std::string>()[row.start(k) + i * row.step(k)];
      };
      const int64_t at = row.position() + i;
      if (call.op == TFN_OP_ADD) {
        TextTally::Add(operand(0).size() + operand(1).size());
        call.out.mutable_elements<std::string>()[at] = operand(0) + operand(1);
      } else {
        call.out.mutable_elements<bool>()[at] =
            (operand(0) == operand(1)) == (call.op == TFN_OP_EQ);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Binary(const Call& call) {
  const Dims& shape = call.out.shape();
  Rows rows(shape, {BroadcastStrides(call.in(0).shape(), shape.size()),
                    BroadcastStrides(call.in(1).shape(), shape.size())});
  if (call.in(0).dtype() == DType::kString) return OnStrings(call, rows);
  return WithWideType(call.in(0).dtype(),
                      [&]<typename W>() { return OnNumbers<W>(call, rows); });
}

}  // namespace tfn::reference
