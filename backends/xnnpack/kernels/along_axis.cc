// Kernels that walk one axis in order: arg-reductions, scans and sorts.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "backends/xnnpack/kernels/node_kernels.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"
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
      : lines_(spec.input(0).dims, spec.node.params[1]) {}

  void Run(void* const* args, const Context&) const override {
    const auto [outer, length, inner] = lines_;
    lines_.ForEachBundle([&](int64_t o, int64_t first, int64_t width) {
      const T* x = static_cast<const T*>(args[0]) + o * length * inner + first;
      int64_t* where = static_cast<int64_t*>(args[1]) + o * inner + first;
      if (inner == 1) {
        *where = FindInLine(x, length);
        return;
      }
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

  static int64_t FindInLine(const T* x, int64_t length) {
    int64_t where = 0;
    T best = x[0];
    for (int64_t i = 1; i < length; ++i) {
      if (Beats(x[i], best)) [[unlikely]]
        best = x[where = i];
    }
    return where;
  }

  Lines lines_;
};

template <typename T, tfn_op Op>
class Scan : public Kernel {
 public:
  explicit Scan(const NodeSpec& spec)
      : lines_(spec.input(0).dims, spec.node.params[1]),
        exclusive_(spec.node.params[2] != 0),
        reverse_(spec.node.params[3] != 0) {}

  void Run(void* const* args, const Context&) const override {
    const auto [outer, length, inner] = lines_;
    const int64_t step = reverse_ ? -inner : inner;
    const bool exclusive = exclusive_;
    const T* x = static_cast<const T*>(args[0]);
    T* y = static_cast<T*>(args[1]);
    const auto advance = [&](T& total, int64_t at) {
      const T next = Apply<Op>(total, x[at]);
      y[at] = exclusive ? total : next;
      total = next;
    };
    lines_.ForEachBundle([&](int64_t o, int64_t first, int64_t width) {
      constexpr T kIdentity = Op == TFN_OP_MUL;
      int64_t at = (o * length + (reverse_ ? length - 1 : 0)) * inner + first;
      if (width == 1) {
        T total = kIdentity;
        for (int64_t i = 0; i < length; ++i, at += step) advance(total, at);
        return;
      }
      T totals[Lines::kBundle];
      std::fill_n(totals, width, kIdentity);
      for (int64_t i = 0; i < length; ++i, at += step) {
#pragma clang loop interleave(disable) unroll(disable)
        for (int64_t j = 0; j < width; ++j) advance(totals[j], at + j);
      }
    });
  }

 private:
  Lines lines_;
  bool exclusive_;
  bool reverse_;
};

// A number that sorts as element `i` does.
template <typename T>
uint64_t SortKey(const void* data, int64_t i) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  const T x = static_cast<const T*>(data)[i];
  if constexpr (std::is_floating_point_v<T>) {
    if (x != x) return UINT64_MAX;
    const auto bits =
        std::bit_cast<uint64_t>(double{x} + 0.0);  // -0 becomes +0.
    return bits >= kSign ? ~bits : bits + kSign;
  } else {
    return static_cast<uint64_t>(x) + (std::is_signed_v<T> ? kSign : 0);
  }
}

class ArgSort : public Kernel {
 public:
  explicit ArgSort(const NodeSpec& spec)
      : lines_(spec.input(0).dims, spec.input(0).dims.size() - 1),
        flip_(spec.node.params[0] != 0 ? UINT64_MAX : 0),
        key_(VisitType(spec.input(0).dtype,
                       []<typename T>(T) { return &SortKey<T>; })) {
    AddWorkspace(CheckedSize(spec.input(0).elements(), sizeof(Entry)));
  }

  void Run(void* const* args, const Context&) const override {
    const int64_t length = lines_.length;
    ParallelRanges(
        lines_.outer, 100.0 * static_cast<double>(length),
        [&](int64_t begin, int64_t end) {
          const std::span order(static_cast<Entry*>(args[2]) + begin * length,
                                length);
          for (int64_t at = begin * length; at < end * length; at += length) {
            for (int32_t i = 0; i < length; ++i)
              order[i] = {key_(args[0], at + i) ^ flip_, i};
            std::sort(order.begin(), order.end());
            for (int64_t i = 0; i < length; ++i)
              static_cast<int32_t*>(args[1])[at + i] = order[i].second;
          }
        });
  }

 private:
  // Ties fall to the index, which makes the sort stable.
  using Entry = std::pair<uint64_t, int32_t>;

  Lines lines_;
  uint64_t flip_;
  uint64_t (*key_)(const void*, int64_t);
};

}  // namespace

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

std::unique_ptr<Kernel> MakeArgSort(const NodeSpec& spec) {
  return std::make_unique<ArgSort>(spec);
}

}  // namespace tfn::cpu
