#include "core/runtime/frame.h"

#include <utility>

#include "core/program/reference/reference.h"
#include "core/runtime/devices.h"
#include "core/runtime/inspect/profiler.h"
#include "core/tensor/status.h"
#include "core/threads/cancel.h"

namespace tfn::runtime {

absl::StatusOr<std::unique_ptr<Frame>> Frame::New(const Schedule& schedule) {
  std::unique_ptr<Frame> frame(new Frame(schedule));
  const auto bytes = static_cast<int64_t>(schedule.arena_bytes);
  TFN_ASSIGN_OR_RETURN(const Tensor arena,
                       Tensor::Allocate(DType::kUInt8, {bytes}));
  for (SlotId id = 0; id < std::ssize(schedule.slots); ++id) {
    const Slot& slot = schedule.slots[id];
    const Program::Value& value = schedule.program.values[slot.value];
    Cell& cell = frame->cells_[id];
    if (slot.arena_offset) {
      cell.own = arena.HostView(*slot.arena_offset, value.type.dtype,
                                value.type.shape);
      cell.held = Argument::Lend(cell.own);
      cell.in_arena = true;
    } else if (value.constant) {
      cell.held = Argument::Lend(value.constant);
    }
  }
  return frame;
}

absl::Status Frame::Run(absl::Span<const Argument> inputs,
                        absl::Span<Tensor> outputs, const CancelFlag& cancel) {
  const Program& program = schedule_.program;
  for (size_t i = 0; i < inputs.size(); ++i) {
    cells_[program.inputs[i]].held = inputs[i];
  }
  absl::Status status = RunSteps(cancel);
  if (!status.ok()) {
    results_.clear();
    for (Cell& cell : cells_) {
      if (!cell.in_arena) cell.own = Tensor();
    }
    return status;
  }
  for (size_t k = 0; k < outputs.size(); ++k) {
    outputs[k] = cells_[program.outputs[k]].held.tensor();
  }
  for (ValueId id : program.outputs) cells_[id].own = Tensor();
  return status;
}

void Frame::Put(SlotId slot, Tensor tensor) {
  Cell& cell = cells_[slot];
  cell.own = std::move(tensor);
  cell.held = Argument::Give(cell.own);
}

Argument Frame::Offer(const Step& step, SlotId slot, bool last_read) const {
  const Cell& cell = cells_[slot];
  const bool ours = &cell.held.tensor() == &cell.own;
  return last_read && (ours || step.may_consume)
             ? cell.held
             : Argument::Lend(cell.held.tensor());
}

Argument Frame::Offer(const Step& step, size_t input) const {
  return Offer(step, step.inputs[input], step.last_reads[input]);
}

absl::Status Frame::RunSteps(const CancelFlag& cancel) {
  for (const Step& step : schedule_.steps) {
    if (MustStop(cancel)) return absl::CancelledError("the run was cancelled");
    TFN_RETURN_IF_ERROR(RunStep(step, cancel));
    for (SlotId slot : step.dead) {
      // A copy that was not needed has passed the caller's tensor on.
      if (step.kind == Step::Kind::kCopy &&
          &cells_[slot].held.tensor() ==
              &cells_[step.outputs[0]].held.tensor()) {
        continue;
      }
      const Argument dead = Offer(step, slot, true);
      if (dead.given()) dead.held() = Tensor();
    }
  }
  return absl::OkStatus();
}

absl::Status Frame::RunStep(const Step& step, const CancelFlag& cancel) {
  switch (step.kind) {
    case Step::Kind::kCopy:
      return Copy(step);
    case Step::Kind::kIf:
      return Branch(step, cancel);
    case Step::Kind::kWhile:
      return Loop(step, cancel);
    case Step::Kind::kView: {
      const Type& type = schedule_.type(step.outputs[0]);
      const Tensor& source = cells_[step.inputs[0]].held.tensor();
      Put(step.outputs[0], source.View(type.dtype, type.shape));
      return absl::OkStatus();
    }
    default:
      return Compute(step, cancel);
  }
}

absl::Status Frame::PlaceOutputs(const Step& step) {
  outputs_.clear();
  for (size_t k = 0; k < step.outputs.size(); ++k) {
    const SlotId slot = step.outputs[k];
    outputs_.push_back(&cells_[slot].own);
    if (cells_[slot].in_arena) continue;
    if (step.sharing[k] >= 0) {
      if (const Argument input = Offer(step, step.sharing[k]); input.given()) {
        TFN_ASSIGN_OR_RETURN(const bool writable, MakeWritable(input.held()));
        if (writable) {
          outputs_.back() = &input.held();
          continue;
        }
      }
    }
    TFN_ASSIGN_OR_RETURN(Tensor fresh,
                         AllocateValue(schedule_.type(slot), step.memory));
    Put(slot, std::move(fresh));
  }
  return absl::OkStatus();
}

absl::Status Frame::Compute(const Step& step, const CancelFlag& cancel) {
  inputs_.clear();
  for (SlotId slot : step.inputs)
    inputs_.push_back(&cells_[slot].held.tensor());
  absl::Status status = PlaceOutputs(step);
  if (step.kind == Step::Kind::kKernel) {
    if (status.ok()) status = step.kernel->Run(inputs_, outputs_, cancel);
    if (!status.ok()) return status;
  } else {
    const ProfileSpan span([&] {
      return Activity{Work::kKernel, step.instruction->name(),
                      ReferenceDevice().name(), step.instruction->origin};
    });
    if (status.ok())
      status = RunReference(*step.instruction, inputs_, outputs_);
    if (!status.ok()) return At(*step.instruction, status);
  }
  for (size_t k = 0; k < outputs_.size(); ++k) {
    if (outputs_[k] != &cells_[step.outputs[k]].own) {
      Put(step.outputs[k], std::move(*outputs_[k]));
    }
  }
  return status;
}

absl::Status Frame::Copy(const Step& step) {
  const Cell& source = cells_[step.inputs[0]];
  const Tensor& tensor = source.held.tensor();
  if (step.last_reads[0] && &tensor != &source.own &&
      MemoryOf(tensor) == step.memory) {
    cells_[step.outputs[0]].held = source.held;
    return absl::OkStatus();
  }
  TFN_ASSIGN_OR_RETURN(Tensor copy, ValueIn(tensor, step.memory));
  Put(step.outputs[0], std::move(copy));
  return absl::OkStatus();
}

absl::Status Frame::Branch(const Step& step, const CancelFlag& cancel) {
  const bool holds = cells_[step.inputs[0]].held.tensor().elements<bool>()[0];
  given_.clear();
  for (size_t i = 1; i < step.inputs.size(); ++i) {
    given_.push_back(Offer(step, i));
  }
  results_.resize(step.outputs.size());
  TFN_RETURN_IF_ERROR(step.regions[holds ? 0 : 1]->Run(
      given_, absl::MakeSpan(results_), cancel));
  for (size_t k = 0; k < results_.size(); ++k) {
    Put(step.outputs[k], std::move(results_[k]));
  }
  return absl::OkStatus();
}

// The state lives in the step's outputs.
absl::Status Frame::Loop(const Step& step, const CancelFlag& cancel) {
  lent_.clear();
  given_.clear();
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const bool is_state = i < step.outputs.size();
    if (is_state) Put(step.outputs[i], Offer(step, i).Take());
    const Argument held =
        cells_[(is_state ? step.outputs : step.inputs)[i]].held;
    lent_.push_back(Argument::Lend(held.tensor()));
    given_.push_back(is_state ? held : lent_.back());
  }
  results_.resize(step.outputs.size());
  while (!MustStop(cancel)) {
    Tensor holds;
    TFN_RETURN_IF_ERROR(step.regions[0]->Run(lent_, {&holds, 1}, cancel));
    if (holds.memory() != nullptr) {
      TFN_ASSIGN_OR_RETURN(holds, holds.In(nullptr));
    }
    if (!holds.elements<bool>()[0]) return absl::OkStatus();
    TFN_RETURN_IF_ERROR(
        step.regions[1]->Run(given_, absl::MakeSpan(results_), cancel));
    for (size_t k = 0; k < results_.size(); ++k) {
      Put(step.outputs[k], std::move(results_[k]));
    }
  }
  return At(*step.instruction, absl::CancelledError("the loop was cancelled"));
}

FramePool::~FramePool() {
  for (std::atomic<Frame*>& place : idle_) delete place.load();
}

std::unique_ptr<Frame> FramePool::Take() {
  for (std::atomic<Frame*>& place : idle_) {
    if (place.load(std::memory_order_relaxed) == nullptr) continue;
    if (Frame* frame = place.exchange(nullptr, std::memory_order_acquire)) {
      return std::unique_ptr<Frame>(frame);
    }
  }
  return nullptr;
}

void FramePool::Give(std::unique_ptr<Frame> frame) {
  for (std::atomic<Frame*>& place : idle_) {
    if (place.load(std::memory_order_relaxed) != nullptr) continue;
    frame.reset(place.exchange(frame.release(), std::memory_order_acq_rel));
    if (frame == nullptr) return;
  }
}

}  // namespace tfn::runtime
