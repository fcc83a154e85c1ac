#include "backends/xnnpack/profile.h"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/xnnpack/code.h"
#include "backends/xnnpack/runtime/step.h"
#include "core/plugin/sdk.h"

namespace tfn::cpu {

TaskTimer::~TaskTimer() { delete tasks_.load(); }

const std::vector<TaskTimer::Task>& TaskTimer::Tasks() const {
  const std::vector<Task>* known = tasks_.load();
  if (known != nullptr) return *known;
  auto tasks = std::make_unique<std::vector<Task>>(code_.steps.size());
  for (const Note& note : code_.notes) {
    if (note.first_step < note.end_step) {
      (*tasks)[note.first_step] = {&note, Describe(note)};
    }
  }
  return tasks_.compare_exchange_strong(known, tasks.get()) ? *tasks.release()
                                                            : *known;
}

const Step* TaskTimer::Run(const intptr_t* slots, const sdk::Call& call) const {
  // Timings are handed over in batches, as that takes longer than a small task.
  constexpr size_t kBatch = 1 << 14;
  struct Timing {
    const Task* task;
    int64_t start, end;
  };
  const auto now = [begin = std::chrono::steady_clock::now()] {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now() - begin)
        .count();
  };
  const std::vector<Task>& tasks = Tasks();
  std::vector<Timing> timings;
  const auto hand_over = [&] {
    for (const auto [task, start, end] : timings) {
      call.AddTiming(task->name, task->note->path, start, end - start);
    }
    timings.clear();
  };
  const Step* failed = nullptr;
  for (size_t at = 0; at < code_.steps.size() && failed == nullptr;) {
    const Task& task = tasks[at];
    const size_t end = task.note ? task.note->end_step : at + 1;
    const int64_t start = task.note ? now() : 0;
    const Step* stop = RunSteps(std::span(code_.steps).subspan(at, end - at),
                                slots, [] { return false; });
    if (task.note) timings.push_back({&task, start, now()});
    if (timings.size() == kBatch) hand_over();
    if (stop != nullptr && stop->on_false < 0) failed = stop;
    at = stop != nullptr ? stop->on_false : end;
  }
  hand_over();
  return failed;
}

}  // namespace tfn::cpu
