// One bound on the memory that all caches of compiled shapes keep together.

#ifndef CORE_RUNTIME_RUNNER_CACHE_BUDGET_H_
#define CORE_RUNTIME_RUNNER_CACHE_BUDGET_H_

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>

namespace tfn {

// A cache's part of the budget. Thread-safe.
class CacheShare {
 public:
  static constexpr size_t kBudgetBytes = size_t{256} << 20;

  // Takes an entry out of the cache and calls `Set`. Gives the entry, to be
  // freed with no lock held, or null if the cache is busy.
  using Evict = std::function<std::shared_ptr<const void>()>;

  explicit CacheShare(Evict evict);
  CacheShare(const CacheShare&) = delete;
  CacheShare& operator=(const CacheShare&) = delete;
  ~CacheShare();

  void Set(size_t bytes) { total_ += bytes - bytes_.exchange(bytes); }

  // Evicts from the largest caches until all fit. No Mutex may be held.
  static void Trim() {
    if (total_.load(std::memory_order_relaxed) > kBudgetBytes) [[unlikely]]
      EvictExcess();
  }

 private:
  static void EvictExcess();

  static constinit inline std::atomic<size_t> total_ = 0;

  const Evict evict_;
  std::atomic<size_t> bytes_ = 0;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_CACHE_BUDGET_H_
