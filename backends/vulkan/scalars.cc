#include "backends/vulkan/scalars.h"

#include <algorithm>

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

Foreseen Division(tfn_op op, int64_t x, int64_t y) {
  if (y == 0 || (y == -1 && x == INT64_MIN)) return std::nullopt;
  const bool floors = op == TFN_OP_FLOOR_DIV || op == TFN_OP_FLOOR_MOD;
  const bool lower = floors && x % y != 0 && (x < 0) != (y < 0);
  return op == TFN_OP_DIV || op == TFN_OP_FLOOR_DIV ? x / y - (lower ? 1 : 0)
                                                    : x % y + (lower ? y : 0);
}

// clang-format off
Foreseen Apply(tfn_op op, tfn_dtype dtype, int64_t x, int64_t y, int64_t z) {
  const auto a = static_cast<uint64_t>(x);
  const auto b = static_cast<uint64_t>(y);
  const int64_t shift = std::clamp<int64_t>(y, 0, 8 * sdk::DTypeSize(dtype) - 1);
  switch (op) {
    case TFN_OP_NEG: return 0 - a;
    case TFN_OP_ABS: return x < 0 ? 0 - a : a;
    case TFN_OP_SIGN: return std::clamp<int64_t>(x, -1, 1);
    case TFN_OP_NOT: return dtype == TFN_BOOL ? x ^ 1 : ~x;
    case TFN_OP_CAST: return dtype == TFN_BOOL ? x != 0 : x;
    case TFN_OP_ADD: return a + b;
    case TFN_OP_SUB: return a - b;
    case TFN_OP_MUL: return a * b;
    case TFN_OP_DIV:
    case TFN_OP_REM:
    case TFN_OP_FLOOR_DIV:
    case TFN_OP_FLOOR_MOD: return Division(op, x, y);
    case TFN_OP_MAX: return std::max(x, y);
    case TFN_OP_MIN: return std::min(x, y);
    case TFN_OP_AND: return x & y;
    case TFN_OP_OR: return x | y;
    case TFN_OP_XOR: return x ^ y;
    case TFN_OP_SHL: return a << shift;
    case TFN_OP_SHR: return x >> shift;
    case TFN_OP_EQ: return x == y;
    case TFN_OP_NE: return x != y;
    case TFN_OP_LT: return x < y;
    case TFN_OP_LE: return x <= y;
    case TFN_OP_SELECT: return x != 0 ? y : z;
    case TFN_OP_REDUCE:
    case TFN_OP_RESHAPE:
    case TFN_OP_STRIDED: return x;
    default: return std::nullopt;
  }
}
// clang-format on

}  // namespace

bool IsScalar(const sdk::Value& value) {
  return !value.is_list() && value.elements() == 1 &&
         (value.dtype == TFN_INT32 || value.dtype == TFN_INT64 ||
          value.dtype == TFN_BOOL);
}

bool IsScalarWork(const sdk::Program& program, const sdk::Node& node) {
  const auto is_scalar = [&](int32_t v) { return IsScalar(program.values[v]); };
  return (sdk::Is(node.op, sdk::kElementwise | sdk::kView) ||
          node.op == TFN_OP_REDUCE) &&
         std::ranges::all_of(node.inputs, is_scalar) &&
         is_scalar(node.outputs[0]);
}

int64_t ScalarOf(uint64_t bits, tfn_dtype dtype) {
  if (dtype == TFN_BOOL) return static_cast<uint8_t>(bits) != 0 ? 1 : 0;
  return dtype == TFN_INT32 ? static_cast<int32_t>(bits)
                            : static_cast<int64_t>(bits);
}

Foreseen Evaluate(const step::Foresee& step,
                  std::span<const Foreseen> scalars) {
  std::array<int64_t, 3> operands{};
  for (size_t i = 0; i < operands.size() && step.operands[i] >= 0; ++i) {
    const Foreseen& operand = scalars[step.operands[i]];
    if (!operand) return std::nullopt;
    operands[i] = *operand;
  }
  const Foreseen result =
      Apply(step.op, step.dtype, operands[0], operands[1], operands[2]);
  return result ? ScalarOf(*result, step.dtype) : result;
}

}  // namespace tfn::vulkan
