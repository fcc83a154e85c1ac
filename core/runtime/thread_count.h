// The part of the thread count that devices.h does not show.

#ifndef CORE_RUNTIME_THREAD_COUNT_H_
#define CORE_RUNTIME_THREAD_COUNT_H_

#include <cstdint>
#include <optional>
#include <string>

namespace tfn::runtime {

// ThreadCount for a device, after which it cannot change.
int32_t FixThreadCount() noexcept;

// The CPUs, rounded up, that the cgroup at `group` in the hierarchy mounted at
// `root`, and those above it, may use; nothing if there is no limit.
std::optional<int> CpuQuota(const std::string& root, std::string group);

}  // namespace tfn::runtime

#endif  // CORE_RUNTIME_THREAD_COUNT_H_
