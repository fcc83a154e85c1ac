#include "core/threads/deadline.h"

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "core/threads/background.h"

namespace tfn {

// One thread serves all deadlines. It is never destroyed, since a scope may
// outlive `main`.
class DeadlineScope::Timer {
 public:
  static Timer& Get() {
    [[maybe_unused]] static const int fork_handler =
        pthread_atfork(nullptr, nullptr, [] { current_ = nullptr; });
    Timer* timer = current_.load();
    if (timer != nullptr) return *timer;
    auto fresh = std::make_unique<Timer>();
    return current_.compare_exchange_strong(timer, fresh.get())
               ? *fresh.release()
               : *timer;
  }

  void Add(Clock::time_point deadline, CancelScope* scope) {
    const std::scoped_lock lock(mutex_);
    if (!is_started_) StartInBackground([this] { Serve(); });
    is_started_ = true;
    pending_.emplace(deadline, scope);
    if (deadline < wake_at_) changed_.notify_one();
  }

  void Remove(Clock::time_point deadline, CancelScope* scope) {
    if (current_ != this) return;  // It stayed in the parent of a fork.
    const std::scoped_lock lock(mutex_);
    pending_.erase({deadline, scope});
  }

 private:
  [[noreturn]] void Serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      const Clock::time_point now = Clock::now();
      while (!pending_.empty() && pending_.begin()->first <= now) {
        pending_.extract(pending_.begin()).value().second->Cancel();
      }
      wake_at_ = now + std::chrono::hours(1);
      if (!pending_.empty()) {
        wake_at_ = std::min(wake_at_, pending_.begin()->first);
      }
      changed_.wait_until(lock, wake_at_);
    }
  }

  static constinit inline std::atomic<Timer*> current_ = nullptr;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<std::pair<Clock::time_point, CancelScope*>> pending_;
  Clock::time_point wake_at_;
  bool is_started_ = false;
};

DeadlineScope::Clock::time_point DeadlineScope::After(
    std::chrono::duration<double> time) {
  constexpr std::chrono::years kNever(100);
  if (!(time.count() > 0)) return Clock::time_point::min();
  if (time > kNever) return Clock::time_point::max();
  return Clock::now() + std::chrono::ceil<Clock::duration>(time);
}

DeadlineScope::DeadlineScope(Clock::time_point deadline)
    : deadline_(deadline),
      scope_(absl::DeadlineExceededError("the deadline has passed")) {
  if (deadline <= Clock::now()) {
    scope_.Cancel();
  } else if (deadline != Clock::time_point::max()) {
    timer_ = &Timer::Get();
    timer_->Add(deadline, &scope_);
  }
}

DeadlineScope::~DeadlineScope() {
  if (timer_ != nullptr) timer_->Remove(deadline_, &scope_);
}

}  // namespace tfn
