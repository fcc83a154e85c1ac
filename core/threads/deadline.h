// A limit on the time of a thread's calls.

#ifndef CORE_THREADS_DEADLINE_H_
#define CORE_THREADS_DEADLINE_H_

#include <chrono>

#include "core/threads/cancel.h"

namespace tfn {

// From `deadline` on, this thread's calls fail with DEADLINE_EXCEEDED.
class DeadlineScope {
 public:
  using Clock = std::chrono::steady_clock;

  // So long from now, for any `time` however large.
  static Clock::time_point After(std::chrono::duration<double> time);

  explicit DeadlineScope(Clock::time_point deadline);
  DeadlineScope(const DeadlineScope&) = delete;
  DeadlineScope& operator=(const DeadlineScope&) = delete;
  ~DeadlineScope();

 private:
  class Timer;

  const Clock::time_point deadline_;
  CancelScope scope_;
  Timer* timer_ = nullptr;
};

}  // namespace tfn

#endif  // CORE_THREADS_DEADLINE_H_
