// Element-wise primitives of one operand.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/program/reference/kernels.h"
#include "core/program/reference/wide.h"

namespace tfn::reference {
namespace {

// clang-format off
double Apply(tfn_op op, DType /*dtype*/, double x) {
  switch (op) {
    case TFN_OP_EXP: return std::exp(x);
    case TFN_OP_EXPM1: return std::expm1(x);
    case TFN_OP_LOG: return std::log(x);
    case TFN_OP_LOG1P: return std::log1p(x);
    case TFN_OP_SQRT: return std::sqrt(x);
    case TFN_OP_RSQRT: return 1 / std::sqrt(x);
    case TFN_OP_SIN: return std::sin(x);
    case TFN_OP_COS: return std::cos(x);
    case TFN_OP_TAN: return std::tan(x);
    case TFN_OP_ASIN: return std::asin(x);
    case TFN_OP_ACOS: return std::acos(x);
    case TFN_OP_ATAN: return std::atan(x);
    case TFN_OP_SINH: return std::sinh(x);
    case TFN_OP_COSH: return std::cosh(x);
    case TFN_OP_TANH: return std::tanh(x);
    case TFN_OP_ASINH: return std::asinh(x);
    case TFN_OP_ACOSH: return std::acosh(x);
    case TFN_OP_ATANH: return std::atanh(x);
    case TFN_OP_SIGMOID: {
      const double small = std::exp(-std::abs(x));  // Cannot overflow.
      return (x < 0 ? small : 1) / (1 + small);
    }
    case TFN_OP_ERF: return std::erf(x);
    case TFN_OP_ERFC: return std::erfc(x);
    case TFN_OP_FLOOR: return std::floor(x);
    case TFN_OP_CEIL: return std::ceil(x);
    case TFN_OP_ROUND: return std::nearbyint(x);
    case TFN_OP_NEG: return -x;
    case TFN_OP_ABS: return std::abs(x);
    default: return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);  // SIGN.
  }
}

template <typename W>
W Apply(tfn_op op, DType dtype, W x) {
  const W negated = static_cast<W>(0 - static_cast<uint64_t>(x));
  switch (op) {
    case TFN_OP_NEG: return negated;
    case TFN_OP_ABS: return x > 0 ? x : negated;
    case TFN_OP_SIGN: return x > 0 ? 1 : x == 0 ? 0 : static_cast<W>(-1);
    default: return dtype == DType::kBool ? x ^ 1 : ~x;  // NOT.
  }
}
// clang-format on

}  // namespace

absl::Status Unary(const Call& call) {
  const Tensor& x = call.in(0);
  return WithWideType(x.dtype(), [&]<typename W>() {
    std::array<W, kChunk> chunk;
    for (int64_t start = 0; start < x.num_elements(); start += kChunk) {
      const int64_t count = std::min(kChunk, x.num_elements() - start);
      Load(x, {start}, chunk.data(), count);
      if (call.op != TFN_OP_CAST) {
        for (int64_t i = 0; i < count; ++i) {
          chunk[i] = Apply(call.op, x.dtype(), chunk[i]);
        }
      }
      Store(chunk.data(), call.out, {start}, count);
    }
    return absl::OkStatus();
  });
}

}  // namespace tfn::reference
