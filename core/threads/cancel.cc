#include "core/threads/cancel.h"

#include <pthread.h>

#include <string_view>
#include <utility>

#include "absl/strings/cord.h"

namespace tfn {
namespace {

using Clock = std::chrono::steady_clock;

// The flag has this bit for an interrupt, and counts cancelled scopes below it.
constexpr int32_t kInterrupt = 1 << 30;
constexpr std::string_view kFinalPayload = "tracefn/final";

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

bool Interrupts::Watch::Begin() {
  if (is_watched || hooks.watch == nullptr || !hooks.watch()) return false;
  is_watched = is_outermost_ = true;
  Poll();
  return true;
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
    if (absl::Status status = hooks.serve(); !status.ok()) return status;
  }
  return CancelScope::Reason();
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

absl::Status Final(absl::Status status) {
  status.SetPayload(kFinalPayload, absl::Cord());
  return status;
}

absl::Status CheckMayRepeat(const absl::Status& failure) {
  if (!absl::IsCancelled(failure) || flag == 0) return failure;
  if (absl::Status status = CheckCancel(); !status.ok()) return status;
  return failure.GetPayload(kFinalPayload) ? failure : absl::OkStatus();
}

}  // namespace tfn
