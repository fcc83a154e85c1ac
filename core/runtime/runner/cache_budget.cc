#include "core/runtime/runner/cache_budget.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/threads/mutex.h"

namespace tfn {
namespace {

struct Shares {
  static Shares& Get() {
    static auto* const shares = new Shares;
    return *shares;
  }

  Mutex mutex;
  absl::flat_hash_set<CacheShare*> all;
};

}  // namespace

CacheShare::CacheShare(Evict evict) : evict_(std::move(evict)) {
  Shares& shares = Shares::Get();
  const std::scoped_lock lock(shares.mutex);
  shares.all.insert(this);
}

CacheShare::~CacheShare() {
  Shares& shares = Shares::Get();
  const std::scoped_lock lock(shares.mutex);
  shares.all.erase(this);
  Set(0);
}

void CacheShare::EvictExcess() {
  Shares& shares = Shares::Get();
  while (total_ > kBudgetBytes) {
    std::shared_ptr<const void> evicted;  // It outlives the lock.
    const std::scoped_lock lock(shares.mutex);
    if (shares.all.empty()) return;
    const CacheShare* const largest = *std::ranges::max_element(
        shares.all, {},
        [](const CacheShare* share) { return share->bytes_.load(); });
    evicted = largest->evict_();
    if (evicted == nullptr) return;
  }
}

}  // namespace tfn
