// Plain loops, for single elements and for whatever has no vector function.

#include "backends/xnnpack/simd/element_fn.h"

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "backends/xnnpack/simd/scalar_ops.h"
#include "backends/xnnpack/simd/vector_fns.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"
#include "hwy/base.h"

namespace tfn::cpu {
namespace {

template <typename T>
constexpr bool kIsFloat = std::is_floating_point_v<T>;
template <typename T>
constexpr bool kIsBool = std::is_same_v<T, bool>;
// Loop counters and conditions have these types, so single ones get functions
// with no loop.
template <typename T>
constexpr bool kIsCommon =
    kIsBool<T> || (std::is_signed_v<T> && sizeof(T) >= 4);

template <tfn_op Op, typename T>
constexpr bool IsDefined() {
  if (kIsBool<T> && (IsComparison(Op) || Op == TFN_OP_MAX || Op == TFN_OP_MIN))
    return true;
  return tracefn::sdk::Takes(Op, kIsFloat<T>  ? TFN_FLOAT32
                                 : kIsBool<T> ? TFN_BOOL
                                              : TFN_INT32);
}

template <tfn_op Op, typename T>
bool Unary(void* out, const void* a, const void*, const void*, size_t n) {
#pragma clang loop unroll(disable) interleave(disable)
  for (size_t i = 0; i < n; ++i) {
    static_cast<T*>(out)[i] = Apply<Op>(static_cast<const T*>(a)[i]);
  }
  return true;
}

template <tfn_op Op, typename T, bool kSingle>
bool Binary(void* out, const void* a, const void* b, const void*, size_t n) {
  using Result = std::conditional_t<IsComparison(Op), bool, T>;
#pragma clang loop unroll(disable) interleave(disable)
  for (size_t i = 0; i < (kSingle ? 1 : n); ++i) {
    const T y = static_cast<const T*>(b)[i];
    if (FailsOn<Op>(y)) return false;
    static_cast<Result*>(out)[i] = Apply<Op>(static_cast<const T*>(a)[i], y);
  }
  return true;
}

template <typename T>
bool Select(void* out, const void* a, const void* b, const void* c, size_t n) {
#pragma clang loop unroll(disable) interleave(disable)
  for (size_t i = 0; i < n; ++i) {
    const T x = static_cast<const T*>(b)[i];
    const T y = static_cast<const T*>(c)[i];
    static_cast<T*>(out)[i] = static_cast<const bool*>(a)[i] ? x : y;
  }
  return true;
}

template <typename To, typename From>
To ConvertAny(From x) {
  if constexpr (hwy::IsSpecialFloat<From>()) {
    return ConvertAny<To>(hwy::ConvertScalarTo<float>(x));
  } else if constexpr (hwy::IsSpecialFloat<To>()) {
    return hwy::ConvertScalarTo<To>(static_cast<float>(x));
  } else {
    return Convert<To>(x);
  }
}

template <typename To, typename From>
bool Cast(void* out, const void* a, const void*, const void*, size_t n) {
#pragma clang loop unroll(disable) interleave(disable)
  for (size_t i = 0; i < n; ++i) {
    static_cast<To*>(out)[i] = ConvertAny<To>(static_cast<const From*>(a)[i]);
  }
  return true;
}

template <tfn_op Op, typename T>
bool RowReduce(void* out, const void* a, const void* b, const void*, size_t n) {
  const int64_t length = *static_cast<const int64_t*>(b);
  const T* row = static_cast<const T*>(a);
  for (size_t i = 0; i < n; ++i, row += length) {
    T total = row[0];
    if (Op == TFN_OP_ADD) total += T{0};  // A sum starts from +0.
#pragma clang loop unroll(disable) interleave(disable)
    for (int64_t j = 1; j < length; ++j) total = Apply<Op>(total, row[j]);
    static_cast<T*>(out)[i] = total;
  }
  return true;
}

template <typename Visit>
ElementFn VisitAnyType(tfn_dtype dtype, Visit visit) {
  if (dtype == TFN_FLOAT16) return visit(hwy::float16_t{});
  if (dtype == TFN_BFLOAT16) return visit(hwy::bfloat16_t{});
  return VisitType(dtype, visit);
}

ElementFn FindCast(tfn_dtype from, tfn_dtype to) {
  return VisitAnyType(from, [&]<typename From>(From) {
    return VisitAnyType(to, []<typename To>(To) { return &Cast<To, From>; });
  });
}

template <typename T>
ElementFn FindUnary(tfn_op op) {
  return VisitOp<ElementFn, TFN_OP_NEG, TFN_OP_ABS, TFN_OP_SIGN, TFN_OP_NOT>(
      op, [](auto kOp) -> ElementFn {
        if constexpr (IsDefined<kOp, T>()) return &Unary<kOp, T>;
        return nullptr;
      });
}

template <typename T, bool kSingle>
ElementFn FindBinary(tfn_op op) {
  return VisitOp<ElementFn, TFN_OP_ADD, TFN_OP_SUB, TFN_OP_MUL, TFN_OP_DIV,
                 TFN_OP_REM, TFN_OP_FLOOR_DIV, TFN_OP_FLOOR_MOD, TFN_OP_POW,
                 TFN_OP_MAX, TFN_OP_MIN, TFN_OP_AND, TFN_OP_OR, TFN_OP_XOR,
                 TFN_OP_SHL, TFN_OP_SHR, TFN_OP_EQ, TFN_OP_NE, TFN_OP_LT,
                 TFN_OP_LE>(op, [](auto kOp) -> ElementFn {
    if constexpr (IsDefined<kOp, T>()) return &Binary<kOp, T, kSingle>;
    return nullptr;
  });
}

ElementFn FindPlainFn(const ElementOp& op) {
  if (op.op == TFN_OP_CAST) return FindCast(op.operand, op.result);
  if (op.op == TFN_OP_SELECT) {
    return VisitSize(tracefn::sdk::DTypeSize(op.result),
                     []<typename T>(T) { return &Select<T>; });
  }
  return VisitType(op.operand, [&]<typename T>(T) {
    if (IsUnary(op.op)) return FindUnary<T>(op.op);
    return op.single ? FindBinary<T, kIsCommon<T>>(op.op)
                     : FindBinary<T, false>(op.op);
  });
}

}  // namespace

ElementFn FindElementFn(const ElementOp& op) {
  // These come first, so that a result does not depend on the size of its
  // tensor.
  for (const auto find :
       {FindVectorMathFn, FindVectorAngleFn, FindVectorPowerFn}) {
    if (ElementFn fn = find(op)) return op.uniform == 0 ? fn : nullptr;
  }
  if (!op.single) {
    ElementFn fn = op.op != TFN_OP_CAST ? FindVectorArithmeticFn(op)
                   : op.uniform == 0 ? FindVectorCastFn(op.operand, op.result)
                                     : nullptr;
    if (fn != nullptr || op.uniform != 0) return fn;
  }
  return FindPlainFn(op);
}

ElementFn FindRowReduceFn(tfn_op combiner, tfn_dtype dtype) {
  if (ElementFn fn = FindVectorRowReduceFn(combiner, dtype)) return fn;
  return VisitType(dtype, [&]<typename T>(T) {
    return VisitOp<ElementFn, TFN_OP_ADD, TFN_OP_MUL, TFN_OP_MAX, TFN_OP_MIN,
                   TFN_OP_AND, TFN_OP_OR>(combiner, [](auto kOp) -> ElementFn {
      if constexpr (IsDefined<kOp, T>()) return &RowReduce<kOp, T>;
      return nullptr;
    });
  });
}

}  // namespace tfn::cpu
