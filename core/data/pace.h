// The setting in which a thread computes elements.

#ifndef CORE_DATA_PACE_H_
#define CORE_DATA_PACE_H_

#include <chrono>
#include <cstdint>

#include "absl/status/status.h"
#include "core/runtime/runner/device_scope.h"
#include "core/threads/long_work.h"

namespace tfn::data {

// While one lives, this thread's graphs run in host memory. Work that proves
// long becomes LongWork, and looks for interrupts. Short work pays for neither.
class Pace {
 public:
  Pace();
  Pace(const Pace&) = delete;
  Pace& operator=(const Pace&) = delete;
  ~Pace();

  // CheckCancel, for loops over elements.
  static absl::Status Poll();

 private:
  Pace* const outer_;
  const DeviceScope device_;
  LongWork work_;
  std::chrono::steady_clock::time_point due_;
};

// How many forks lie between the first process and this one.
uint32_t ForkCount();
// For an iterator on which a thread that this process lacks was working.
absl::Status LostInFork();

}  // namespace tfn::data

#endif  // CORE_DATA_PACE_H_
