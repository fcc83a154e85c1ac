#include "core/plugin/arena_planner.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <numeric>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace tracefn::sdk {
namespace {

// A best-fit allocator over a range that grows at its end.
class Heap {
 public:
  size_t Take(size_t bytes) {
    if (auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      Remove(offset, size);
      if (size > bytes) Add(offset + bytes, size - bytes);
      return offset;
    }
    size_t offset = end_;
    if (!by_offset_.empty()) {
      const auto [start, size] = *by_offset_.rbegin();
      if (start + size == end_) {
        Remove(start, size);
        offset = start;
      }
    }
    end_ = offset + bytes;
    return offset;
  }

  void Give(size_t offset, size_t bytes) {
    if (auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += next->second;
      Remove(next->first, next->second);
    }
    if (auto next = by_offset_.lower_bound(offset);
        next != by_offset_.begin()) {
      const auto [start, size] = *std::prev(next);
      if (start + size == offset) {
        Remove(start, size);
        offset = start;
        bytes += size;
      }
    }
    Add(offset, bytes);
  }

  size_t end() const { return end_; }

 private:
  void Add(size_t offset, size_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void Remove(size_t offset, size_t bytes) {
    by_offset_.erase(offset);
    by_size_.erase({bytes, offset});
  }

  std::map<size_t, size_t> by_offset_;
  std::set<std::pair<size_t, size_t>> by_size_;
  size_t end_ = 0;
};

}  // namespace

ArenaPlan PlanArena(std::span<const ArenaRequest> requests, size_t alignment) {
  const auto rounded = [&](size_t i) {
    return (requests[i].bytes + alignment - 1) / alignment * alignment;
  };
  std::vector<size_t> births(requests.size());
  std::iota(births.begin(), births.end(), 0);
  std::erase_if(births, [&](size_t i) { return requests[i].bytes == 0; });
  std::vector<size_t> deaths = births;
  std::ranges::stable_sort(births, {},
                           [&](size_t i) { return requests[i].first; });
  std::ranges::stable_sort(deaths, {},
                           [&](size_t i) { return requests[i].last; });

  ArenaPlan plan{.offsets = std::vector<size_t>(requests.size())};
  Heap heap;
  auto dying = deaths.begin();
  for (size_t i : births) {
    for (; requests[*dying].last < requests[i].first; ++dying) {
      heap.Give(plan.offsets[*dying], rounded(*dying));
    }
    plan.offsets[i] = heap.Take(rounded(i));
  }
  plan.bytes = heap.end();
  return plan;
}

}  // namespace tracefn::sdk
