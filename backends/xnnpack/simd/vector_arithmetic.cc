// Arithmetic, comparisons, selects and casts on vectors.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "backends/xnnpack/simd/element_fn.h"
#include "backends/xnnpack/simd/scalar_ops.h"
#include "backends/xnnpack/simd/vector_fns.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

// clang-format off
#include "backends/xnnpack/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/xnnpack/simd/vector_arithmetic.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "backends/xnnpack/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {
namespace {

// An operand that is an array, or one element that stands for all.
template <typename T, bool kUniform>
class Source {
 public:
  explicit Source(const void* data) : data_(static_cast<const T*>(data)) {
    if (kUniform) uniform_ = hn::Set(kTag, *data_);
  }
  auto At(size_t i) const {
    return kUniform ? uniform_ : hn::LoadU(kTag, data_ + i);
  }

 private:
  static constexpr hn::ScalableTag<T> kTag{};
  const T* data_;
  hn::Vec<hn::ScalableTag<T>> uniform_;
};

template <tfn_op Op, typename V>
HWY_INLINE V Combine(V x, V y) {
  if constexpr (Op == TFN_OP_ADD) return hn::Add(x, y);
  if constexpr (Op == TFN_OP_SUB) return hn::Sub(x, y);
  if constexpr (Op == TFN_OP_MUL) return hn::Mul(x, y);
  if constexpr (Op == TFN_OP_DIV) return hn::Div(x, y);
  if constexpr (Op == TFN_OP_MAX) return KeepNaN(hn::Max(x, y), x, y);
  if constexpr (Op == TFN_OP_MIN) return KeepNaN(hn::Min(x, y), x, y);
  if constexpr (Op == TFN_OP_AND) return hn::And(x, y);
  if constexpr (Op == TFN_OP_OR) return hn::Or(x, y);
  if constexpr (Op == TFN_OP_XOR) return hn::Xor(x, y);
  if constexpr (Op == TFN_OP_SHL || Op == TFN_OP_SHR) {
    const hn::DFromV<V> d;
    y = hn::Clamp(y, hn::Zero(d), hn::Set(d, 8 * sizeof(hn::TFromV<V>) - 1));
    return Op == TFN_OP_SHL ? hn::Shl(x, y) : hn::Shr(x, y);
  }
}

template <tfn_op Op, typename V>
HWY_INLINE auto Compare(V x, V y) {
  if constexpr (Op == TFN_OP_EQ) return hn::Eq(x, y);
  if constexpr (Op == TFN_OP_NE) return hn::Not(hn::Eq(x, y));
  if constexpr (Op == TFN_OP_LT) return hn::Lt(x, y);
  if constexpr (Op == TFN_OP_LE) return hn::Le(x, y);
}

template <tfn_op Op, typename T, unsigned kUniform>
bool Binary(void* out, const void* a, const void* b, const void*, size_t n) {
  const hn::ScalableTag<T> d;
  const Source<T, kUniform == 1> x(a);
  const Source<T, kUniform == 2> y(b);
  if constexpr (IsComparison(Op)) {
    const hn::RebindToSigned<decltype(d)> wide;
    const hn::Rebind<int8_t, decltype(d)> narrow;
    StoreEach<2>(narrow, static_cast<int8_t*>(out), n, [&](size_t i) HWY_ATTR {
      const auto holds = hn::VecFromMask(d, Compare<Op>(x.At(i), y.At(i)));
      return hn::Neg(hn::DemoteTo(narrow, hn::BitCast(wide, holds)));
    });
  } else {
    StoreEach<4>(d, static_cast<T*>(out), n, [&](size_t i) HWY_ATTR {
      return Combine<Op>(x.At(i), y.At(i));
    });
  }
  return true;
}

template <typename T, unsigned kUniform>
bool Select(void* out, const void* a, const void* b, const void* c, size_t n) {
  const hn::ScalableTag<T> d;
  const hn::Rebind<uint8_t, decltype(d)> narrow;
  const Source<T, (kUniform & 2) != 0> x(b);
  const Source<T, (kUniform & 4) != 0> y(c);
  StoreEach<2>(d, static_cast<T*>(out), n, [&](size_t i) HWY_ATTR {
    const auto condition =
        hn::LoadU(narrow, static_cast<const uint8_t*>(a) + i);
    return hn::IfThenElse(hn::Eq(hn::PromoteTo(d, condition), hn::Zero(d)),
                          y.At(i), x.At(i));
  });
  return true;
}

template <tfn_op Op, typename T>
bool Unary(void* out, const void* a, const void*, const void*, size_t n) {
  const Source<T, false> x(a);
  StoreEach<2>(hn::ScalableTag<T>(), static_cast<T*>(out), n,
               [&](size_t i) HWY_ATTR {
                 return Op == TFN_OP_NEG ? hn::Neg(x.At(i)) : hn::Abs(x.At(i));
               });
  return true;
}

template <typename T, tfn_op... Ops>
ElementFn FindBinary(const ElementOp& op) {
  return VisitOp<ElementFn, Ops...>(op.op, [&](auto kOp) -> ElementFn {
    const ElementFn by_uniform[] = {&Binary<kOp, T, 0>, &Binary<kOp, T, 1>,
                                    &Binary<kOp, T, 2>, nullptr};
    return by_uniform[op.uniform];
  });
}

template <typename T>
ElementFn FindForNumbers(const ElementOp& op) {
  if (op.op == TFN_OP_NEG && op.uniform == 0) return &Unary<TFN_OP_NEG, T>;
  if (op.op == TFN_OP_ABS && op.uniform == 0) return &Unary<TFN_OP_ABS, T>;
  if (ElementFn fn =
          FindBinary<T, TFN_OP_ADD, TFN_OP_SUB, TFN_OP_MUL, TFN_OP_MAX,
                     TFN_OP_MIN, TFN_OP_EQ, TFN_OP_NE, TFN_OP_LT, TFN_OP_LE>(
              op)) {
    return fn;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return FindBinary<T, TFN_OP_DIV>(op);
  } else {
    return FindBinary<T, TFN_OP_AND, TFN_OP_OR, TFN_OP_XOR, TFN_OP_SHR>(op);
  }
}

template <typename T>
ElementFn FindSelect(unsigned uniform) {
  const ElementFn by_uniform[] = {&Select<T, 0>, &Select<T, 2>, &Select<T, 4>,
                                  &Select<T, 6>};
  return (uniform & 1) != 0 ? nullptr : by_uniform[uniform / 2];
}

ElementFn FindArithmetic(const ElementOp& op) {
  if (op.op == TFN_OP_SELECT) {
    const int64_t size = tracefn::sdk::DTypeSize(op.result);
    return size == 4   ? FindSelect<uint32_t>(op.uniform)
           : size == 8 ? FindSelect<uint64_t>(op.uniform)
                       : nullptr;
  }
  switch (op.operand) {
    case TFN_FLOAT32:
      return FindForNumbers<float>(op);
    case TFN_FLOAT64:
      return FindForNumbers<double>(op);
    case TFN_INT32:
      return FindForNumbers<int32_t>(op);
    case TFN_INT64:
      return FindForNumbers<int64_t>(op);
    case TFN_UINT32:  // For turning random bits into numbers.
      return FindBinary<uint32_t, TFN_OP_AND, TFN_OP_OR, TFN_OP_SHR>(op);
    case TFN_BOOL:
      return FindBinary<uint8_t, TFN_OP_AND, TFN_OP_OR, TFN_OP_XOR>(op);
    default:
      return nullptr;
  }
}

// The compiler vectorises this for the target.
template <typename To, typename From>
bool Cast(void* out, const void* a, const void*, const void*, size_t n) {
  To* HWY_RESTRICT to = static_cast<To*>(out);
  const From* HWY_RESTRICT from = static_cast<const From*>(a);
  for (size_t i = 0; i < n; ++i) to[i] = Convert<To>(from[i]);
  return true;
}

bool WidenHalf(void* out, const void* a, const void*, const void*, size_t n) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> half;
  StoreEach<1>(d, static_cast<float*>(out), n, [&](size_t i) HWY_ATTR {
    return hn::PromoteTo(
        d, hn::LoadU(half, static_cast<const hwy::float16_t*>(a) + i));
  });
  return true;
}

bool NarrowToHalf(void* out, const void* a, const void*, const void*,
                  size_t n) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> half;
  const hn::RebindToUnsigned<decltype(half)> bits;
  StoreEach<1>(bits, static_cast<uint16_t*>(out), n, [&](size_t i) HWY_ATTR {
    return hn::BitCast(
        bits,
        hn::DemoteTo(half, hn::LoadU(d, static_cast<const float*>(a) + i)));
  });
  return true;
}

ElementFn FindCast(tfn_dtype from, tfn_dtype to) {
  // Highway's emulation of these, for other targets, mishandles infinities.
  constexpr bool kNativeHalves =
      HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;
  static constexpr struct {
    tfn_dtype from, to;
    ElementFn fn;
  } kCasts[] = {
      {TFN_BOOL, TFN_FLOAT32, &Cast<float, uint8_t>},
      {TFN_UINT8, TFN_FLOAT32, &Cast<float, uint8_t>},
      {TFN_INT32, TFN_FLOAT32, &Cast<float, int32_t>},
      {TFN_FLOAT64, TFN_FLOAT32, &Cast<float, double>},
      {TFN_FLOAT32, TFN_INT32, &Cast<int32_t, float>},
      {TFN_FLOAT32, TFN_FLOAT64, &Cast<double, float>},
      {TFN_FLOAT16, TFN_FLOAT32, kNativeHalves ? &WidenHalf : nullptr},
      {TFN_FLOAT32, TFN_FLOAT16, kNativeHalves ? &NarrowToHalf : nullptr},
  };
  for (const auto& cast : kCasts) {
    if (cast.from == from && cast.to == to) return cast.fn;
  }
  return nullptr;
}

template <typename T>
bool Repeat(void* out, const void* a, const void* b, const void*, size_t n) {
  const hn::ScalableTag<T> d;
  const auto times = static_cast<size_t>(*static_cast<const int64_t*>(b));
  const size_t rounded = hwy::RoundUpTo(times, hn::MaxLanes(d));
  T* row = static_cast<T*>(out);
  const T* const end = row + n * times;
  size_t r = 0;
  if constexpr (sizeof(T) >= 4 && HWY_TARGET <= HWY_AVX2) {
    // A vector of elements gives `times` whole vectors, each by a shuffle.
    constexpr size_t kStep = kLanes<T>;
    const hn::Rebind<uint32_t, decltype(d)> narrow;
    const size_t whole = times <= kLongestShortRow ? n / kStep * kStep : 0;
    for (size_t v = 0; whole > 0 && v < times; ++v) {
      const auto lanes = hn::ShiftRight<16>(
          hn::Mul(hn::Iota(narrow, v * kStep),
                  hn::Set(narrow, 65536 / static_cast<uint32_t>(times) + 1)));
      Vec<T> wide;
      if constexpr (sizeof(T) == 8) {
        wide = hn::PromoteTo(d, lanes);
      } else {
        wide = lanes;
      }
      const auto indices = hn::IndicesFromVec(d, wide);
#pragma clang loop unroll(disable)
      for (size_t i = 0; i < whole; i += kStep) {
        hn::StoreU(
            hn::TableLookupLanes(Load(static_cast<const T*>(a) + i), indices),
            d, row + i * times + v * kStep);
      }
    }
    r = whole;
    row += whole * times;
  }
  for (; r < n; ++r, row += times) {
    const auto value = hn::Set(d, static_cast<const T*>(a)[r]);
    // A whole vector may spill into the rows that are yet to be written.
    const size_t count =
        static_cast<size_t>(end - row) >= rounded ? rounded : times;
    StoreEach<1>(d, row, count, [&](size_t) HWY_ATTR { return value; });
  }
  return true;
}

ElementFn FindRepeat(int64_t element_size) {
  return VisitSize(element_size,
                   []<typename T>(T) -> ElementFn { return &Repeat<T>; });
}

}  // namespace
}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tfn::cpu {

HWY_EXPORT(FindArithmetic);
HWY_EXPORT(FindCast);
HWY_EXPORT(FindRepeat);

ElementFn FindVectorArithmeticFn(const ElementOp& op) {
  return HWY_DYNAMIC_DISPATCH(FindArithmetic)(op);
}

ElementFn FindVectorCastFn(tfn_dtype from, tfn_dtype to) {
  return HWY_DYNAMIC_DISPATCH(FindCast)(from, to);
}

ElementFn FindRepeatFn(int64_t element_size) {
  return HWY_DYNAMIC_DISPATCH(FindRepeat)(element_size);
}

}  // namespace tfn::cpu
#endif  // HWY_ONCE
