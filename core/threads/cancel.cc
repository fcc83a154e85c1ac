#include "core/threads/cancel.h"

#include <string_view>
#include <utility>

#include "absl/strings/cord.h"

namespace tfn {
namespace {

// The flag has this bit for an interrupt, and counts cancelled scopes below it.
constexpr int32_t kInterrupt = 1 << 30;
constexpr std::string_view kFinalPayload = "tracefn/final";

constinit thread_local CancelFlag flag = 0;
constinit thread_local CancelScope* innermost = nullptr;
constinit thread_local bool interrupts_may_pass = false;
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

void Interrupts::SetHooks(Hooks given) { hooks = given; }

void Interrupts::Watch() {
  if (hooks.watch != nullptr) hooks.watch();
}

void Interrupts::Send(CancelFlag& thread) { thread |= kInterrupt; }

bool Interrupts::MayPass() { return interrupts_may_pass; }

void Interrupts::SetMayPass(bool may_pass) { interrupts_may_pass = may_pass; }

absl::Status CheckCancel() {
  if (flag.load(std::memory_order_relaxed) == 0) [[likely]] {
    return absl::OkStatus();
  }
  while ((flag.fetch_and(~kInterrupt) & kInterrupt) != 0) {
    if (absl::Status status = hooks.serve(); !status.ok()) return status;
  }
  return CancelScope::Reason();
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
