// A lock that may be held while the user's code runs.

#ifndef CORE_THREADS_TURN_H_
#define CORE_THREADS_TURN_H_

#include "absl/status/status.h"

namespace tfn {

// Lets one thread at a time work on a subject, such as a function that is being
// traced. Turns nest. They cannot deadlock: a thread does not wait for one that
// is waiting for it, but goes first, as if that one had called it. A forked
// child has only the turns of the thread that forked.
class Turn {
 public:
  Turn() = default;
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  // Once. The wait is LongWork, and fails if the thread is cancelled.
  absl::Status Take(const void* subject);

 private:
  const void* subject_ = nullptr;
};

}  // namespace tfn

#endif  // CORE_THREADS_TURN_H_
