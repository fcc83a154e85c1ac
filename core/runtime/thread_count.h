// The part of the thread count that devices.h does not show.

#ifndef CORE_RUNTIME_THREAD_COUNT_H_
#define CORE_RUNTIME_THREAD_COUNT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tfn::runtime {

// ThreadCount for a device, after which it cannot change.
int32_t FixThreadCount() noexcept;

// The CPUs, rounded up, that all of these cgroups may use; nothing if there is
// no limit.
std::optional<int> CpuQuota(const std::vector<std::string>& folders);

}  // namespace tfn::runtime

#endif  // CORE_RUNTIME_THREAD_COUNT_H_
