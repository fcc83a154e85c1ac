#include "backends/xnnpack/simd/gemm_fns.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

// clang-format off
#include "backends/xnnpack/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/xnnpack/simd/gemm_fns.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/cache_control.h"
#include "hwy/highway.h"
#include "backends/xnnpack/simd/finish-inl.h"
#include "backends/xnnpack/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {
namespace {

#define TFN_UNROLL _Pragma("clang loop unroll(full)")

template <typename T>
constexpr int64_t kPanel = 2 * kLanes<T>;

// One panel of a strip, from `column` on, with all its sums in registers.
template <typename T, int kRows, int kVectors, bool kWhole>
HWY_INLINE void MultiplyPanel(const Strip<T>& s, const T* b, int64_t column) {
  const Tag<T> d;
  const T* a[kRows];
  Vec<T> sums[kRows][kVectors];
  TFN_UNROLL for (int i = 0; i < kRows; ++i) {
    a[i] = s.a + s.a_rows[i];
    hwy::Prefetch(s.c + s.c_rows[i] + column + kPanel<T> - 1);
    TFN_UNROLL for (int v = 0; v < kVectors; ++v) sums[i][v] = hn::Zero(d);
  }
  const int64_t b_stride = s.b_depth_stride;
  const auto add_products = [&](int64_t at) HWY_ATTR {
    Vec<T> row[kVectors];
    TFN_UNROLL for (int v = 0; v < kVectors; ++v) row[v] =
        Load(b + v * kLanes<T>);
    TFN_UNROLL for (int i = 0; i < kRows; ++i) {
      const Vec<T> factor = hn::Set(d, a[i][at]);
      TFN_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[i][v] = hn::MulAdd(factor, row[v], sums[i][v]);
        Settle(sums[i][v]);
      }
    }
    b += b_stride;
  };
  const int64_t* k = s.a_depth;
  uintptr_t ahead = s.ahead;
  const int64_t ahead_step = s.ahead_step;
#pragma clang loop unroll(disable)
  for (const int64_t* end = k + s.depth / 4 * 4; k != end; k += 4) {
    TFN_UNROLL for (int i = 0; i < 4; ++i) {
      if (i * kPanel<T> * sizeof(T) % kAheadBytes == 0) {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
        ahead += ahead_step;
      }
      add_products(k[i]);
    }
  }
  s.ahead = ahead;
#pragma clang loop unroll(disable)
  for (; k != s.a_depth + s.depth; ++k) add_products(*k);

  const auto each = [&](auto update) HWY_ATTR {
    TFN_UNROLL for (int i = 0; i < kRows; ++i) {
      const int64_t row = s.c_rows[i];
      TFN_UNROLL for (int v = 0; v < kVectors; ++v) {
        update(sums[i][v], row, column + v * kLanes<T>);
      }
    }
  };
  T* const c = s.c;
  if (s.accumulate) {
    each([&](Vec<T>& sum, int64_t row, int64_t j)
             HWY_ATTR { sum = hn::Add(sum, Load(c + row + j)); });
  }
  FinishEach(s.finish, each);
  if constexpr (kWhole) {
    each([&](Vec<T>& sum, int64_t row, int64_t j)
             HWY_ATTR { hn::StoreU(sum, d, c + row + j); });
  } else {
    HWY_ALIGN T tile[kRows][kPanel<T>];
    TFN_UNROLL for (int i = 0; i < kRows; ++i) {
      TFN_UNROLL for (int v = 0; v < kVectors; ++v) {
        hn::Store(sums[i][v], d, tile[i] + v * kLanes<T>);
      }
    }
#pragma clang loop unroll(disable)
    for (int i = 0; i < kRows; ++i) {
      TFN_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int64_t j = column + v * kLanes<T>;
        StoreUpTo<T>(Load(tile[i] + v * kLanes<T>), c + s.c_rows[i] + j,
                     s.columns - j);
      }
    }
  }
}

template <typename T, int kRows>
HWY_FLATTEN void MultiplyRows(const Strip<T>& s) {
  constexpr int64_t kLine = 64 / sizeof(T);
  const T* b = s.b;
  int64_t column = 0;
  int64_t fetched = s.a_ahead != 0 ? 0 : s.depth;
  for (; column + kPanel<T> <= s.columns;
       column += kPanel<T>, b += s.b_panel_stride) {
    for (const int64_t end = std::min(s.depth, fetched + 4 * kLine);
         fetched < end; fetched += kLine) {
      TFN_UNROLL for (int i = 0; i < kRows; ++i) {
        hwy::Prefetch(s.a + s.a_rows[i] + s.a_depth[fetched] + s.a_ahead);
      }
    }
    MultiplyPanel<T, kRows, 2, true>(s, b, column);
  }
  if (s.columns - column > kLanes<T>) {
    MultiplyPanel<T, kRows, 2, false>(s, b, column);
  } else if (column < s.columns) {
    MultiplyPanel<T, kRows, 1, false>(s, b, column);
  }
}

template <typename T>
void Multiply(const Strip<T>& strip) {
  static constexpr void (*kByRows[kStripRows])(const Strip<T>&) = {
      &MultiplyRows<T, 1>, &MultiplyRows<T, 2>, &MultiplyRows<T, 3>,
      &MultiplyRows<T, 4>, &MultiplyRows<T, 5>, &MultiplyRows<T, 6>};
  kByRows[strip.rows - 1](strip);
}

// Integers are rare enough to do with one height, which keeps the code small.
template <typename T>
void MultiplyIntegers(const Strip<T>& strip) {
  Strip<T> part = strip;
  for (int64_t i = 0; i < strip.rows; i += part.rows) {
    part.rows = strip.rows - i >= 3 ? 3 : 1;
    part.a_rows = strip.a_rows + i;
    part.c_rows = strip.c_rows + i;
    part.rows == 3 ? MultiplyRows<T, 3>(part) : MultiplyRows<T, 1>(part);
  }
}

// Transposes a square of 128-bit rows.
template <typename T>
HWY_INLINE void TransposeSquare(const T* from, int64_t from_stride, T* to,
                                int64_t to_stride) {
  const hn::Full128<T> d;
  const auto row = [&](int i) HWY_ATTR {
    return hn::LoadU(d, from + i * from_stride);
  };
  const auto put = [&](int i, auto x, auto y) HWY_ATTR {
    hn::StoreU(hn::InterleaveLower(d, x, y), d, to + i * to_stride);
    hn::StoreU(hn::InterleaveUpper(d, x, y), d, to + (i + 1) * to_stride);
  };
  if constexpr (sizeof(T) == 8) {
    put(0, row(0), row(1));
  } else {
    const auto r0 = row(0), r1 = row(1), r2 = row(2), r3 = row(3);
    put(0, hn::InterleaveLower(d, r0, r2), hn::InterleaveLower(d, r1, r3));
    put(2, hn::InterleaveUpper(d, r0, r2), hn::InterleaveUpper(d, r1, r3));
  }
}

template <typename T>
void PackStridedPanel(const T* b, const int64_t* offsets, int64_t depth,
                      int64_t stride, int64_t width, T* panel) {
  constexpr int64_t kSide = 16 / sizeof(T);
  const int64_t whole = width / kSide * kSide;
  if (width < kPanel<T>) std::fill_n(panel, depth * kPanel<T>, T{0});
  for (int64_t k = 0; k < depth;) {
    bool adjacent = k + kSide <= depth;
    for (int64_t i = 1; adjacent && i < kSide; ++i) {
      adjacent = offsets[k + i] == offsets[k] + i;
    }
    const T* from = b + offsets[k];
    T* to = panel + k * kPanel<T>;
    const int64_t rows = adjacent ? kSide : 1;
    int64_t j = 0;
#pragma clang loop unroll_count(2)
    for (; adjacent && j < whole; j += kSide)
      TransposeSquare(from + j * stride, stride, to + j, kPanel<T>);
#pragma clang loop vectorize(disable) unroll(disable)
    for (; j < width; ++j) {
      for (int64_t i = 0; i < rows; ++i)
        to[i * kPanel<T> + j] = from[j * stride + i];
    }
    k += rows;
  }
}

template <typename T>
void Pack(const T* b, const int64_t* offsets, int64_t depth,
          int64_t column_stride, int64_t columns, T* panels) {
  const Tag<T> d;
  if (column_stride != 1) {
    for (int64_t j = 0; j < columns; j += kPanel<T>) {
      PackStridedPanel(b + j * column_stride, offsets, depth, column_stride,
                       std::min(kPanel<T>, columns - j), panels + j * depth);
    }
    return;
  }
  // A few rows at a time, so that both the reads and the writes are in runs.
  constexpr int64_t kRun = 8;
  for (int64_t first = 0; first < depth; first += kRun) {
    const int64_t last = std::min(depth, first + kRun);
    for (int64_t j = 0; j < columns; j += kPanel<T>) {
      const int64_t left = columns - j;
      for (int64_t k = first; k < last; ++k) {
        const T* from = b + offsets[k] + j;
        T* to = panels + j * depth + k * kPanel<T>;
        Vec<T> low = Load(from);
        Vec<T> high = left > kLanes<T> ? Load(from + kLanes<T>) : hn::Zero(d);
        if (HWY_UNLIKELY(left < kLanes<T>)) {
          low = hn::IfThenElseZero(hn::FirstN(d, left), low);
        } else if (HWY_UNLIKELY(left < kPanel<T>)) {
          high = hn::IfThenElseZero(hn::FirstN(d, left - kLanes<T>), high);
        }
        hn::StoreU(low, d, to);
        hn::StoreU(high, d, to + kLanes<T>);
      }
    }
  }
}

// kVectors vectors of columns of combine_rows, the last of which may be
// partial.
template <typename T, int kVectors>
HWY_INLINE void CombineColumns(const T* x, int64_t x_stride, const T* b,
                               int64_t b_stride, int64_t depth, int64_t columns,
                               bool accumulate, T* y) {
  const Tag<T> d;
  Vec<T> sums[kVectors];
  TFN_UNROLL for (int v = 0; v < kVectors; ++v) {
    sums[v] = accumulate ? Load(y + v * kLanes<T>) : hn::Zero(d);
  }
#pragma clang loop unroll(disable)
  for (int64_t k = 0; k < depth; ++k, x += x_stride, b += b_stride) {
    const Vec<T> factor = hn::Set(d, *x);
    TFN_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(factor, Load(b + v * kLanes<T>), sums[v]);
    }
  }
  TFN_UNROLL for (int v = 0; v < kVectors; ++v) {
    StoreUpTo<T>(sums[v], y + v * kLanes<T>,
                 v + 1 < kVectors ? kLanes<T> : columns - v * kLanes<T>);
  }
}

// Here and in DotRows, the rows that are read side by side lie far apart. Each
// is then part of a long stream, which the processor's prefetchers can follow.
template <typename T>
void CombineRows(const T* x, int64_t x_stride, const T* b, int64_t b_stride,
                 int64_t depth, int64_t columns, T* y) {
  constexpr int64_t kStreams = 8;
  constexpr int64_t kWide = 8 * kLanes<T>;
  const int64_t most = columns > kWide ? kStreams : 4 * kStreams;
  const int64_t passes = (depth + most - 1) / most;
  // A small block is likely in the cache, where that would only cost.
  const bool streams = columns > kWide && depth * columns * sizeof(T) > 1 << 18;
  const int64_t gap = streams ? passes : 1;
  for (int64_t pass = 0; pass < passes; ++pass) {
    const int64_t k = gap > 1 ? pass : pass * most;
    const int64_t rows = std::min(most, (depth - k + gap - 1) / gap);
    const auto combine = [&]<int kVectors>(int64_t j, int64_t width) HWY_ATTR {
      CombineColumns<T, kVectors>(x + k * x_stride, x_stride * gap,
                                  b + k * b_stride + j, b_stride * gap, rows,
                                  width, pass > 0, y + j);
    };
    int64_t j = 0;
    for (; j + kWide <= columns; j += kWide)
      combine.template operator()<8>(j, kWide);
    for (; j + kLanes<T> < columns; j += 2 * kLanes<T>)
      combine.template operator()<2>(j, columns - j);
    if (j < columns) combine.template operator()<1>(j, columns - j);
  }
}

// The products of kRows rows with kCount vectors.
template <typename T, int kRows, int kCount>
HWY_INLINE void DotTile(const T* x, const T* b, int64_t b_stride, int64_t depth,
                        T* y, int64_t y_stride) {
  const Tag<T> d;
  constexpr int kChains = kCount == 1 ? 2 : 1;  // For each sum.
  Vec<T> sums[kChains][kRows][kCount];
  TFN_UNROLL for (auto& chain : sums) {
    TFN_UNROLL for (auto& row : chain) {
      TFN_UNROLL for (Vec<T>& sum : row) sum = hn::Zero(d);
    }
  }
  const auto add_products = [&](int chain, int64_t k, auto load) HWY_ATTR {
    Vec<T> factors[kCount];
    TFN_UNROLL for (int n = 0; n < kCount; ++n) {
      factors[n] = load(x + n * depth + k);
    }
    TFN_UNROLL for (int i = 0; i < kRows; ++i) {
      const Vec<T> row = load(b + i * b_stride + k);
      TFN_UNROLL for (int n = 0; n < kCount; ++n) {
        sums[chain][i][n] = hn::MulAdd(factors[n], row, sums[chain][i][n]);
      }
    }
  };
  int64_t k = 0;
#pragma clang loop unroll(disable)
  for (; k + kChains * kLanes<T> <= depth; k += kChains * kLanes<T>) {
    TFN_UNROLL for (int chain = 0; chain < kChains; ++chain) {
      add_products(chain, k + chain * kLanes<T>,
                   [](const T* from) HWY_ATTR { return Load(from); });
    }
  }
#pragma clang loop unroll(disable)
  for (; k < depth; k += kLanes<T>) {
    const auto inside = hn::FirstN(d, std::min(kLanes<T>, depth - k));
    add_products(0, k, [&](const T* from) HWY_ATTR {
      return hn::IfThenElseZero(inside, Load(from));
    });
  }
  TFN_UNROLL for (int i = 0; i < kRows; ++i) {
    TFN_UNROLL for (int n = 0; n < kCount; ++n) {
      Vec<T> sum = sums[0][i][n];
      if constexpr (kChains > 1) sum = hn::Add(sum, sums[1][i][n]);
      y[i * y_stride + n] = hn::ReduceSum(d, sum);
    }
  }
}

template <typename T, int kRows>
HWY_INLINE void DotSomeRows(const T* x, int64_t count, const T* b,
                            int64_t b_stride, int64_t depth, T* y,
                            int64_t y_stride) {
  for (int64_t n = 0; n < count; n += 3) {
    const T* some = x + n * depth;
    if (count - n == 1) {
      DotTile<T, kRows, 1>(some, b, b_stride, depth, y + n, y_stride);
    } else if (count - n == 2) {
      DotTile<T, kRows, 2>(some, b, b_stride, depth, y + n, y_stride);
    } else {
      DotTile<T, kRows, 3>(some, b, b_stride, depth, y + n, y_stride);
    }
  }
}

template <typename T>
HWY_FLATTEN void DotRows(const T* x, int64_t count, const T* b,
                         int64_t b_stride, int64_t depth, int64_t length,
                         T* y) {
  constexpr int kStreams = 4;
  const int64_t gap = length / kStreams;
  for (int64_t j = 0; j < gap; ++j) {
    DotSomeRows<T, kStreams>(x, count, b + j * b_stride, gap * b_stride, depth,
                             y + j * count, gap * count);
  }
  for (int64_t j = gap * kStreams; j < length; ++j)
    DotSomeRows<T, 1>(x, count, b + j * b_stride, 0, depth, y + j * count, 0);
}

template <typename T>
void FinishSum(const T* parts, int64_t count, int64_t stride, int64_t columns,
               const Finish<T>& given, T* y) {
  const Tag<T> d;
  const Finish<T> finish = given;
  StoreEach<1>(d, y, columns, [&](size_t j) HWY_ATTR {
    Vec<T> sum = Load(parts + j);
    for (int64_t i = 1; i < count; ++i)
      sum = hn::Add(sum, Load(parts + i * stride + j));
    FinishEach(finish, [&](auto update) HWY_ATTR { update(sum, 0, j); });
    return sum;
  });
}

#undef TFN_UNROLL

template <typename T>
constexpr GemmFns<T> kFns = {kPanel<T>,       &Multiply<T>, &Pack<T>,
                             &CombineRows<T>, &DotRows<T>,  &FinishSum<T>};

template <typename T>
constexpr GemmFns<T> kIntegerFns = {
    kPanel<T>, &MultiplyIntegers<T>, &Pack<T>, nullptr, nullptr, &FinishSum<T>};

const GemmFns<uint32_t>* Int32Gemm() { return &kIntegerFns<uint32_t>; }
const GemmFns<uint64_t>* Int64Gemm() { return &kIntegerFns<uint64_t>; }
const GemmFns<float>* FloatGemm() { return &kFns<float>; }
const GemmFns<double>* DoubleGemm() { return &kFns<double>; }

}  // namespace
}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tfn::cpu {

HWY_EXPORT(FloatGemm);
HWY_EXPORT(DoubleGemm);
HWY_EXPORT(Int32Gemm);
HWY_EXPORT(Int64Gemm);

template <>
const GemmFns<uint32_t>& BestGemmFns() {
  return *HWY_DYNAMIC_DISPATCH(Int32Gemm)();
}

template <>
const GemmFns<uint64_t>& BestGemmFns() {
  return *HWY_DYNAMIC_DISPATCH(Int64Gemm)();
}

template <>
const GemmFns<float>& BestGemmFns() {
  return *HWY_DYNAMIC_DISPATCH(FloatGemm)();
}

template <>
const GemmFns<double>& BestGemmFns() {
  return *HWY_DYNAMIC_DISPATCH(DoubleGemm)();
}

}  // namespace tfn::cpu
#endif  // HWY_ONCE
