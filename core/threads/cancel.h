// How a thread's calls are stopped, or paused for an interrupt.

#ifndef CORE_THREADS_CANCEL_H_
#define CORE_THREADS_CANCEL_H_

#include <atomic>
#include <chrono>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/threads/cancel_flag.h"

namespace tfn {

// This thread's flag. It is set while one of its CancelScopes is cancelled or
// an interrupt is waiting.
CancelFlag& CurrentCancelFlag();

// For work that must not stop half way.
inline constexpr CancelFlag kNeverCancelled = 0;

// After Cancel, the calls of the thread that made the scope fail with `reason`
// until the scope ends. Scopes nest, and each of them can stop a call.
class CancelScope {
 public:
  explicit CancelScope(
      absl::Status reason = absl::CancelledError("the call was cancelled"));
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

  void Cancel();  // From any thread.

  // The reason of this thread's innermost cancelled scope, or OK.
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
    // Starts to send this thread its interrupts, or returns false if it cannot.
    // Runs none of the user's code, but may take the frontend's lock.
    bool (*watch)() = nullptr;
    void (*unwatch)() = nullptr;
    absl::Status (*serve)() = nullptr;  // Runs the user's handlers.
    // Whether this thread is one that gets interrupts. Takes no lock.
    bool (*is_recipient)() = nullptr;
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

    // Whether Begin has yet to be called, and would have anything to do.
    bool IsDue() const;
    // Has interrupts sent to this thread, if it gets any. The next CheckCancel
    // then looks for one that came before. No Mutex may be held.
    void Begin();

   private:
    static void End();

    bool has_begun_ = false;
    bool is_outermost_ = false;
  };
  static bool AreWatched();  // On this thread.

  // Has this thread's next CheckCancel ask the frontend.
  static void Poll();

  // Interrupts the thread that has this flag.
  static void Send(CancelFlag& thread);
  // Whether a sender should wait with one that is not urgent. See Backoff.
  static bool AreHeldBack();

  // Keeps frequent interrupts from starving work that each of them restarts.
  // After a few attempts, they are held back for twice as long as the last
  // attempt ran.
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

// The error of work that saw the cancel flag, and gave up before it had any
// effect.
absl::Status Postponed();

// Marks the error of work that was stopped half way, and cannot start again.
absl::Status Unrepeatable(absl::Status status);

// Returns OK if `failure` came of an interrupt that has now been served, so
// that the work should be repeated. Else the error to give. No Mutex may be
// held.
absl::Status CheckMayRepeat(const absl::Status& failure);

// Waits, as LongWork, until `attempt` returns true. It polls, since nothing
// could wake it for a cancel. It calls `withdraw` before it serves an interrupt
// or fails for a cancel. No Mutex may be held.
absl::Status PollUntil(
    absl::FunctionRef<bool()> attempt,
    absl::FunctionRef<void()> withdraw = [] {});

}  // namespace tfn

#endif  // CORE_THREADS_CANCEL_H_
