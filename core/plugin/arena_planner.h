// Places short-lived buffers in one block of memory. Part of the plugin SDK.

#ifndef CORE_PLUGIN_ARENA_PLANNER_H_
#define CORE_PLUGIN_ARENA_PLANNER_H_

#include <cstddef>
#include <span>
#include <vector>

namespace tracefn::sdk {

// A buffer that is in use from step `first` to step `last`, both included.
struct ArenaRequest {
  size_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct ArenaPlan {
  std::vector<size_t> offsets;  // One for each request.
  size_t bytes = 0;
};

// Buffers that are in use at the same step do not overlap, and each offset is a
// multiple of `alignment`. Takes O(n log n) time.
ArenaPlan PlanArena(std::span<const ArenaRequest> requests,
                    size_t alignment = 64);

}  // namespace tracefn::sdk

#endif  // CORE_PLUGIN_ARENA_PLANNER_H_
