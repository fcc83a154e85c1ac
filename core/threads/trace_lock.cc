#include "core/threads/trace_lock.h"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <thread>
#include <vector>

#include "core/threads/cancel.h"
#include "core/threads/mutex.h"

namespace tfn {
namespace {

// Records that a thread holds, or waits for, the lock on a subject.
struct Claim {
  std::thread::id thread;
  const void* subject;
  bool waits;

  bool operator==(const Claim&) const = default;
};

class Claims {
 public:
  static Claims& Get() {
    static auto* const claims = [] {
      pthread_atfork(nullptr, nullptr, [] {
        std::erase_if(Get().all_, [](const Claim& claim) {
          return claim.thread != std::this_thread::get_id();
        });
      });
      return new Claims;
    }();
    return *claims;
  }

  // Leaves this thread holding the subject, or else waiting for it.
  bool TryTake(const void* subject) {
    const std::thread::id self = std::this_thread::get_id();
    const std::scoped_lock lock(mutex_);
    std::erase(all_, Claim{self, subject, true});
    const bool is_free = std::ranges::all_of(all_, [&](const Claim& claim) {
      return claim.waits || claim.subject != subject ||
             WaitsFor(claim.thread, self, all_.size());
    });
    all_.push_back({self, subject, !is_free});
    return is_free;
  }

  void Drop(const void* subject, bool waits) {
    const Claim claim = {std::this_thread::get_id(), subject, waits};
    const std::scoped_lock lock(mutex_);
    if (const auto found = std::ranges::find(all_, claim); found != all_.end())
      all_.erase(found);
  }

 private:
  // Whether `thread` is `other`, or cannot go on before it does.
  bool WaitsFor(std::thread::id thread, std::thread::id other,
                size_t most_steps) const {
    if (thread == other) return true;
    const auto wait = std::ranges::find_if(all_, [&](const Claim& claim) {
      return claim.waits && claim.thread == thread;
    });
    return wait != all_.end() && most_steps > 0 &&
           std::ranges::any_of(all_, [&](const Claim& claim) {
             return !claim.waits && claim.subject == wait->subject &&
                    claim.thread != thread &&
                    WaitsFor(claim.thread, other, most_steps - 1);
           });
  }

  Mutex mutex_;
  std::vector<Claim> all_;
};

}  // namespace

TraceLock::~TraceLock() {
  if (subject_ != nullptr) Claims::Get().Drop(subject_, /*waits=*/false);
}

absl::Status TraceLock::Take(const void* subject) {
  Claims& claims = Claims::Get();
  absl::Status status =
      PollUntil([&] { return claims.TryTake(subject); },
                [&] { claims.Drop(subject, /*waits=*/true); });
  if (status.ok()) subject_ = subject;
  return status;
}

}  // namespace tfn
