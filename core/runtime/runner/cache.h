// The cache that holds both compiled segments and the graphs of eager ops.

#ifndef CORE_RUNTIME_RUNNER_CACHE_H_
#define CORE_RUNTIME_RUNNER_CACHE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "core/threads/mutex.h"

namespace tfn {

// The words by which a call looks up an entry. Building one calls no malloc.
class CacheKey {
 public:
  CacheKey() {}  // Not `= default`, which could zero the buffer.
  CacheKey(const CacheKey&) = delete;
  CacheKey& operator=(const CacheKey&) = delete;
  ~CacheKey() {
    if (begin_ != buffer_.data()) Free();
  }

  void Clear() { end_ = begin_; }
  // Appends `count` words for the caller to fill.
  int64_t* Extend(size_t count) {
    if (count > static_cast<size_t>(limit_ - end_)) [[unlikely]]
      Grow(count);
    end_ += count;
    return end_ - count;
  }
  void Append(int64_t word) { *Extend(1) = word; }
  void AppendBytes(const void* bytes, size_t size);
  // Whether AppendBytes wrote these bytes at `next`, which it moves past them.
  static bool MatchBytes(const int64_t*& next, const void* bytes, size_t size) {
    const int64_t* const words = std::exchange(next, next + 1 + (size + 7) / 8);
    return words[0] == static_cast<int64_t>(size) &&
           (size == 0 || std::memcmp(words + 1, bytes, size) == 0);
  }

  absl::Span<const int64_t> words() const {
    return {begin_, static_cast<size_t>(end_ - begin_)};
  }

 private:
  void Grow(size_t count);
  void Free();

  std::array<int64_t, 128> buffer_;
  int64_t* begin_ = buffer_.data();
  int64_t* end_ = begin_;
  int64_t* limit_ = begin_ + buffer_.size();
};

// A map of bounded size that evicts the entry that was used least recently.
//
// An entry that is found again may become *resident*: it is then never evicted,
// so FindResident can return it with no lock and no reference count. The index
// that FindResident reads only points to entries, and its size bounds how many
// are resident.
//
// The other entries of all caches share one budget of bytes. Within it, a cache
// grows by one entry each time that an evicted key comes back, as the shapes of
// a loop over `x[:i]` do. Keys that are seen once never make it grow.
class Cache {
 public:
  static constexpr size_t kBudgetBytes = size_t{256} << 20;

  class Item {
   public:
    virtual ~Item() = default;
    // Roughly, the memory that it keeps, which may grow as it is used. A cache
    // whose items all give 0 is outside the budget, and so never grows.
    virtual size_t KeptBytes() const = 0;
    // Whether it may stay for ever in a cache that has `residents` already.
    virtual bool MayBeResident(size_t residents) const = 0;
  };
  using ItemPtr = std::shared_ptr<const Item>;

  struct Entry {
    bool Matches(const CacheKey& other) const {
      const absl::Span<const int64_t> words = other.words();
      if (words.size() != key.size()) return false;
      // Keys are short, so a loop beats memcmp.
      for (size_t i = 0; i < words.size(); ++i) {
        if (words[i] != key[i]) return false;
      }
      return true;
    }

    const std::vector<int64_t> key;
    const ItemPtr item;
    // These are the cache's own, and guarded by its mutex.
    size_t bytes = 0;
    bool may_have_grown = true;  // It was used since `bytes` was measured.
    bool is_resident = false;
  };

  // `index_size` is a power of two, and at most half of `capacity`.
  Cache(size_t capacity, size_t index_size);
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache();

  // Needs no lock. Returns null unless a resident entry has this key.
  [[gnu::always_inline]] const Entry* FindResident(const CacheKey& key) const {
    const size_t hash = Hash(key);
#pragma clang loop unroll(disable)
    for (size_t i = 0; i < kProbes; ++i) {
      const Entry* const entry =
          index_[(hash + i) & index_mask_].load(std::memory_order_acquire);
      if (entry == nullptr || entry->Matches(key)) return entry;
    }
    return nullptr;
  }

  // Must be held for the four calls below. To make a missing item while holding
  // it keeps other threads from making the same one.
  Mutex& mutex() { return mutex_; }
  ItemPtr Find(const CacheKey& key);  // Null if there is no such entry.
  void Add(const CacheKey& key, ItemPtr item);  // The key must be new.
  size_t size() const { return entries_.size(); }
  // What was last found or added by those calls; null if the cache is empty.
  ItemPtr Newest() const {
    return newest_ != nullptr ? newest_->item : nullptr;
  }

  // Evicts from the largest caches until all fit the budget. No Mutex may be
  // held.
  static void Trim() {
    if (total_bytes_.load(std::memory_order_relaxed) > kBudgetBytes)
        [[unlikely]] {
      EvictExcess();
    }
  }

 private:
  using Entries = std::list<Entry>;

  static constexpr size_t kProbes = 4;

  static size_t Hash(const CacheKey& key) {
    uint64_t hash = 0;
#pragma clang loop unroll(disable)
    for (const int64_t word : key.words())
      hash = (hash + word + 1) * 0x9e3779b97f4a7c15;
    return hash >> 48;
  }
  static void EvictExcess();

  bool TryIndex(const CacheKey& key, const Entry& entry);
  ItemPtr EvictOldest();
  void UpdateBudget();

  static constinit inline std::atomic<size_t> total_bytes_ = 0;

  std::vector<std::atomic<const Entry*>> index_;
  const size_t index_mask_;

  Mutex mutex_;
  size_t capacity_;
  Entries residents_;
  Entries evictable_;  // The last used first.
  absl::flat_hash_map<absl::Span<const int64_t>, Entries::iterator> entries_;
  const Entry* newest_ = nullptr;
  absl::flat_hash_set<size_t> evicted_;     // The hashes of some earlier keys.
  size_t bytes_ = 0;                        // Of the evictable entries.
  bool is_registered_ = false;              // With the budget.
  std::atomic<size_t> budgeted_bytes_ = 0;  // Its part of `total_bytes_`.
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_CACHE_H_
