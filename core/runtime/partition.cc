#include "core/runtime/partition.h"

#include <algorithm>
#include <limits>

#include "core/tensor/status.h"

namespace tfn::runtime {
namespace {

// Whether it is better done again by its reader than passed through memory.
bool IsCheapToDelay(const Program& program, const Instruction& instruction) {
  return instruction.op == TFN_OP_IOTA || instruction.op == TFN_OP_RESHAPE ||
         (instruction.op == TFN_OP_STRIDED &&
          program.type(instruction.outputs[0]).num_elements() >=
              program.type(instruction.inputs[0]).num_elements());
}

// Whether the regions compute nothing but counters, indices and predicates.
bool HasScalarRegions(const Instruction& instruction) {
  return std::ranges::all_of(instruction.regions, [](const Program& region) {
    return std::ranges::all_of(region.instructions, [&](const auto& inner) {
      return HasScalarRegions(inner) &&
             std::ranges::all_of(inner.outputs, [&](ValueId id) {
               return IsIndexScalar(region.type(id));
             });
    });
  });
}

// Stages are numbered, and take turns: a stage's number modulo kLanes is its
// lane.
enum Lane : uint8_t { kCore, kFallback, kChosen, kLanes };

// The earliest stage of each instruction.
std::vector<int> EarliestStages(const Program& program,
                                const std::vector<Lane>& lanes) {
  std::vector<int> stages(lanes.size());
  std::vector<int> ready(program.values.size(), 0);
  int last_fallible = 0;
  for (size_t i = 0; i < stages.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    const bool can_fail = CanFail(program, instruction);
    int stage = can_fail ? last_fallible : 0;
    for (ValueId id : instruction.inputs) stage = std::max(stage, ready[id]);
    while (stage % kLanes != lanes[i]) ++stage;
    for (ValueId id : instruction.outputs) ready[id] = stage;
    if (can_fail) last_fallible = stage;
    stages[i] = stage;
  }
  return stages;
}

// Moves broadcasts and the like to the kernel that first reads them.
void DelayViews(const Program& program, std::vector<int>& stages) {
  constexpr int kNever = std::numeric_limits<int>::max();
  std::vector<int> needed(program.values.size(), kNever);
  for (size_t i = stages.size(); i-- > 0;) {
    const Instruction& instruction = program.instructions[i];
    const int lane = stages[i] % kLanes;
    if (lane != kCore && IsCheapToDelay(program, instruction)) {
      const int reader = needed[instruction.outputs[0]];
      if (reader != kNever && reader % kLanes == lane) stages[i] = reader;
    }
    for (ValueId id : instruction.inputs) {
      needed[id] = std::min(needed[id], stages[i]);
    }
  }
}

// Whether the core does it as well as a device: a reshape is a view there, and
// the regions of a branch or loop still run on devices.
bool CostsCoreNothing(const Instruction& instruction) {
  return instruction.op == TFN_OP_RESHAPE ||
         sdk::Is(instruction.op, sdk::kControl);
}

}  // namespace

bool IsIndexScalar(const Type& type) {
  return !type.is_list() && IsIn(type.dtype, kIntegers | kBools) &&
         type.num_elements() == 1;
}

Partition::Partition(const Program& program, const Device& chosen)
    : program_(&program),
      chosen_(&chosen),
      places_(program.instructions.size()) {
  const std::vector<const char*> refusals = chosen.Claim(program);
  std::vector<int32_t> refused;
  std::vector<bool> on_device(program.values.size(), false);
  const auto is_host_scalar = [&](ValueId id) {
    return !on_device[id] && IsIndexScalar(program.type(id));
  };
  for (int32_t i = 0; i < std::ssize(places_); ++i) {
    const Instruction& instruction = program.instructions[i];
    if (chosen.memory() != nullptr && HasScalarRegions(instruction) &&
        std::ranges::all_of(instruction.inputs, is_host_scalar) &&
        std::ranges::all_of(instruction.outputs, is_host_scalar)) {
      places_[i].reason = "scalar work stays on the host";
    } else if (refusals[i] != nullptr) {
      places_[i].reason = refusals[i];
      refused.push_back(i);
    } else {
      places_[i].device = &chosen;
      for (ValueId id : instruction.outputs) on_device[id] = true;
    }
  }
  OfferToFallback(refused);
}

void Partition::Refuse(const Stage& stage, std::string_view reason) {
  for (int32_t i : stage.instructions) {
    places_[i].device = nullptr;
    AddReason(i, *stage.device, reason);
  }
  if (stage.device == chosen_) OfferToFallback(stage.instructions);
}

void Partition::AddReason(int32_t i, const Device& from,
                          std::string_view reason) {
  std::string& text = places_[i].reason;
  if (text.empty()) {
    text = reason;
  } else if (text != reason) {
    absl::StrAppend(&text, "; and on ", from.name(), ": ", reason);
  }
}

void Partition::OfferToFallback(absl::Span<const int32_t> refused) {
  const std::vector<Instruction>& instructions = program_->instructions;
  for (int32_t i : refused) {
    if (CostsCoreNothing(instructions[i])) continue;
    if (fallback_ == nullptr) {
      if ((fallback_ = chosen_->fallback()) == nullptr) return;
      fallback_refusals_ = fallback_->Claim(*program_);
    }
    if (fallback_refusals_[i] == nullptr) {
      places_[i].device = fallback_;
    } else {
      AddReason(i, *fallback_, fallback_refusals_[i]);
    }
  }
  if (fallback_ == nullptr) return;
  // A reshape stays with its operand, so that it does not cut a kernel in two.
  std::vector<bool> on_fallback(program_->values.size(), false);
  for (size_t i = 0; i < instructions.size(); ++i) {
    const Instruction& instruction = instructions[i];
    if (instruction.op == TFN_OP_RESHAPE &&
        on_fallback[instruction.inputs[0]] &&
        fallback_refusals_[i] == nullptr) {
      places_[i].device = fallback_;
    }
    for (ValueId id : instruction.outputs)
      on_fallback[id] = places_[i].device == fallback_;
  }
}

absl::Status Partition::CheckStrictPlacement() const {
  const auto is_float_array = [&](ValueId id) {
    const Type& type = program_->type(id);
    return IsFloat(type.dtype) && type.num_elements() > 1;
  };
  for (size_t i = 0; i < places_.size(); ++i) {
    const Instruction& instruction = program_->instructions[i];
    if (device(i) == chosen_ || CostsCoreNothing(instruction)) continue;
    if (std::ranges::any_of(instruction.inputs, is_float_array) ||
        std::ranges::any_of(instruction.outputs, is_float_array)) {
      return At(
          instruction,
          InvalidArgument(
              chosen_->name(), " does not run ", instruction.name(), " giving ",
              program_->type(instruction.outputs[0]).ToString(), " (",
              reason(i),
              "), and strict placement forbids falling back. Choose "
              "another device, or unset TRACEFN_STRICT_PLACEMENT."));
    }
  }
  return absl::OkStatus();
}

std::vector<Stage> Partition::Stages() const {
  std::vector<Lane> lanes;
  lanes.reserve(places_.size());
  for (const Place& place : places_) {
    lanes.push_back(place.device == nullptr   ? kCore
                    : place.device == chosen_ ? kChosen
                                              : kFallback);
  }
  std::vector<int> numbers = EarliestStages(*program_, lanes);
  DelayViews(*program_, numbers);
  std::vector<Stage> stages;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i] >= std::ssize(stages)) stages.resize(numbers[i] + 1);
    Stage& stage = stages[numbers[i]];
    stage.instructions.push_back(static_cast<int32_t>(i));
    // A kernel of nothing but reshapes would copy what the core can view.
    if (program_->instructions[i].op != TFN_OP_RESHAPE)
      stage.device = device(i);
  }
  std::erase_if(stages,
                [](const Stage& stage) { return stage.instructions.empty(); });
  return stages;
}

}  // namespace tfn::runtime
