#include "backends/xnnpack/runtime/weight_cache.h"

#include <pthread.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "backends/xnnpack/runtime/memory.h"

namespace tfn::cpu {
namespace {

struct Entry {
  uint64_t version;
  std::string format;
  Packed copy;
};

// A format can hold a bias, which may change while its weight does not. This
// bound, on the copies of one weight's bytes, keeps those from piling up.
constexpr size_t kMostFormats = 64;

struct Cache {
  std::mutex mutex;  // Never held while packing.
  std::unordered_map<uint64_t, std::vector<Entry>> entries;
};

// Never destroyed, since the host may forget weights while the process exits.
Cache* const cache = new Cache;

[[maybe_unused]] const int kForkHandler =
    pthread_atfork([] { cache->mutex.lock(); }, [] { cache->mutex.unlock(); },
                   [] { cache->mutex.unlock(); });

Packed Find(WeightName name, const std::string& format) {
  const auto found = cache->entries.find(name.id);
  if (found == cache->entries.end()) return nullptr;
  for (const Entry& entry : found->second) {
    if (entry.version == name.version && entry.format == format)
      return entry.copy;
  }
  return nullptr;
}

}  // namespace

Packed FindOrPack(WeightName name, const std::string& format,
                  const std::function<Memory()>& pack) {
  if (name.id == 0) return std::make_shared<Memory>(pack());
  std::unique_lock lock(cache->mutex);
  if (Packed copy = Find(name, format)) return copy;
  lock.unlock();
  Packed copy = std::make_shared<Memory>(pack());
  lock.lock();
  if (Packed raced = Find(name, format)) return raced;
  std::vector<Entry>& entries = cache->entries[name.id];
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.version != name.version;
  });
  if (entries.size() == kMostFormats) entries.erase(entries.begin());
  entries.push_back({name.version, format, copy});
  return copy;
}

void ForgetWeight(uint64_t id) noexcept {
  const std::lock_guard lock(cache->mutex);
  cache->entries.erase(id);
}

}  // namespace tfn::cpu
