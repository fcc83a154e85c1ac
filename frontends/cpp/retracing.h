// Notices when a function is traced again and again, and says why.

#ifndef FRONTENDS_CPP_RETRACING_H_
#define FRONTENDS_CPP_RETRACING_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string_view>
#include <vector>

#include "core/threads/mutex.h"
#include "tracefn/function.h"

namespace tracefn::internal {

// Warns once, on standard error, when 5 of the last 10 calls have made a trace.
// Thread-safe.
class RetracingMonitor {
 public:
  // Racing threads may lose a count, which is cheaper than a locked addition.
  void CountCall() {
    calls_.store(calls_.load(std::memory_order_relaxed) + 1,
                 std::memory_order_relaxed);
  }
  void NoteTrace(std::string_view function,
                 std::vector<ArgumentNote> arguments);

 private:
  std::atomic<int64_t> calls_ = 0;
  tfn::Mutex mutex_;
  std::deque<int64_t> tracing_calls_;
  std::vector<ArgumentNote> last_;
  bool has_warned_ = false;
};

}  // namespace tracefn::internal

#endif  // FRONTENDS_CPP_RETRACING_H_
