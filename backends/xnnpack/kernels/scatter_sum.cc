#include "backends/xnnpack/kernels/scatter_sum.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "backends/xnnpack/kernels/running_sum.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/simd/element_fn.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {
namespace {

constexpr int64_t kRun = 256;       // Elements that are widened at a time.
constexpr int64_t kWideSlice = 16;  // Elements.

// A pick's link is the next pick of its row, or kNone. Unless the pick is its
// row's first, the link has the bit kFollows too.
constexpr uint32_t kFollows = uint32_t{1} << 31;
constexpr uint32_t kNone = kFollows - 1;

// Links are costly beside a narrow slice, and scatter the reads of the updates.
bool SumsAllRows(const ScatterSum::Shape& s) {
  if (s.picks >= kNone) return true;
  if (s.slice < kWideSlice) return s.rows <= 4 * s.picks;
  return 4 * s.rows <= s.picks && s.rows * s.slice <= 1 << 16;
}

}  // namespace

// One run. 16-bit floats are read and written as a T of float.
template <typename T, typename Pick>
class ScatterSum::Job {
 public:
  Job(const ScatterSum& plan, const Pick* picks, const std::byte* updates,
      std::byte* tables)
      : plan_(plan),
        s_(plan.shape_),
        picks_(picks),
        updates_(updates),
        tables_(tables),
        cycles_per_pick_(3 + static_cast<double>(s_.slice) / 2) {}

  void Run(std::byte* workspace) const {
    if (plan_.sums_all_rows_) {
      SumAllRows(reinterpret_cast<Sum*>(workspace));
    } else {
      SumPickedRows(reinterpret_cast<uint32_t*>(workspace));
    }
  }

 private:
  using Sum = RunningSum<T>;

  // Calls use(i, element) for `count` elements, from index `first` of `all` on.
  template <typename Use>
  void Read(const std::byte* all, int64_t first, int64_t count, Use use) const {
    T wide[kRun];
    for (int64_t i = 0; i < count; i += kRun) {
      const int64_t n = std::min(kRun, count - i);
      const std::byte* const from = all + (first + i) * plan_.element_bytes_;
      const T* run = reinterpret_cast<const T*>(from);
      if (plan_.widen_ != nullptr) {
        plan_.widen_(wide, from, nullptr, nullptr, n);
        run = wide;
      }
      for (int64_t j = 0; j < n; ++j) use(i + j, run[j]);
    }
  }

  void Start(Sum* sums, int64_t first, int64_t count) const {
    Read(tables_, first, count, [=](int64_t i, T x) { sums[i] = Sum(x); });
  }

  void Add(Sum* sums, int64_t first, int64_t count) const {
    Read(updates_, first, count, [=](int64_t i, T x) { sums[i].Add(x); });
  }

  void Store(const Sum* sums, int64_t first, int64_t count) const {
    T wide[kRun];
    for (int64_t i = 0; i < count; i += kRun) {
      const int64_t n = std::min(kRun, count - i);
      std::byte* const to = tables_ + (first + i) * plan_.element_bytes_;
      T* const run = plan_.narrow_ != nullptr ? wide : reinterpret_cast<T*>(to);
      for (int64_t j = 0; j < n; ++j) run[j] = sums[i + j].value();
      if (run == wide) plan_.narrow_(to, wide, nullptr, nullptr, n);
    }
  }

  // Threads that share a table each look at all its picks, and take those in
  // their own stretch of rows.
  void SumAllRows(Sum* sums) const {
    const int64_t count = s_.batches * s_.outer;
    const double cycles = static_cast<double>(s_.picks) * cycles_per_pick_;
    const int64_t owners = count == 1 && s_.slice >= kWideSlice
                               ? std::min<int64_t>(s_.rows, ThreadCount())
                               : 1;
    ParallelRanges(count * owners, cycles / static_cast<double>(owners),
                   [&](int64_t begin, int64_t end) {
                     for (int64_t task = begin; task < end; ++task) {
                       const int64_t owner = task % owners;
                       SumRows(task / owners, s_.rows * owner / owners,
                               s_.rows * (owner + 1) / owners, sums);
                     }
                   });
  }

  void SumRows(int64_t table, int64_t low, int64_t high, Sum* all) const {
    const int64_t slice = s_.slice;
    const int64_t first = (table * s_.rows + low) * slice;
    const Pick* const picks = picks_ + table / s_.outer * s_.picks;
    Sum* const sums = all + table * s_.rows * slice;
    Start(all + first, first, (high - low) * slice);
    if (slice == 1) {
      Read(updates_, table * s_.picks, s_.picks,
           [=](int64_t m, T x) { sums[picks[m]].Add(x); });
    } else {
      for (int64_t m = 0; m < s_.picks; ++m) {
        const auto row = static_cast<int64_t>(picks[m]);
        if (row >= low && row < high)
          Add(sums + row * slice, (table * s_.picks + m) * slice, slice);
      }
    }
    Store(all + first, first, (high - low) * slice);
  }

  void SumPickedRows(uint32_t* links) const {
    for (int64_t batch = 0; batch < s_.batches; ++batch) {
      const Pick* const picks = picks_ + batch * s_.picks;
      Link(picks, links, links + s_.picks);
      ParallelRanges(s_.outer * s_.picks, cycles_per_pick_,
                     [&](int64_t begin, int64_t end) {
                       int64_t table = batch * s_.outer + begin / s_.picks;
                       for (int64_t i = begin, m = begin % s_.picks; i < end;
                            ++i) {
                         if ((links[m] & kFollows) == 0)
                           SumRow(table, picks[m], m, links);
                         if (++m < s_.picks) continue;
                         m = 0;
                         ++table;
                       }
                     });
    }
  }

  // Goes backwards, with the earliest pick so far of each row in `places`.
  void Link(const Pick* picks, uint32_t* links, uint32_t* places) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const int64_t size = int64_t{1} << plan_.hash_bits_;
    const bool fits = s_.rows <= size;
    const int shift = 64 - plan_.hash_bits_;
    std::fill_n(places, size, kNone);
    for (int64_t m = s_.picks; m-- > 0;) {
      uint64_t at = fits ? picks[m] : picks[m] * kGoldenRatio >> shift;
      while (!fits && places[at] != kNone && picks[places[at]] != picks[m])
        at = (at + 1) & (size - 1);
      const uint32_t next = links[m] = places[at];
      if (next != kNone) links[next] |= kFollows;
      places[at] = static_cast<uint32_t>(m);
    }
  }

  void SumRow(int64_t table, int64_t row, int64_t first_pick,
              const uint32_t* links) const {
    const int64_t to = (table * s_.rows + row) * s_.slice;
    const auto from = [&](int64_t m) {
      return (table * s_.picks + m) * s_.slice;
    };
    if (links[first_pick] == kNone && plan_.add_ != nullptr) {
      std::byte* const slice = tables_ + to * sizeof(T);
      plan_.add_(slice, slice, updates_ + from(first_pick) * sizeof(T), nullptr,
                 s_.slice);
      return;
    }
    Sum sums[kRun];
    for (int64_t i = 0; i < s_.slice; i += kRun) {
      const int64_t n = std::min(kRun, s_.slice - i);
      Start(sums, to + i, n);
      for (int64_t m = first_pick; m != kNone; m = links[m] & ~kFollows)
        Add(sums, from(m) + i, n);
      Store(sums, to + i, n);
    }
  }

  const ScatterSum& plan_;
  const Shape s_;
  const Pick* const picks_;
  const std::byte* const updates_;
  std::byte* const tables_;
  const double cycles_per_pick_;
};

ScatterSum::ScatterSum(tfn_dtype dtype, const Shape& shape)
    : shape_(shape),
      element_bytes_(tracefn::sdk::DTypeSize(dtype)),
      sums_all_rows_(SumsAllRows(shape)),
      hash_bits_(std::bit_width(
          static_cast<uint64_t>(std::min(shape.rows, 2 * shape.picks)))) {
  if (element_bytes_ == 2) {
    widen_ = FindElementFn({TFN_OP_CAST, dtype, TFN_FLOAT32});
    narrow_ = FindElementFn({TFN_OP_CAST, TFN_FLOAT32, dtype});
  } else {
    add_ = FindElementFn({TFN_OP_ADD, dtype, dtype, 0, shape.slice == 1});
  }
}

int64_t ScatterSum::workspace_bytes() const {
  const Shape& s = shape_;
  if (!sums_all_rows_)
    return (s.picks + (int64_t{1} << hash_bits_)) * int64_t{sizeof(uint32_t)};
  return CheckedSize(s.batches * s.outer * s.rows * s.slice,
                     element_bytes_ == 8 ? sizeof(RunningSum<double>)
                                         : sizeof(RunningSum<float>));
}

template <typename Pick>
void ScatterSum::Run(const Pick* picks, const std::byte* updates,
                     std::byte* tables, std::byte* workspace) const {
  if (element_bytes_ == 8) {
    Job<double, Pick>(*this, picks, updates, tables).Run(workspace);
  } else {
    Job<float, Pick>(*this, picks, updates, tables).Run(workspace);
  }
}

template void ScatterSum::Run(const uint32_t*, const std::byte*, std::byte*,
                              std::byte*) const;
template void ScatterSum::Run(const uint64_t*, const std::byte*, std::byte*,
                              std::byte*) const;

}  // namespace tfn::cpu
