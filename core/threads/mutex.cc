#include "core/threads/mutex.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "core/threads/cancel.h"

namespace tfn {
namespace {

using std::chrono::microseconds;

// How many threads hold or await a mutex, spread over cache lines.
struct alignas(64) Count {
  std::atomic<int> threads = 0;
};
constinit std::array<Count, 64> counts;
constinit std::atomic<unsigned> next_count = 0;
constinit std::atomic<bool> forking = false;
constinit std::atomic<int> waiters = 0;

struct Holder {
  Count* count = nullptr;
  int mutexes = 0;
  int fork_handlers = 0;  // Of the fork that this thread is making.
};
constinit thread_local Holder holder;

[[gnu::noinline]] void StandBackForFork(Count& count) {
  do {
    --count.threads;
    while (forking) std::this_thread::sleep_for(microseconds(100));
    ++count.threads;
  } while (forking);
}

void Enter() {
  Holder& self = holder;
  if (self.mutexes++ > 0) return;
  if (self.count == nullptr) [[unlikely]] {
    self.count = &counts[next_count++ % counts.size()];
  }
  ++self.count->threads;
  if (forking && self.fork_handlers == 0) [[unlikely]] {
    StandBackForFork(*self.count);
  }
}

void Leave() {
  Holder& self = holder;
  if (--self.mutexes == 0) --self.count->threads;
}

int OwnShareOf(const Count& count) {
  return holder.mutexes > 0 && holder.count == &count ? 1 : 0;
}

void BeforeFork() {
  if (holder.fork_handlers++ > 0) return;
  while (forking.exchange(true)) std::this_thread::sleep_for(microseconds(100));
  for (const Count& count : counts) {
    while (count.threads > OwnShareOf(count)) {
      std::this_thread::sleep_for(microseconds(100));
    }
  }
}

void InParent() {
  if (--holder.fork_handlers == 0) forking = false;
}

void InChild() {
  for (Count& count : counts) count.threads = OwnShareOf(count);
  waiters = 0;
  InParent();
}

[[maybe_unused]] const bool kHandlesForks = (Mutex::HandleForksFirst(), true);

}  // namespace

void Mutex::HandleForksFirst() {
  pthread_atfork(BeforeFork, InParent, InChild);
}

void Mutex::LetWaitersIn() {
  if (waiters > 0) std::this_thread::sleep_for(microseconds(200));
}

void Mutex::lock() {
  Enter();
  mutex_.lock();
}

bool Mutex::try_lock() {
  Enter();
  if (mutex_.try_lock()) return true;
  Leave();
  return false;
}

void Mutex::unlock() {
  mutex_.unlock();
  Leave();
}

bool Mutex::Await(LongWork& waiting) {
  constexpr std::chrono::milliseconds kPollTime(10);
  constexpr int kPollsForInterrupts = 10;
  waiting.Begin();
  Enter();
  ++waiters;
  bool is_locked = false;
  for (int polls = 1; !is_locked && CurrentCancelFlag() == 0; ++polls) {
    is_locked =
        mutex_.try_lock_until(std::chrono::system_clock::now() + kPollTime);
    if (!is_locked && polls % kPollsForInterrupts == 0) Interrupts::Poll();
  }
  --waiters;
  if (!is_locked) Leave();
  return is_locked;
}

}  // namespace tfn
