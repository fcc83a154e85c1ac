#include "core/threads/background.h"

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace tfn {

void StartInBackground(std::function<void()> work) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const absl::Cleanup unblock = [&] {
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  };
  std::thread(std::move(work)).detach();
}

}  // namespace tfn
