#include "backends/vulkan/assembler.h"

#include <algorithm>
#include <string>

#include "core/plugin/arena_planner.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;
using Kind = BufferSpec::Kind;

// No device asks for more of a binding's offset.
constexpr size_t kBindingAlignment = 256;

}  // namespace

Assembler::Assembler(const Capabilities& capabilities, Pipelines& pipelines,
                     const sdk::Program& program)
    : capabilities_(capabilities), pipelines_(pipelines) {
  plan_.input_count = program.inputs.size();
  plan_.output_count = program.outputs.size();
  int32_t index = 0;
  for (const auto* values : {&program.inputs, &program.outputs}) {
    for (const int32_t value : *values) {
      NewBuffer({Kind::kArgument, program.values[value].bytes(), index++});
    }
  }
  status_ = NewBuffer({Kind::kStatus, int64_t{4} * kStatusWords});
}

Place Assembler::NewBuffer(BufferSpec spec) {
  const auto id = static_cast<int32_t>(plan_.buffers.size());
  plan_.buffers.push_back(spec);
  lives_.emplace_back();
  memories_.push_back(id);
  return {id};
}

Place Assembler::Scratch(int64_t bytes) {
  return NewBuffer({Kind::kTemporary, bytes});
}

Place Assembler::NewConstant(const sdk::Value& value) {
  plan_.constants.push_back(value);
  return NewBuffer({Kind::kConstant, value.bytes(),
                    static_cast<int32_t>(plan_.constants.size() - 1)});
}

Place Assembler::NewList() {
  return NewBuffer({Kind::kOwnList, 0, plan_.own_lists++});
}

Slot Assembler::NewSlot(Foreseen value) {
  plan_.scalars.push_back(value);
  return static_cast<Slot>(plan_.scalars.size() - 1);
}

void Assembler::Alias(Place output, Place input) {
  memories_[output.buffer] = memories_[input.buffer];
}

bool Assembler::MayAlias(Place a, Place b) const {
  return memories_[a.buffer] == memories_[b.buffer];
}

uint32_t Assembler::AddCheck(Check check) {
  sdk::NodePath path = path_;
  path.back() = check.origin;
  plan_.failures.push_back({std::move(check), std::move(path)});
  return plan_.failures.size();
}

void Assembler::Touch(int32_t buffer, int time) {
  Life& life = lives_[buffer];
  life.first = life.first < 0 ? time : std::min(life.first, time);
  life.last = std::max(life.last, time);
}

// A kernel goes in the earliest stretch after those that it conflicts with, so
// independent kernels overlap, and a batch has as few barriers as it can.
void Assembler::Add(Launch launch) {
  if (std::ranges::none_of(launch.bindings, &Binding::writes)) return;
  if (open_work_ + work_ > plan_.work_in_submit) CloseBatch();
  open_work_ += work_;
  int stretch = 0;
  for (const Binding& binding : launch.bindings) {
    const Access access = accesses_[memories_[binding.buffer]];
    stretch = std::max(
        {stretch, access.written + 1, binding.writes ? access.read + 1 : 0});
  }
  for (const Binding& binding : launch.bindings) {
    BufferSpec& spec = plan_.buffers[binding.buffer];
    if (spec.bytes > capabilities_.buffer_bytes) {
      throw sdk::Error(TFN_RESOURCE_EXHAUSTED,
                       launch.name + " needs a buffer of " +
                           std::to_string(spec.bytes) +
                           " bytes, and the device's shaders reach only " +
                           std::to_string(capabilities_.buffer_bytes),
                       path_);
    }
    spec.bound = true;
    Access& access = accesses_[memories_[binding.buffer]];
    int& last = binding.writes ? access.written : access.read;
    last = std::max(last, stretch);
    Touch(binding.buffer, time_ + stretch);
  }
  std::shared_ptr<const Pipeline> pipeline = pipelines_.Find(launch);
  launch.code = Words();
  open_.push_back({stretch, {std::move(launch), std::move(pipeline), path_}});
}

void Assembler::CloseBatch() {
  if (open_.empty()) return;
  std::ranges::stable_sort(open_, {}, &std::pair<int, Dispatch>::first);
  Batch batch = {.begin = plan_.dispatches.size(),
                 .repeats = loop_depth_ > 0,
                 .work = std::exchange(open_work_, 0)};
  for (auto& [stretch, dispatch] : open_) {
    dispatch.after_barrier = stretch > batch.barriers;
    batch.barriers = stretch;
    batch.groups += dispatch.launch.groups;
    plan_.dispatches.push_back(std::move(dispatch));
  }
  batch.end = plan_.dispatches.size();
  time_ += open_.back().first + 1;
  open_.clear();
  accesses_.clear();
  AddHostStep({step::Replay{plan_.batches.size()}});
  plan_.batches.push_back(batch);
}

void Assembler::AddStep(Step step, const std::vector<Place>& used) {
  CloseBatch();
  for (const Place place : used) {
    if (place.buffer >= 0) Touch(place.buffer, time_);
  }
  ++time_;
  AddHostStep(std::move(step));
}

Steps Assembler::Nested(const std::function<void()>& emit) {
  CloseBatch();
  Steps steps;
  Steps* const outer = std::exchange(steps_, &steps);
  emit();
  CloseBatch();
  steps_ = outer;
  return steps;
}

void Assembler::Looping(const std::function<void()>& emit) {
  CloseBatch();
  const int start = time_;
  ++loop_depth_;
  emit();
  --loop_depth_;
  for (Life& life : lives_) {
    if (life.first < start && life.last >= start) life.last = time_;
  }
}

Plan Assembler::Finish() && {
  CloseBatch();
  std::vector<sdk::ArenaRequest> requests;
  std::vector<BufferSpec*> temporaries;
  for (size_t i = 0; i < lives_.size(); ++i) {
    BufferSpec& spec = plan_.buffers[i];
    const Life life = lives_[i];
    // A constant that is only part of some code is not uploaded.
    if (spec.kind == Kind::kConstant && life.first < 0) {
      plan_.constants[spec.index].constant = nullptr;
    }
    if (spec.kind != Kind::kTemporary || life.first < 0) continue;
    requests.push_back(
        {static_cast<size_t>(spec.range()), life.first, life.last});
    temporaries.push_back(&spec);
  }
  const sdk::ArenaPlan arena = sdk::PlanArena(requests, kBindingAlignment);
  plan_.arena_bytes = static_cast<int64_t>(arena.bytes);
  for (size_t i = 0; i < temporaries.size(); ++i) {
    temporaries[i]->offset = static_cast<int64_t>(arena.offsets[i]);
  }
  return std::move(plan_);
}

}  // namespace tfn::vulkan
