#include "core/runtime/runner/cache.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "absl/hash/hash.h"
#include "core/runtime/runner/scratch.h"

namespace tfn {
namespace {

constexpr size_t kMaxEvictedHashes = 8192;

// The caches that count against the budget.
struct Registry {
  static Registry& Get() {
    static auto* const registry = new Registry;
    return *registry;
  }

  Mutex mutex;
  absl::flat_hash_set<Cache*> caches;
};

}  // namespace

void CacheKey::AppendBytes(const void* bytes, size_t size) {
  const size_t count = (size + 7) / 8;
  int64_t* const words = Extend(1 + count);
  words[count] = 0;  // The bytes may not fill the last word.
  words[0] = static_cast<int64_t>(size);
  if (size > 0) std::memcpy(words + 1, bytes, size);
}

void CacheKey::Grow(size_t count) {
  const size_t capacity = 2 * (words().size() + count);
  int64_t* const block = BlockAllocator<int64_t>().allocate(capacity);
  end_ = std::copy(begin_, end_, block);
  if (begin_ != buffer_.data()) Free();
  begin_ = block;
  limit_ = block + capacity;
}

void CacheKey::Free() {
  BlockAllocator<int64_t>().deallocate(begin_, limit_ - begin_);
}

Cache::Cache(size_t capacity, size_t index_size)
    : index_(index_size), index_mask_(index_size - 1), capacity_(capacity) {}

Cache::~Cache() {
  if (!is_registered_) return;
  const std::scoped_lock lock(Registry::Get().mutex);
  Registry::Get().caches.erase(this);
  total_bytes_ -= budgeted_bytes_;
}

Cache::ItemPtr Cache::Find(const CacheKey& key) {
  const auto found = entries_.find(key.words());
  if (found == entries_.end()) return nullptr;
  Entry& entry = *found->second;
  newest_ = &entry;
  if (entry.is_resident) return entry.item;
  if (entry.item->MayBeResident(residents_.size()) && TryIndex(key, entry)) {
    entry.is_resident = true;
    residents_.splice(residents_.begin(), evictable_, found->second);
    bytes_ -= entry.bytes;
    UpdateBudget();
  } else {
    entry.may_have_grown = true;
    evictable_.splice(evictable_.begin(), evictable_, found->second);
  }
  return entry.item;
}

bool Cache::TryIndex(const CacheKey& key, const Entry& entry) {
  const size_t hash = Hash(key);
  for (size_t i = 0; i < kProbes; ++i) {
    std::atomic<const Entry*>& place = index_[(hash + i) & index_mask_];
    if (place.load(std::memory_order_relaxed) != nullptr) continue;
    place.store(&entry, std::memory_order_release);
    return true;
  }
  return false;
}

void Cache::Add(const CacheKey& key, ItemPtr item) {
  const absl::Span<const int64_t> words = key.words();
  evictable_.push_front({{words.begin(), words.end()}, std::move(item)});
  entries_.emplace(evictable_.front().key, evictable_.begin());
  newest_ = &evictable_.front();
  for (Entry& entry : evictable_) {
    if (!std::exchange(entry.may_have_grown, false)) break;
    bytes_ -= entry.bytes;
    bytes_ += entry.bytes = entry.item->KeptBytes();
  }
  evictable_.front().may_have_grown = true;  // It is about to be used.
  if (evicted_.erase(absl::HashOf(words)) > 0) ++capacity_;
  while (entries_.size() > capacity_) EvictOldest();
  UpdateBudget();
}

Cache::ItemPtr Cache::EvictOldest() {
  const Entry& oldest = evictable_.back();
  const absl::Span<const int64_t> key = oldest.key;
  if (evicted_.size() == kMaxEvictedHashes) evicted_.clear();
  if (oldest.bytes > 0) evicted_.insert(absl::HashOf(key));
  bytes_ -= oldest.bytes;
  entries_.erase(key);
  ItemPtr item = oldest.item;
  evictable_.pop_back();
  return item;
}

// The entry that was used last is always kept, so one alone is not counted.
void Cache::UpdateBudget() {
  const size_t bytes = evictable_.size() > 1 ? bytes_ : 0;
  if (bytes > 0 && !is_registered_) {
    const std::scoped_lock lock(Registry::Get().mutex);
    Registry::Get().caches.insert(this);
    is_registered_ = true;
  }
  total_bytes_ += bytes - budgeted_bytes_.exchange(bytes);
}

void Cache::EvictExcess() {
  Registry& registry = Registry::Get();
  while (total_bytes_ > kBudgetBytes) {
    ItemPtr evicted;  // It is freed after the locks are released.
    const std::scoped_lock registry_lock(registry.mutex);
    if (registry.caches.empty()) return;
    Cache& largest = **std::ranges::max_element(
        registry.caches, {},
        [](const Cache* cache) { return cache->budgeted_bytes_.load(); });
    // Its holder may be compiling, or waiting for the registry.
    const std::unique_lock lock(largest.mutex_, std::try_to_lock);
    if (!lock || largest.evictable_.size() < 2) return;
    evicted = largest.EvictOldest();
    largest.UpdateBudget();
  }
}

}  // namespace tfn
