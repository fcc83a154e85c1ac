// How a thread's calls are stopped.

#ifndef CORE_THREADS_CANCEL_H_
#define CORE_THREADS_CANCEL_H_

#include <atomic>

#include "absl/status/status.h"
#include "core/threads/cancel_flag.h"

namespace tfn {

// This thread's. It is set while a scope is cancelled or an interrupt waits.
CancelFlag& CurrentCancelFlag();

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

// An interrupt, such as Ctrl-C, makes a thread leave its kernel and its locks
// and ask the frontend what to do. If that gives no error, the work goes on.
class Interrupts {
 public:
  struct Hooks {
    void (*watch)() = nullptr;
    absl::Status (*serve)() = nullptr;
  };
  static void SetHooks(Hooks hooks);  // Before any call is made.

  // Says that work is about to start that might never end.
  static void Watch();

  // To the thread that has this flag. Safe in a signal handler.
  static void Send(CancelFlag& thread);

  // Whether the frontend expects to answer one of this thread's with no error.
  // A kernel must then keep its inputs whole, so that it can start again.
  static bool MayPass();
  static void SetMayPass(bool may_pass);
};

// Serves interrupts, and fails if the thread must stop. No Mutex may be held.
absl::Status CheckCancel();

// The failure of work that saw the flag, and gave up before it had any effect.
absl::Status Postponed();

// Marks the failure of work that cannot be repeated.
absl::Status Final(absl::Status status);

// OK if `failure` came of an interrupt that has now passed, so that the work
// should be repeated. Else the error to give. No Mutex may be held.
absl::Status CheckMayRepeat(const absl::Status& failure);

}  // namespace tfn

#endif  // CORE_THREADS_CANCEL_H_
