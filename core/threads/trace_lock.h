// A lock that may be held while the user's code runs.

#ifndef CORE_THREADS_TRACE_LOCK_H_
#define CORE_THREADS_TRACE_LOCK_H_

#include "absl/status/status.h"

namespace tfn {

// Lets one thread at a time work on a subject, such as a function that is being
// traced. A thread may take it again while it holds it. These locks cannot
// deadlock: a thread does not wait for one that is waiting for it, but goes
// ahead, as if that one had called it. A forked child has only the locks of the
// thread that forked.
class TraceLock {
 public:
  TraceLock() = default;
  TraceLock(const TraceLock&) = delete;
  TraceLock& operator=(const TraceLock&) = delete;
  ~TraceLock();

  // Call it once. It waits as PollUntil does.
  absl::Status Take(const void* subject);

 private:
  const void* subject_ = nullptr;
};

}  // namespace tfn

#endif  // CORE_THREADS_TRACE_LOCK_H_
