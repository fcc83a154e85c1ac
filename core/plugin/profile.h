// Collects the times that devices measure for their kernels.

#ifndef CORE_PLUGIN_PROFILE_H_
#define CORE_PLUGIN_PROFILE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace tfn {

struct KernelTiming {
  std::string device;    // "/device:GPU:0".
  std::string kernel;    // In the plugin's words.
  std::string origin;    // "model.py:31: MatMul", or empty.
  int64_t run = 0;       // Counts the device runs that the scope has seen.
  int64_t start_ns = 0;  // From the start of that run.
  int64_t duration_ns = 0;
};

// While one lives, the runs that this thread starts on any plugin's device are
// timed, if the plugin can, and so are not asynchronous. Of nested scopes, the
// innermost gets the timings.
class ProfileScope {
 public:
  struct Log {
    std::vector<KernelTiming> timings;
    int64_t runs = 0;
  };

  ProfileScope();
  ProfileScope(const ProfileScope&) = delete;
  ProfileScope& operator=(const ProfileScope&) = delete;
  ~ProfileScope();

  const std::vector<KernelTiming>& timings() const { return log_->timings; }

  // This thread's, or null.
  static std::shared_ptr<Log> CurrentLog();
  // In any thread. It spares most runs the cost of thread-local storage.
  static bool AnyAlive() { return alive_.load(std::memory_order_relaxed) != 0; }

 private:
  static std::atomic<int> alive_;

  // Shared, so that scopes may end out of order, as Python's generators make
  // them.
  std::shared_ptr<Log> log_ = std::make_shared<Log>();
};

}  // namespace tfn

#endif  // CORE_PLUGIN_PROFILE_H_
