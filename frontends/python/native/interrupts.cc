// Python's signal handlers while the main thread is in a long call.
//
// Python only notes a signal, or `_thread.interrupt_main()`, for the main
// thread's interpreter to act on later. But it also writes the signal's number
// to its wakeup descriptor. During a call that is a pipe of ours, on which a
// thread waits to interrupt the kernel.

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <tuple>

#include "core/threads/background.h"
#include "core/threads/cancel.h"
#include "frontends/python/native/binding.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

constexpr int kNone = -1;

constinit std::atomic<pthread_t> main_thread = 0;
PyObject* set_wakeup_fd = nullptr;

// Gives the one that was set before, or nullopt if Python refuses this one.
std::optional<int> SetWakeup(int descriptor) {
  const nb::object before =
      nb::steal(PyObject_CallOneArg(set_wakeup_fd, nb::int_(descriptor).ptr()));
  if (before) return nb::cast<int>(before);
  PyErr_Clear();
  return std::nullopt;
}

// Its public functions are for the main thread, with the GIL.
class SignalPipe {
 public:
  // Null if the process has no descriptor or thread to spare.
  static SignalPipe* Open() {
    auto self = std::make_unique<SignalPipe>();
    if (pipe2(self->ends_.data(), O_NONBLOCK | O_CLOEXEC) != 0) return nullptr;
    try {
      StartInBackground([pipe = self.get(), &flag = CurrentCancelFlag()] {
        pipe->InterruptOnSignals(flag);
      });
    } catch (const std::system_error&) {
      self->Close();
      return nullptr;
    }
    return self.release();
  }

  // To install the pipe takes two system calls, which would double the time of
  // a tiny loop. So a call that closely follows another goes without, until the
  // thread finds it still running and interrupts it.
  bool Begin() {
    constexpr std::chrono::microseconds kClosely(100);
    const Clock::time_point now = Clock::now();
    if (now - std::exchange(last_begin_, now) > kClosely) return Install();
    deferred_at_ = now;
    if (!is_ticking_ && !is_ticking_.exchange(true))
      std::ignore = write(ends_[1], &kNoSignal, 1);
    return true;
  }

  // When an interrupt is served.
  void InstallIfOverdue() {
    if (!IsOverdue()) return;
    deferred_at_ = kNever;
    Install();
  }

  void End() {
    deferred_at_.store(kNever, std::memory_order_relaxed);
    if (!is_installed_) return;
    PutBack();
    if (replaced_ == kNone) return;
    Drain();
    const std::scoped_lock lock(mutex_);
    replaced_ = kNone;
  }

  // In a forked child, which has no thread for it.
  void Abandon() {
    PutBack();
    Close();
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::milliseconds kTick{100};
  static constexpr Clock::time_point kNever = Clock::time_point::max();
  static constexpr char kNoSignal = 0;  // It only wakes the thread.

  bool IsOverdue() const {
    const Clock::time_point since = deferred_at_;
    return since != kNever && Clock::now() - since > kTick;
  }

  bool Install() {
    const std::scoped_lock lock(mutex_);
    const std::optional<int> before = SetWakeup(ends_[1]);
    // It is this pipe if a callback saved it, and put it back after the call.
    if (before && before != ends_[1]) replaced_ = *before;
    return is_installed_ = before.has_value();
  }

  void PutBack() {
    if (!std::exchange(is_installed_, false)) return;
    const std::optional<int> during = SetWakeup(replaced_);
    // A callback or a handler may have set another, or closed the first.
    if (during != ends_[1]) SetWakeup(during.value_or(kNone));
  }

  void Close() {
    for (int end : ends_) close(end);
  }

  // Gives the signals that have come, and passes them on.
  std::string Drain() {
    const std::scoped_lock lock(mutex_);
    std::string signals;
    std::array<char, 256> some;
    for (ssize_t n = 0; (n = read(ends_[0], some.data(), some.size())) > 0;)
      signals.append(some.data(), n);
    std::erase(signals, kNoSignal);
    if (replaced_ != kNone && !signals.empty())
      std::ignore = write(replaced_, signals.data(), signals.size());
    return signals;
  }

  void InterruptOnSignals(CancelFlag& flag) {
    constexpr int kMillisecondsWhileHeld = 1;
    pollfd readable = {.fd = ends_[0], .events = POLLIN};
    // It ends only if the program closes the pipe.
    for (bool is_held = false; (readable.revents & ~POLLIN) == 0;) {
      const int usual = is_ticking_ ? static_cast<int>(kTick.count()) : -1;
      if (poll(&readable, 1, is_held ? kMillisecondsWhileHeld : usual) == 0) {
        // Either this sees a deferred call, or that call sees the ticks stop.
        is_ticking_ = false;
        if (deferred_at_.load() != kNever) is_ticking_ = true;
        if (IsOverdue()) Interrupts::Send(flag);
      }
      const std::string signals = readable.revents == POLLIN ? Drain() : "";
      if (!is_held && signals.empty()) continue;
      is_held = Interrupts::AreHeldBack() &&
                signals.find(char{SIGINT}) == std::string::npos;
      if (!is_held) Interrupts::Send(flag);
    }
  }

  std::array<int, 2> ends_ = {kNone, kNone};
  bool is_installed_ = false;
  Clock::time_point last_begin_;
  std::atomic<Clock::time_point> deferred_at_ = kNever;
  std::atomic<bool> is_ticking_ = false;
  std::mutex mutex_;
  int replaced_ = kNone;  // The program's own descriptor, such as asyncio's.
};

constinit SignalPipe* signal_pipe = nullptr;

bool IsMainThread() { return main_thread == pthread_self(); }

bool Watch() {
  const Gil gil;
  if (signal_pipe == nullptr) signal_pipe = SignalPipe::Open();
  return signal_pipe != nullptr && signal_pipe->Begin();
}

void Unwatch() {
  const Gil gil;
  if (signal_pipe != nullptr) signal_pipe->End();
}

absl::Status Serve() {
  if (!IsMainThread()) return absl::OkStatus();
  const Gil gil;
  if (signal_pipe != nullptr) signal_pipe->InstallIfOverdue();
  return PyErr_CheckSignals() == 0 ? absl::OkStatus() : StatusFromPython();
}

// The thread that forked is the child's main one.
void InChild() {
  main_thread = pthread_self();
  if (SignalPipe* const pipe = std::exchange(signal_pipe, nullptr))
    pipe->Abandon();
}

}  // namespace

void ServeInterrupts() {
  set_wakeup_fd = nb::getattr(nb::module_::import_("_signal"), "set_wakeup_fd")
                      .release()
                      .ptr();
  main_thread = nb::cast<pthread_t>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("after_in_child") = nb::cpp_function(InChild));
  Interrupts::SetHooks({Watch, Unwatch, Serve, IsMainThread});
}

}  // namespace tfn::python
