// How a thread's calls are stopped, or paused for an interrupt.

#ifndef CORE_THREADS_CANCEL_H_
#define CORE_THREADS_CANCEL_H_

#include <atomic>
#include <chrono>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/threads/cancel_flag.h"

namespace tfn {

// This thread's. It is set while a scope is cancelled or an interrupt waits.
CancelFlag& CurrentCancelFlag();

// For work that must not stop half way.
inline constexpr CancelFlag kNeverCancelled = 0;

// Once it is cancelled, this thread's calls fail with `reason` until it ends.
// Scopes nest, and each of them can stop a call.
class CancelScope {
 public:
  explicit CancelScope(
      absl::Status reason = absl::CancelledError("the call was cancelled"));
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

  void Cancel();  // From any thread.

  // That of this thread's innermost cancelled scope, or OK.
  static absl::Status Reason();

 private:
  const absl::Status reason_;
  CancelFlag& flag_;
  CancelScope* outer_;
  std::atomic<bool> cancelled_ = false;
};

// An interrupt, such as a signal, makes a thread let go of its locks and ask
// the frontend what to do. If that gives no error, the work goes on.
class Interrupts {
 public:
  struct Hooks {
    // Starts to send this thread its interrupts, or returns false if it is not
    // one that gets any. Runs none of the user's code.
    bool (*watch)() = nullptr;
    void (*unwatch)() = nullptr;
    absl::Status (*serve)() = nullptr;
  };
  static void SetHooks(Hooks hooks);  // Before any call is made.

  // Marks work that may take long enough for interrupts to matter. May nest.
  class Watch {
   public:
    Watch() = default;
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() {
      if (is_outermost_) End();
    }

    // Returns true if this starts the sending. An interrupt is then waiting, in
    // case one came before.
    bool Begin();

   private:
    static void End();

    bool is_outermost_ = false;
  };
  static bool AreWatched();  // On this thread.

  // Has this thread's next CheckCancel ask the frontend.
  static void Poll();

  // To the thread that has this flag.
  static void Send(CancelFlag& thread);
  // Whether a sender should wait with one that is not urgent. See Backoff.
  static bool AreHeldBack();

  // For work that each interrupt makes start again. So that frequent ones
  // cannot keep it from ending, they are held back from each attempt after the
  // first few, for twice as long as the one before it ran.
  class Backoff {
   public:
    Backoff() = default;
    Backoff(const Backoff&) = delete;
    Backoff& operator=(const Backoff&) = delete;
    ~Backoff() {
      if (repeats_ > 0) End();
    }

    void BeforeRepeat();

   private:
    static void End();

    int repeats_ = 0;
    std::chrono::steady_clock::time_point start_;
  };
};

// Serves interrupts, and fails if the thread must stop. No Mutex may be held.
absl::Status CheckCancel();

// Lets the kernels that run in it go on after an interrupt. `pause` lets go of
// the locks, calls CheckCancel and takes them again, or fails to stop the work.
class PauseScope {
 public:
  explicit PauseScope(absl::FunctionRef<absl::Status()> pause);
  PauseScope(const PauseScope&) = delete;
  PauseScope& operator=(const PauseScope&) = delete;
  ~PauseScope();

  // The failure of a pause, which is the true reason why the work gave up.
  const absl::Status& status() const { return status_; }

 private:
  friend bool MustStop(const CancelFlag& cancel);

  const absl::FunctionRef<absl::Status()> pause_;
  PauseScope* const outer_;
  absl::Status status_;
};

// For a kernel that was given `cancel`, at a point where it could give up. It
// may pause here, while the frontend runs any code.
bool MustStop(const CancelFlag& cancel);

// The failure of work that saw the flag, and gave up before it had any effect.
absl::Status Postponed();

// Marks the failure of work that cannot be repeated.
absl::Status Final(absl::Status status);

// OK if `failure` came of an interrupt that has now passed, so that the work
// should be repeated. Else the error to give. No Mutex may be held.
absl::Status CheckMayRepeat(const absl::Status& failure);

}  // namespace tfn

#endif  // CORE_THREADS_CANCEL_H_
