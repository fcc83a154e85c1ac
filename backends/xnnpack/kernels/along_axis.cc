// Kernels that walk one axis in order: arg-reductions, scans and softmax.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <type_traits>

#include "backends/common/fusion.h"
#include "backends/xnnpack/kernels/node_kernels.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/running_sum.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/simd/element_fn.h"
#include "backends/xnnpack/simd/scalar_ops.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {
namespace {

// A tensor as [outer, length, inner].
struct Lines {
  // Lines that are side by side in memory are walked together, up to this many.
  static constexpr int64_t kBundle = 256;

  Lines(std::span<const int64_t> dims, size_t axis)
      : outer(sdk::Product(dims.first(axis))),
        length(dims[axis]),
        inner(sdk::Product(dims.subspan(axis + 1))) {}

  // Calls walk(outer index, first inner index, width) for each bundle.
  template <typename Walk>
  void ForEachBundle(Walk walk) const {
    const int64_t bundles = CeilDiv(inner, kBundle);
    ParallelRanges(outer * bundles,
                   2.0 * static_cast<double>(length * std::min(inner, kBundle)),
                   [&](int64_t begin, int64_t end) {
                     for (int64_t b = begin; b < end; ++b) {
                       const int64_t o = bundles == 1 ? b : b / bundles;
                       const int64_t first = (b - o * bundles) * kBundle;
                       walk(o, first, std::min(kBundle, inner - first));
                     }
                   });
  }

  int64_t outer, length, inner;
};

template <typename T, bool kMax>
class ArgReduce : public Kernel {
 public:
  explicit ArgReduce(const NodeSpec& spec)
      : lines_(spec.input(0).dims, spec.node.params[1]),
        extreme_(FindRowReduceFn(kMax ? TFN_OP_MAX : TFN_OP_MIN,
                                 spec.input(0).dtype)) {}

  void Run(void* const* args, const Context&) const override {
    const auto [outer, length, inner] = lines_;
    if (inner == 1) {
      return ParallelRanges(
          outer, 10 + static_cast<double>(length) / 2,
          [&](int64_t begin, int64_t end) {
            FindInRows(static_cast<const T*>(args[0]) + begin * length,
                       end - begin, static_cast<int64_t*>(args[1]) + begin);
          });
    }
    lines_.ForEachBundle([&](int64_t o, int64_t first, int64_t width) {
      const T* x = static_cast<const T*>(args[0]) + o * length * inner + first;
      int64_t* where = static_cast<int64_t*>(args[1]) + o * inner + first;
      T best[Lines::kBundle];
      std::copy_n(x, width, best);
      std::fill_n(where, width, 0);
      for (int64_t i = 1; i < length; ++i) {
#pragma clang loop vectorize(disable) unroll(disable)
        for (int64_t j = 0; j < width; ++j) {
          if (!Beats(x[i * inner + j], best[j])) continue;
          best[j] = x[i * inner + j];
          where[j] = i;
        }
      }
    });
  }

 private:
  // A NaN beats all but a NaN.
  static bool Beats(T x, T best) {
    return !(kMax ? x <= best : x >= best) && best == best;
  }

  // First the extreme of each row, then its place, so that no branch depends on
  // the order of the elements.
  void FindInRows(const T* x, int64_t rows, int64_t* where) const {
    const int64_t length = lines_.length;
    const int64_t most = std::clamp<int64_t>(4096 / length, 1, Lines::kBundle);
    T extremes[Lines::kBundle];
    for (int64_t first = 0; first < rows; first += most) {
      const int64_t count = std::min(most, rows - first);
      extreme_(extremes, x + first * length, &length, nullptr, count);
      for (int64_t r = 0; r < count; ++r)
        where[first + r] = Find(x + (first + r) * length, length, extremes[r]);
    }
  }

  static int64_t Find(const T* x, int64_t length, T wanted) {
    constexpr int64_t kRun = 32;
    if (wanted != wanted)
      return std::find_if(x, x + length, [](T y) { return y != y; }) - x;
    int64_t first = 0;
    for (; first + kRun < length; first += kRun) {
      int32_t found = 0;
#pragma clang loop unroll(disable)
      for (int64_t i = 0; i < kRun; ++i)
        found |= x[first + i] == wanted ? -1 : 0;
      if (found != 0) break;
    }
    uint32_t places = 0;
#pragma clang loop vectorize(disable) unroll(disable)
    for (int64_t i = std::min(kRun, length - first); i-- > 0;)
      places = 2 * places + (x[first + i] == wanted ? 1 : 0);
    return first + std::countr_zero(places);
  }

  Lines lines_;
  ElementFn extreme_;
};

// A running product, or sum of integers, with the methods of a RunningSum.
template <typename T, tfn_op Op>
struct PlainTotal {
  void Add(T x) { total = Apply<Op>(total, x); }
  T value() const { return total; }

  T total;
};

template <typename T, tfn_op Op>
class Scan : public Kernel {
 public:
  using Total =
      std::conditional_t<std::is_floating_point_v<T> && Op == TFN_OP_ADD,
                         RunningSum<T>, PlainTotal<T, Op>>;

  explicit Scan(const NodeSpec& spec)
      : lines_(spec.input(0).dims, spec.node.params[1]),
        exclusive_(spec.node.params[2] != 0),
        reverse_(spec.node.params[3] != 0) {}

  void Run(void* const* args, const Context&) const override {
    exclusive_ ? Walk<true>(args) : Walk<false>(args);
  }

 private:
  template <bool kExclusive>
  void Walk(void* const* args) const {
    const auto [outer, length, inner] = lines_;
    const int64_t step = reverse_ ? -inner : inner;
    const T* x = static_cast<const T*>(args[0]);
    T* y = static_cast<T*>(args[1]);
    const auto advance = [x, y](Total& total, int64_t at) {
      if (kExclusive) y[at] = total.value();
      total.Add(x[at]);
      if (!kExclusive) y[at] = total.value();
    };
    const Total empty{T{Op == TFN_OP_MUL}};
    const int64_t start = reverse_ ? length - 1 : 0;
    // Each sum waits for the one before it, so a few rows go side by side.
    constexpr int64_t kRows = 4;
    if (inner == 1 && outer >= kRows) {
      return ParallelRanges(
          CeilDiv(outer, kRows), static_cast<double>(kRows * length),
          [&](int64_t begin, int64_t end) {
            for (int64_t group = begin; group < end; ++group) {
              Total totals[kRows];
              int64_t rows[kRows];
              for (int64_t r = 0; r < kRows; ++r) {
                totals[r] = empty;
                rows[r] =
                    std::min(group * kRows + r, outer - 1) * length + start;
              }
#pragma clang loop unroll(disable) vectorize(disable)
              for (int64_t i = 0; i < length; ++i) {
                for (int64_t r = 0; r < kRows; ++r)
                  advance(totals[r], rows[r] + i * step);
              }
            }
          });
    }
    lines_.ForEachBundle([&](int64_t o, int64_t first, int64_t width) {
      int64_t at = (o * length + start) * inner + first;
      if (width == 1) {
        Total total = empty;
        for (int64_t i = 0; i < length; ++i, at += step) advance(total, at);
        return;
      }
      Total totals[Lines::kBundle];
      std::fill_n(totals, width, empty);
      for (int64_t i = 0; i < length; ++i, at += step) {
#pragma clang loop interleave(disable) unroll(disable)
        for (int64_t j = 0; j < width; ++j) advance(totals[j], at + j);
      }
    });
  }

  Lines lines_;
  bool exclusive_;
  bool reverse_;
};

// Finishes each row while it is in the cache.
template <typename T>
class Softmax : public Kernel {
 public:
  explicit Softmax(const sdk::Value& x)
      : lines_(x.dims, x.dims.size() - 1),
        max_(FindRowReduceFn(TFN_OP_MAX, x.dtype)),
        sum_(FindRowReduceFn(TFN_OP_ADD, x.dtype)),
        subtract_(FindElementFn({TFN_OP_SUB, x.dtype, x.dtype, 0b10})),
        exp_(FindElementFn({TFN_OP_EXP, x.dtype, x.dtype})),
        multiply_(FindElementFn({TFN_OP_MUL, x.dtype, x.dtype, 0b10})) {}

  void Run(void* const* args, const Context&) const override {
    const int64_t length = lines_.length;
    lines_.ForEachBundle([&](int64_t row, int64_t, int64_t) {
      RunRow(static_cast<const T*>(args[0]) + row * length, length,
             static_cast<T*>(args[1]) + row * length);
    });
  }

 private:
  void RunRow(const T* x, int64_t length, T* y) const {
    constexpr int64_t kTile = 4096 / sizeof(T);
    // An element function may read past the number that it is given.
    T top[1 + TFN_PADDING / sizeof(T)] = {};
    T number[std::size(top)] = {};
    max_(top, x, &length, nullptr, 1);
    double total = 0;
    for (int64_t i = 0; i < length; i += kTile) {
      const int64_t count = std::min(kTile, length - i);
      subtract_(y + i, x + i, top, nullptr, count);
      // It prefetches the next tile of this row, and a tile of the next row.
      exp_(y + i, y + i, y + i + kTile, x + i + length, count);
      sum_(number, y + i, &count, nullptr, 1);
      total += number[0];
    }
    number[0] = 1 / static_cast<T>(total);
    multiply_(y, y, number, nullptr, length);
  }

  const Lines lines_;
  const ElementFn max_, sum_, subtract_, exp_, multiply_;
};

}  // namespace

// A shorter row is one pass of one fused loop, with the work around it. Few
// rows, or vast ones, are better shared between threads, as fused loops do.
bool SoftmaxPays(const sdk::Value& x) {
  constexpr int64_t kFewestRows = 16;
  constexpr int64_t kLongestRow = 1 << 20;
  const int64_t length = x.dims.back();
  return length > fusion::FusionLimits().row_length && length <= kLongestRow &&
         x.elements() / length >= kFewestRows;
}

std::unique_ptr<Kernel> MakeSoftmax(const NodeSpec& spec) {
  if (spec.output().dtype == TFN_FLOAT32)
    return std::make_unique<Softmax<float>>(spec.output());
  return std::make_unique<Softmax<double>>(spec.output());
}

std::unique_ptr<Kernel> MakeArgReduce(const NodeSpec& spec) {
  return VisitType(spec.input(0).dtype,
                   [&]<typename T>(T) -> std::unique_ptr<Kernel> {
                     if (spec.node.params[0] == TFN_OP_MAX)
                       return std::make_unique<ArgReduce<T, true>>(spec);
                     return std::make_unique<ArgReduce<T, false>>(spec);
                   });
}

std::unique_ptr<Kernel> MakeScan(const NodeSpec& spec) {
  const auto make = [&]<typename T>(T) -> std::unique_ptr<Kernel> {
    if (spec.node.params[0] == TFN_OP_ADD)
      return std::make_unique<Scan<T, TFN_OP_ADD>>(spec);
    return std::make_unique<Scan<T, TFN_OP_MUL>>(spec);
  };
  const tfn_dtype dtype = spec.output().dtype;
  if (dtype == TFN_FLOAT32) return make(float{});
  if (dtype == TFN_FLOAT64) return make(double{});
  return VisitSize(sdk::DTypeSize(dtype),
                   make);  // Wrapping sums do not care for signs.
}

}  // namespace tfn::cpu
