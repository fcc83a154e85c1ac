// What a device has done. docs/gpu_backend.md explains each.

#ifndef BACKENDS_VULKAN_RUNTIME_COUNTERS_H_
#define BACKENDS_VULKAN_RUNTIME_COUNTERS_H_

#include <atomic>
#include <cstdint>

namespace tfn::vulkan {

#define TFN_COUNTERS(X) \
  X(submits)            \
  X(dispatches)         \
  X(barriers)           \
  X(waits)              \
  X(throttles)          \
  X(recordings)         \
  X(descriptor_writes)  \
  X(allocations)        \
  X(pipelines)          \
  X(bytes_uploaded)     \
  X(bytes_downloaded)   \
  X(bytes_staged)       \
  X(bytes_copied)       \
  X(bytes_in_use)       \
  X(peak_bytes_in_use)  \
  X(bytes_reserved)     \
  X(pipeline_cache_bytes_loaded)

using Counter = std::atomic<int64_t>;

struct Counters {
#define TFN_DECLARE(name) Counter name = 0;
  TFN_COUNTERS(TFN_DECLARE)
#undef TFN_DECLARE
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_RUNTIME_COUNTERS_H_
