// What holds for every command: a timeout, and an error for want of memory.

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "core/tensor/memory_limit.h"
#include "core/threads/deadline.h"
#include "frontends/cli/commands.h"

namespace tfn::cli {
namespace {

using Seconds = std::chrono::duration<double>;

// For work that looks at no deadline, such as one huge product or a blocked
// read, before the process is ended.
constexpr Seconds kGrace(1);

absl::Status WithTimeout(Action action, const Options& options,
                         std::ostream& out, Seconds timeout) {
  const std::string message =
      absl::StrCat("stopped after the --timeout of ", timeout.count(), " s");
  const std::jthread backstop([&](const std::stop_token& done) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_until(
        lock, done, DeadlineScope::After(timeout + kGrace),
        [] { return false; });
    if (done.stop_requested()) return;
    std::fprintf(stderr, "tracefn: %s\n", message.c_str());
    std::_Exit(EXIT_FAILURE);
  });
  const DeadlineScope deadline(DeadlineScope::After(timeout));
  const absl::Status status = action(options, out);
  return absl::IsDeadlineExceeded(status) ? absl::DeadlineExceededError(message)
                                          : status;
}

}  // namespace

absl::Status Perform(Action action, const Options& options,
                     std::ostream& out) try {
  return options.timeout
             ? WithTimeout(action, options, out, Seconds(*options.timeout))
             : action(options, out);
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

}  // namespace tfn::cli
