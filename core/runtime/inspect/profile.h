// What a profiler has recorded.

#ifndef CORE_RUNTIME_INSPECT_PROFILE_H_
#define CORE_RUNTIME_INSPECT_PROFILE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/origin.h"

namespace tfn {

enum class Work : uint8_t {
  kCall,      // Of a traced function or an eager op.
  kKernel,    // On a device.
  kHost,      // An op, branch or loop that the host runs.
  kCallback,  // A host function of the user's.
  kCopy,      // Between the host and a device.
  kCompile,
  kTrace,
  kMark,  // A stretch that the user has named. It has no time of its own.
};
std::string_view NameOf(Work work);  // "kernel".

struct Profile {
  // A longer timeline would fill memory, and no viewer would open it.
  static constexpr size_t kMostEvents = 1'000'000;

  using Metadata = std::map<std::string, std::string>;

  // All events that differ only in their times and threads.
  struct Item {
    Work work;
    std::string name;
    std::string device;  // Empty for work of the host.
    Origin origin;
    int64_t count = 0;
    int64_t own_ns = 0;  // Without the events inside them.
  };
  struct Event {
    int32_t item;
    int32_t thread;    // The system's number.
    int64_t start_ns;  // From the start of the profile.
    int64_t duration_ns;
  };

  int64_t duration_ns = 0;
  std::deque<Item> items;     // These also count the events that were dropped.
  std::vector<Event> events;  // In the order in which they were reported.
  std::map<size_t, Metadata> metadata;  // By event.
  int64_t dropped = 0;

  // Indices of events by start, and an event before those inside it.
  std::vector<size_t> InOrder() const;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_INSPECT_PROFILE_H_
