// Records what all threads spend their time on. While no profiler runs, a hook
// costs one load and a branch.

#ifndef CORE_RUNTIME_INSPECT_PROFILER_H_
#define CORE_RUNTIME_INSPECT_PROFILER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/runtime/inspect/profile.h"
#include "core/tensor/origin.h"

namespace tfn {

// Thread-safe. It records the events that both begin and end while it runs.
class Profiler {
 public:
  struct Options {
    // Else each run on a plugin's device is one event, and goes at full speed.
    bool time_kernels = true;
    int64_t delay_ns = 0;  // Before the first event.
  };

  // Fails if one is running.
  static absl::StatusOr<std::unique_ptr<Profiler>> Start(Options options);
  static bool IsRunning() {
    return running_.load(std::memory_order_relaxed) != 0;
  }

  ~Profiler();

  void Stop();
  Profile Snapshot() const;  // What it has recorded so far.

 private:
  friend class Stopwatch;
  struct State;

  Profiler();

  static std::atomic<uint64_t> running_;  // A number that is not reused, or 0.
  std::unique_ptr<State> state_;
};

// What an event is about. One that has no place in the user's program gets the
// line of the span around it.
struct Activity {
  Work work;
  std::string_view name;
  std::string_view device = {};
  const Origin* origin = nullptr;
  SourceLine source = {};  // If it has no origin.
};

// Reports events whose times count from its own making, to the profiler that
// ran then. They are taken to lie inside the reporting thread's open spans.
class Stopwatch {
 public:
  Stopwatch();

  bool times_kernels() const { return times_kernels_; }
  int64_t elapsed_ns() const;

  // An event that ends now.
  void Report(const Activity& activity, Profile::Metadata metadata = {}) const;
  // Of the duration, `inner_ns` was reported as other events.
  void Report(const Activity& activity, int64_t offset_ns, int64_t duration_ns,
              int64_t inner_ns = 0, Profile::Metadata metadata = {}) const;

 private:
  uint64_t profiler_;
  bool times_kernels_;
  int32_t thread_;
  int64_t start_ns_;
};

// An event that lasts as long as this local variable.
class ProfileSpan {
 public:
  // Calls `describe` only if a profiler runs. What its Activity refers to must
  // outlive the span.
  template <typename Describe>
  explicit ProfileSpan(const Describe& describe) {
    if (Profiler::IsRunning()) [[unlikely]] {
      open_ = Begin(describe());
    }
  }
  ProfileSpan(const ProfileSpan&) = delete;
  ProfileSpan& operator=(const ProfileSpan&) = delete;
  ~ProfileSpan() {
    if (open_ != nullptr) [[unlikely]] {
      End(open_);
    }
  }

  struct Open;

 private:
  static Open* Begin(const Activity& activity);
  static void End(Open* open);  // Deletes it.

  Open* open_ = nullptr;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_INSPECT_PROFILER_H_
