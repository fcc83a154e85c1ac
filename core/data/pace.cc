#include "core/data/pace.h"

#include <pthread.h>

#include <utility>

#include "core/runtime/devices.h"
#include "core/tensor/status.h"
#include "core/threads/cancel.h"

namespace tfn::data {
namespace {

using Clock = std::chrono::steady_clock;

constinit thread_local Pace* innermost = nullptr;
constinit uint32_t forks = 0;  // Changed while the child has one thread.
[[maybe_unused]] const int kCountsForks =
    pthread_atfork(nullptr, nullptr, [] { ++forks; });

// Null, for the default device, unless that has memory of its own.
const Device* HostDevice() {
  const absl::StatusOr<const Device*> usual = DefaultDevice();
  if (!usual.ok() || (*usual)->memory() == nullptr) return nullptr;
  const Device* const fallback = (*usual)->fallback();
  return fallback != nullptr ? fallback : &ReferenceDevice();
}

}  // namespace

Pace::Pace() : outer_(std::exchange(innermost, this)), device_(HostDevice()) {}

Pace::~Pace() { innermost = outer_; }

absl::Status Pace::Poll() {
  constexpr std::chrono::milliseconds kShortWork(1);
  constexpr std::chrono::milliseconds kBetweenInterrupts(50);
  if (Pace* const self = innermost) {
    const Clock::time_point now = Clock::now();
    if (self->due_ == Clock::time_point()) {
      self->due_ = now + kShortWork;
    } else if (now > self->due_) {
      self->due_ = now + kBetweenInterrupts;
      Interrupts::Poll();
      TFN_RETURN_IF_ERROR(CheckCancel());
      self->work_.Begin();
    }
  }
  return CheckCancel();
}

uint32_t ForkCount() { return forks; }

absl::Status LostInFork() {
  return absl::AbortedError(
      "another thread was working on this iterator when the process forked, "
      "so the child cannot use it. Make a new iterator in the child.");
}

}  // namespace tfn::data
