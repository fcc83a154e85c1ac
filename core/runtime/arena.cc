// Chooses the slots of a schedule that live in its arena.

#include <numeric>
#include <vector>

#include "core/plugin/arena_planner.h"
#include "core/runtime/schedule.h"

namespace tfn::runtime {
namespace {

// What is known of an array and all views of it.
struct Buffer {
  bool fits = false;
  tracefn::sdk::ArenaRequest request;
};

// Keeps the sum of all requests from overflowing.
constexpr size_t kLargestInArena = size_t{1} << 36;

}  // namespace

void AssignArena(Schedule& schedule) {
  std::vector<SlotId> owners(schedule.slots.size());
  std::iota(owners.begin(), owners.end(), 0);
  std::vector<Buffer> buffers(owners.size());
  const auto exclude = [&](SlotId slot) { buffers[owners[slot]].fits = false; };

  for (int time = 0; time < std::ssize(schedule.steps); ++time) {
    const Step& step = schedule.steps[time];
    for (SlotId slot : step.inputs) {
      buffers[owners[slot]].request.last = time;
      // A region may return its argument, or take it for a weight.
      if (!step.regions.empty()) exclude(slot);
    }
    if (step.kind == Step::Kind::kView) {
      owners[step.outputs[0]] = owners[step.inputs[0]];
    }
    if (step.kind != Step::Kind::kKernel &&
        step.kind != Step::Kind::kReference) {
      continue;
    }
    for (size_t k = 0; k < step.outputs.size(); ++k) {
      const Type& type = schedule.type(step.outputs[k]);
      const bool in_place = step.sharing[k] >= 0;
      if (in_place) exclude(step.inputs[step.sharing[k]]);
      buffers[step.outputs[k]] = {
          .fits = step.memory == nullptr && !in_place && !type.is_list() &&
                  IsPlain(type.dtype) && type.bytes() <= kLargestInArena,
          .request = {type.bytes(), time, time}};
    }
  }
  for (ValueId id : schedule.program.outputs) exclude(id);

  std::vector<tracefn::sdk::ArenaRequest> requests(buffers.size());
  bool any = false;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].fits) requests[i] = buffers[i].request;
    any |= buffers[i].fits;
  }
  if (!any) return;
  const tracefn::sdk::ArenaPlan plan = tracefn::sdk::PlanArena(requests);
  schedule.arena_bytes = plan.bytes;
  for (size_t i = 0; i < owners.size(); ++i) {
    if (buffers[owners[i]].fits) {
      schedule.slots[i].arena_offset = plan.offsets[owners[i]];
    }
  }
  std::erase_if(schedule.steps, [&](const Step& step) {
    return step.kind == Step::Kind::kView &&
           schedule.slots[step.outputs[0]].arena_offset;
  });
}

}  // namespace tfn::runtime
