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

// The earliest stage of each instruction. Odd stages are the device's.
std::vector<int> EarliestStages(const Program& program,
                                const Refusals& refusals) {
  std::vector<int> stages(refusals.size());
  std::vector<int> ready(program.values.size(), 0);
  int last_fallible = 0;
  for (size_t i = 0; i < stages.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    const bool can_fail = CanFail(program, instruction);
    int stage = can_fail ? last_fallible : 0;
    for (ValueId id : instruction.inputs) stage = std::max(stage, ready[id]);
    if ((stage % 2 == 1) != (refusals[i] == nullptr)) ++stage;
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
    if (stages[i] % 2 == 1 && IsCheapToDelay(program, instruction)) {
      const int reader = needed[instruction.outputs[0]];
      if (reader != kNever && reader % 2 == 1) stages[i] = reader;
    }
    for (ValueId id : instruction.inputs) {
      needed[id] = std::min(needed[id], stages[i]);
    }
  }
}

}  // namespace

bool IsIndexScalar(const Type& type) {
  return !type.is_list() && IsIn(type.dtype, kIntegers | kBools) &&
         type.num_elements() == 1;
}

Refusals Place(const Program& program, const Device& device) {
  Refusals refusals = device.Claim(program);
  if (device.memory() == nullptr) return refusals;

  std::vector<bool> on_device(program.values.size(), false);
  const auto is_host_scalar = [&](ValueId id) {
    return !on_device[id] && IsIndexScalar(program.type(id));
  };
  for (size_t i = 0; i < refusals.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    if (HasScalarRegions(instruction) &&
        std::ranges::all_of(instruction.inputs, is_host_scalar) &&
        std::ranges::all_of(instruction.outputs, is_host_scalar)) {
      refusals[i] = "scalar work stays on the host";
    }
    for (ValueId id : instruction.outputs) {
      on_device[id] = refusals[i] == nullptr;
    }
  }
  return refusals;
}

absl::Status CheckStrictPlacement(const Program& program, const Device& device,
                                  const Refusals& refusals) {
  const auto is_float_array = [&](ValueId id) {
    const Type& type = program.type(id);
    return IsFloat(type.dtype) && type.num_elements() > 1;
  };
  for (size_t i = 0; i < refusals.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    if (refusals[i] == nullptr || instruction.op == TFN_OP_RESHAPE ||
        !instruction.regions.empty()) {
      continue;
    }
    if (std::ranges::any_of(instruction.inputs, is_float_array) ||
        std::ranges::any_of(instruction.outputs, is_float_array)) {
      return At(
          instruction,
          InvalidArgument(
              device.name(), " does not run ", PrimitiveName(instruction.op),
              " giving ", program.type(instruction.outputs[0]).ToString(), " (",
              refusals[i],
              "), and strict placement forbids falling back. Choose "
              "another device, or unset TRACEFN_STRICT_PLACEMENT."));
    }
  }
  return absl::OkStatus();
}

std::vector<Stage> Partition(const Program& program, const Refusals& refusals) {
  std::vector<int> numbers = EarliestStages(program, refusals);
  DelayViews(program, numbers);
  std::vector<Stage> stages;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i] >= std::ssize(stages)) stages.resize(numbers[i] + 1);
    Stage& stage = stages[numbers[i]];
    stage.instructions.push_back(static_cast<int32_t>(i));
    // A kernel of nothing but reshapes would copy what the core can view.
    stage.on_device |=
        refusals[i] == nullptr && program.instructions[i].op != TFN_OP_RESHAPE;
  }
  std::erase_if(stages,
                [](const Stage& stage) { return stage.instructions.empty(); });
  return stages;
}

}  // namespace tfn::runtime
