// Runs the tasks of one kernel on several threads.

#ifndef BACKENDS_XNNPACK_RUNTIME_THREAD_POOL_H_
#define BACKENDS_XNNPACK_RUNTIME_THREAD_POOL_H_

#include <algorithm>
#include <cstdint>
#include <memory>

namespace tfn::cpu {

// A borrowed callable that takes a task's index and the number of its thread.
class TaskRef {
 public:
  template <typename F>
  TaskRef(const F& body)  // NOLINT(google-explicit-constructor)
      : body_(&body), call_([](const void* f, int64_t task, int thread) {
          (*static_cast<const F*>(f))(task, thread);
        }) {}

  void operator()(int64_t task, int thread) const {
    call_(body_, task, thread);
  }

 private:
  const void* body_;
  void (*call_)(const void*, int64_t, int);
};

// The caller works too, and never waits for a thread to wake: it takes over the
// tasks that no other has begun. Workers spin briefly after a job, then sleep.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);  // The caller counts as one.
  ~ThreadPool();

  // Runs tasks 0 to count - 1, and rethrows an exception of any of them. While
  // the pool is busy, with another caller or an outer job, the caller runs them
  // all. Between tasks, it pauses or throws for the caller's StoppableScope.
  void Run(int64_t count, TaskRef task);

 private:
  class Team;
  std::unique_ptr<Team> team_;
};

// The size of the process's pool. Fixed at the first call.
int ThreadCount();

// ThreadPool::Run on the process's pool, which starts at the first call with
// more than one task, and again in a forked child.
void ParallelTasks(int64_t count, TaskRef task);

// Work of fewer processor cycles than this is not worth handing to a thread.
inline constexpr double kTaskCycles = 10'000;

// A run stops only between tasks, so none should be much longer than this.
inline constexpr double kLongestTaskCycles = 1e8;

// Into how many equal tasks to cut this much work.
inline int64_t TaskCount(double cycles) {
  if (cycles < 2 * kTaskCycles || ThreadCount() == 1) return 1;
  const int64_t threads = ThreadCount();
  const auto tasks = static_cast<int64_t>(
      std::min(cycles / kTaskCycles, 8.0 * static_cast<double>(threads)));
  return tasks > threads ? tasks - tasks % threads : tasks;
}

// Calls body(begin, end) on ranges that cover [0, count), in parallel if the
// work is worth it.
template <typename Body>
void ParallelRanges(int64_t count, double cycles_each, const Body& body) {
  const double cycles = static_cast<double>(count) * cycles_each;
  const int64_t tasks = std::min(
      count, std::max(TaskCount(cycles),
                      static_cast<int64_t>(cycles / kLongestTaskCycles)));
  if (tasks < 2) {
    if (count > 0) body(int64_t{0}, count);
    return;
  }
  ParallelTasks(tasks, [&](int64_t task, int) {
    body(count * task / tasks, count * (task + 1) / tasks);
  });
}

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_RUNTIME_THREAD_POOL_H_
