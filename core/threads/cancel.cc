#include "core/threads/cancel.h"

#include <pthread.h>

#include <algorithm>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/strings/cord.h"
#include "core/threads/interrupted.h"
#include "core/threads/long_work.h"

namespace tfn {
namespace {

using Clock = std::chrono::steady_clock;

// The flag has this bit for an interrupt, and counts cancelled scopes below it.
constexpr int32_t kInterrupt = 1 << 30;
constexpr std::string_view kUnrepeatablePayload = "tracefn/unrepeatable";
constexpr std::string_view kInterruptPayload = "tracefn/interrupt";

constinit thread_local CancelFlag flag = 0;
constinit thread_local CancelScope* innermost = nullptr;
constinit thread_local PauseScope* pause_scope = nullptr;
constinit thread_local bool is_watched = false;
constinit std::atomic<Clock::time_point> held_until = Clock::time_point();
constinit Interrupts::Hooks hooks;

}  // namespace

CancelFlag& CurrentCancelFlag() { return flag; }

CancelScope::CancelScope(absl::Status reason)
    : reason_(std::move(reason)),
      flag_(flag),
      outer_(std::exchange(innermost, this)) {}

CancelScope::~CancelScope() {
  CancelScope** link = &innermost;
  while (*link != nullptr && *link != this) link = &(*link)->outer_;
  if (*link == this) *link = outer_;
  if (cancelled_) --flag_;
}

void CancelScope::Cancel() {
  if (!cancelled_.exchange(true)) ++flag_;
}

absl::Status CancelScope::Reason() {
  for (const CancelScope* scope = innermost; scope != nullptr;
       scope = scope->outer_) {
    if (scope->cancelled_) return scope->reason_;
  }
  return absl::OkStatus();
}

void Interrupts::SetHooks(Hooks given) {
  hooks = given;
  // No thread sends to a forked child until it asks anew.
  pthread_atfork(nullptr, nullptr, [] { is_watched = false; });
}

bool Interrupts::Watch::IsDue() const {
  return !has_begun_ && !is_watched && hooks.watch != nullptr &&
         (hooks.is_recipient == nullptr || hooks.is_recipient());
}

void Interrupts::Watch::Begin() {
  if (!IsDue()) return;
  has_begun_ = true;
  is_watched = is_outermost_ = hooks.watch();
  Poll();
}

void Interrupts::Watch::End() {
  is_watched = false;
  hooks.unwatch();
}

bool Interrupts::AreWatched() { return is_watched; }

void Interrupts::Poll() {
  if (hooks.serve != nullptr) flag |= kInterrupt;
}

void Interrupts::Send(CancelFlag& thread) { thread |= kInterrupt; }

bool Interrupts::AreHeldBack() { return Clock::now() < held_until.load(); }

void Interrupts::Backoff::BeforeRepeat() {
  constexpr int kFreeRepeats = 3;
  if (!is_watched) return;
  const Clock::time_point now = Clock::now();
  if (++repeats_ > kFreeRepeats) held_until = now + 2 * (now - start_);
  start_ = now;
}

void Interrupts::Backoff::End() { held_until = Clock::time_point(); }

absl::Status CheckCancel() {
  if (flag.load(std::memory_order_relaxed) == 0) [[likely]] {
    return absl::OkStatus();
  }
  while ((flag.fetch_and(~kInterrupt) & kInterrupt) != 0) {
    absl::Status status = hooks.serve();
    if (status.ok()) continue;
    status.SetPayload(kInterruptPayload, absl::Cord());
    return status;
  }
  return CancelScope::Reason();
}

bool CameFromInterrupt(const absl::Status& status) {
  return status.GetPayload(kInterruptPayload).has_value();
}

PauseScope::PauseScope(absl::FunctionRef<absl::Status()> pause)
    : pause_(pause), outer_(std::exchange(pause_scope, this)) {}

PauseScope::~PauseScope() { pause_scope = outer_; }

bool MustStop(const CancelFlag& cancel) {
  if (cancel.load(std::memory_order_relaxed) == 0) return false;
  if (&cancel != &flag || pause_scope == nullptr) return true;
  // What runs during the pause is no part of the work.
  PauseScope* const scope = std::exchange(pause_scope, nullptr);
  if (scope->status_.ok()) scope->status_ = scope->pause_();
  pause_scope = scope;
  return !scope->status_.ok();
}

absl::Status Postponed() { return absl::CancelledError("the work must wait"); }

absl::Status Unrepeatable(absl::Status status) {
  status.SetPayload(kUnrepeatablePayload, absl::Cord());
  return status;
}

absl::Status CheckMayRepeat(const absl::Status& failure) {
  if (!absl::IsCancelled(failure) || flag == 0) return failure;
  if (absl::Status status = CheckCancel(); !status.ok()) return status;
  return failure.GetPayload(kUnrepeatablePayload) ? failure : absl::OkStatus();
}

absl::Status PollUntil(absl::FunctionRef<bool()> attempt,
                       absl::FunctionRef<void()> withdraw) {
  constexpr std::chrono::microseconds kLongestNap(2000);
  std::chrono::microseconds nap(20);
  Interrupts::Watch watch;
  for (LongWork waiting; !attempt();) {
    watch.Begin();
    waiting.Begin();
    if (flag != 0) {
      withdraw();
      if (absl::Status status = CheckCancel(); !status.ok()) return status;
    }
    std::this_thread::sleep_for(nap);
    nap = std::min(2 * nap, kLongestNap);
  }
  return absl::OkStatus();
}

}  // namespace tfn
