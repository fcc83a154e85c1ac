#include "backends/xnnpack/profile.h"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/xnnpack/code.h"
#include "backends/xnnpack/runtime/step.h"
#include "core/plugin/sdk.h"

namespace tfn::cpu {

const Step* RunProfiled(const Code& code, const intptr_t* slots,
                        const sdk::Call& call) {
  struct Timing {
    const Note* note = nullptr;  // Of the task that starts at this step.
    int64_t start = -1, duration = 0;
  };
  std::vector<Timing> timings(code.steps.size());
  for (const Note& note : code.notes) {
    if (note.first_step < note.end_step) timings[note.first_step].note = &note;
  }
  const auto now = [begin = std::chrono::steady_clock::now()] {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now() - begin)
        .count();
  };
  for (size_t at = 0; at < code.steps.size();) {
    Timing& timing = timings[at];
    const size_t end = timing.note ? timing.note->end_step : at + 1;
    const int64_t start = timing.note ? now() : 0;
    const Step* stop = RunSteps(std::span(code.steps).subspan(at, end - at),
                                slots, [] { return false; });
    if (timing.note) timing.duration += now() - start;
    if (timing.start < 0) timing.start = start;
    if (stop != nullptr && stop->on_false < 0) return stop;
    at = stop != nullptr ? stop->on_false : end;
  }
  for (const Timing& timing : timings) {
    if (timing.note == nullptr || timing.start < 0) continue;
    call.AddTiming(Describe(*timing.note), timing.note->path, timing.start,
                   timing.duration);
  }
  return nullptr;
}

}  // namespace tfn::cpu
