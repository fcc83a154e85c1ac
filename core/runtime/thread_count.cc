#include "core/runtime/thread_count.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "absl/strings/numbers.h"
#include "core/runtime/devices.h"
#include "core/tensor/cgroup.h"
#include "core/tensor/status.h"
#include "core/threads/mutex.h"

namespace tfn {
namespace {

constexpr int kMostThreads = 1024;

Mutex mutex;
int chosen_count = 0;  // 0 if there is none.
int fixed_count = 0;   // Likewise.

int AvailableCpus() {
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::clamp(
      std::min(cpus, runtime::CpuQuota(CgroupFolders("cpu")).value_or(cpus)), 1,
      kMostThreads);
}

// The count that would hold if `chosen` were the last one set.
absl::StatusOr<int> CountGiven(int chosen) {
  if (chosen > 0) return chosen;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never sets a variable.
  const char* const text = std::getenv("TRACEFN_NUM_THREADS");
  int count = 0;
  if (text != nullptr && *text != '\0' &&
      (!absl::SimpleAtoi(text, &count) || count < 0 || count > kMostThreads)) {
    return InvalidArgument("TRACEFN_NUM_THREADS is \"", text,
                           "\", but must be a number from 1 to ", kMostThreads,
                           ", or 0 for all CPUs");
  }
  return count > 0 ? count : AvailableCpus();
}

}  // namespace

absl::StatusOr<int> ThreadCount() {
  const std::scoped_lock lock(mutex);
  return CountGiven(fixed_count > 0 ? fixed_count : chosen_count);
}

absl::Status SetThreadCount(int count) {
  if (count < 0 || count > kMostThreads) {
    return InvalidArgument("the thread count must be from 1 to ", kMostThreads,
                           ", or 0 for the default, but is ", count);
  }
  const std::scoped_lock lock(mutex);
  if (fixed_count > 0 && CountGiven(count).value_or(0) != fixed_count) {
    return FailedPrecondition("cannot set the thread count to ", count,
                              ": a device already computes with ", fixed_count,
                              ". Set it before running anything.");
  }
  chosen_count = count;
  return absl::OkStatus();
}

namespace runtime {

int32_t FixThreadCount() noexcept {
  const std::scoped_lock lock(mutex);
  // A bad setting has been reported when the plugin was loaded.
  if (fixed_count == 0) fixed_count = CountGiven(chosen_count).value_or(1);
  return fixed_count;
}

std::optional<int> CpuQuota(const std::vector<std::string>& folders) {
  std::optional<int> least;
  for (const std::string& folder : folders) {
    int64_t quota = 0;  // Stays 0 for "max", and is -1 in version 1.
    int64_t period = 0;
    if (std::ifstream limit(folder + "/cpu.max"); limit) {
      limit >> quota >> period;
    } else {
      std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
      std::ifstream(folder + "/cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) {
      least = static_cast<int>(std::min<int64_t>((quota - 1) / period + 1,
                                                 least.value_or(kMostThreads)));
    }
  }
  return least;
}

}  // namespace runtime
}  // namespace tfn
