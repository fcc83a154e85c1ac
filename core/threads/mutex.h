// The core's mutex, which a forked child never finds locked.

#ifndef CORE_THREADS_MUTEX_H_
#define CORE_THREADS_MUTEX_H_

#include <mutex>

#include "core/threads/long_work.h"

namespace tfn {

// A fork waits until no other thread holds any Mutex. So one must never be held
// while a frontend's code runs, which may fork: use a TraceLock for that.
class Mutex {
 public:
  // Has a fork do that wait before it runs the fork handlers that exist so far,
  // since the other threads may still need the locks that those take.
  static void HandleForksFirst();

  // Sleeps briefly if any thread waits in LockUnlessCancelled. For a thread
  // that is about to lock again what it has held for long.
  static void LetWaitersIn();

  // NOLINTBEGIN(readability-identifier-naming): for std::scoped_lock.
  void lock();
  bool try_lock();
  void unlock();
  // NOLINTEND(readability-identifier-naming)

  // For a mutex that others may hold for long. Begins `waiting` if it must
  // wait, and gives up if the thread's cancel flag is then set.
  bool LockUnlessCancelled(LongWork& waiting) {
    return try_lock() || Await(waiting);
  }

 private:
  bool Await(LongWork& waiting);

  std::timed_mutex mutex_;
};

}  // namespace tfn

#endif  // CORE_THREADS_MUTEX_H_
