// TFN_OP_ARG_SORT.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "backends/common/sorted_prefix.h"
#include "backends/xnnpack/kernels/node_kernels.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/simd/scalar_ops.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {
namespace {

// Ties fall to the index, which makes any sort stable.
template <typename Key>
using Entry = std::pair<Key, int32_t>;

template <typename T>
using KeyOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// A number that sorts as `x` does.
template <typename T>
KeyOf<T> SortKey(T x) {
  using Key = KeyOf<T>;
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<Key>(x + T{0});  // -0 becomes +0.
    return x != x ? ~Key{0} : bits ^ (bits >= kSign ? ~Key{0} : kSign);
  } else {
    return static_cast<Key>(x) + (std::is_signed_v<T> ? kSign : 0);
  }
}

template <typename T>
void MakeEntries(const void* row, int64_t length, KeyOf<T> flip,
                 Entry<KeyOf<T>>* entries) {
  for (int32_t i = 0; i < length; ++i)
    entries[i] = {SortKey(static_cast<const T*>(row)[i]) ^ flip, i};
}

// A byte at a time, from the lowest. Gives whichever array holds the result.
template <typename Key>
Entry<Key>* RadixSort(Entry<Key>* entries, Entry<Key>* spare, int64_t length) {
  std::array<std::array<uint32_t, 256>, sizeof(Key)> counts = {};
  for (int64_t i = 0; i < length; ++i) {
    for (size_t b = 0; b < sizeof(Key); ++b)
      ++counts[b][entries[i].first >> (8 * b) & 255];
  }
  for (size_t b = 0; b < sizeof(Key); ++b) {
    std::array<uint32_t, 256>& places = counts[b];
    if (places[entries[0].first >> (8 * b) & 255] == length) continue;
    uint32_t next = 0;
    for (uint32_t& place : places) place = std::exchange(next, next + place);
    for (int64_t i = 0; i < length; ++i)
      spare[places[entries[i].first >> (8 * b) & 255]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

template <typename Key>
class ArgSort : public Kernel {
 public:
  using Make = void (*)(const void*, int64_t, Key, Entry<Key>*);

  ArgSort(const NodeSpec& spec, Make make)
      : length_(spec.input(0).dims.back()),
        rows_(spec.input(0).elements() / length_),
        row_bytes_(length_ * sdk::DTypeSize(spec.input(0).dtype)),
        wanted_(fusion::SortedPrefixOf(spec.program, spec.node)),
        selects_(wanted_ * 32 <= length_),
        flip_(spec.node.params[0] != 0 ? ~Key{0} : 0),
        make_(make),
        tasks_(std::min(rows_, TaskCount(static_cast<double>(rows_ * length_) *
                                         (selects_ ? 4 : 30)))) {
    AddWorkspace(CheckedSize(tasks_ * length_, 2 * sizeof(Entry<Key>)));
  }

  void Run(void* const* args, const Context&) const override {
    ParallelTasks(tasks_, [&](int64_t task, int) {
      auto* entries = static_cast<Entry<Key>*>(args[2]) + 2 * task * length_;
      for (int64_t row = rows_ * task / tasks_;
           row < rows_ * (task + 1) / tasks_; ++row) {
        make_(static_cast<const char*>(args[0]) + row * row_bytes_, length_,
              flip_, entries);
        const Entry<Key>* sorted = Sort(entries);
        for (int64_t i = 0; i < wanted_; ++i)
          static_cast<int32_t*>(args[1])[row * length_ + i] = sorted[i].second;
      }
    });
  }

  std::string Method() const override {
    return selects_ ? "first " + std::to_string(wanted_) : "";
  }

 private:
  static constexpr int64_t kShortestRadixSort = 12 * sizeof(Key);

  const Entry<Key>* Sort(Entry<Key>* entries) const {
    if (selects_) {
      std::partial_sort(entries, entries + wanted_, entries + length_);
    } else if (length_ < kShortestRadixSort) {
      std::sort(entries, entries + length_);
    } else {
      return RadixSort(entries, entries + length_, length_);
    }
    return entries;
  }

  const int64_t length_, rows_, row_bytes_, wanted_;
  const bool selects_;
  const Key flip_;
  const Make make_;
  const int64_t tasks_;
};

}  // namespace

std::unique_ptr<Kernel> MakeArgSort(const NodeSpec& spec) {
  return VisitType(
      spec.input(0).dtype, [&]<typename T>(T) -> std::unique_ptr<Kernel> {
        return std::make_unique<ArgSort<KeyOf<T>>>(spec, &MakeEntries<T>);
      });
}

}  // namespace tfn::cpu
