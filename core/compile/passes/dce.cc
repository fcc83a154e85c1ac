#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "core/compile/passes/passes.h"

namespace tfn {
namespace {

using Mask = std::vector<bool>;

// Keeps the items from `first` on for which `keep` holds.
template <typename Items>
void Filter(Items& items, const Mask& keep, size_t first = 0) {
  size_t kept = first;
  for (size_t i = first; i < items.size(); ++i) {
    if (keep[i - first]) items[kept++] = items[i];
  }
  items.resize(kept);
}

Mask Select(const Mask& live, absl::Span<const ValueId> ids) {
  Mask mask;
  for (ValueId id : ids) mask.push_back(live[id]);
  return mask;
}

bool Any(const Mask& mask) {
  return std::ranges::find(mask, true) != mask.end();
}

// Marks the inputs that the `wanted` outputs depend on.
void MarkInputs(const Program& program, const Mask& wanted, Mask& inputs) {
  Mask live(program.values.size());
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    if (wanted[i]) live[program.outputs[i]] = true;
  }
  for (const Instruction& instruction :
       std::views::reverse(program.instructions)) {
    if (!Any(Select(live, instruction.outputs))) continue;
    for (ValueId input : instruction.inputs) live[input] = true;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (live[program.inputs[i]]) inputs[i] = true;
  }
}

// Marks the inputs that the program reads at all.
void MarkReadInputs(const Program& program, Mask& inputs) {
  Mask read(program.values.size());
  for (ValueId output : program.outputs) read[output] = true;
  for (const Instruction& instruction : program.instructions) {
    for (ValueId input : instruction.inputs) read[input] = true;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (read[program.inputs[i]]) inputs[i] = true;
  }
}

// Drops the outputs of an IF or WHILE that are not `wanted`, and then the
// inputs that are left unread.
void Narrow(Instruction& instruction, Mask wanted) {
  const bool is_loop = instruction.op == TFN_OP_WHILE;
  Mask inputs(instruction.regions[0].inputs.size());
  if (is_loop) {
    // State is also needed if the condition or other needed state reads it.
    std::copy(wanted.begin(), wanted.end(), inputs.begin());
    MarkInputs(instruction.regions[0], {true}, inputs);
    for (Mask before; before != inputs;) {
      before = inputs;
      MarkInputs(instruction.regions[1], before, inputs);
    }
    std::copy_n(inputs.begin(), wanted.size(), wanted.begin());
    std::fill(inputs.begin() + std::ssize(wanted), inputs.end(), false);
  } else {
    Filter(instruction.regions[0].outputs, wanted);
  }
  Filter(instruction.regions[1].outputs, wanted);
  Filter(instruction.outputs, wanted);
  for (Program& region : instruction.regions) {
    RemoveDeadCode(region);
    MarkReadInputs(region, inputs);
  }
  for (Program& region : instruction.regions) Filter(region.inputs, inputs);
  Filter(instruction.inputs, inputs, is_loop ? 0 : 1);
}

// Numbers the values anew, without those that nothing mentions.
void Compact(Program& program) {
  std::vector<ValueId> new_ids(program.values.size(), -1);
  std::vector<Program::Value> values;
  const auto renumber = [&](ValueId& id) {
    if (new_ids[id] < 0) {
      new_ids[id] = static_cast<ValueId>(values.size());
      values.push_back(std::move(program.values[id]));
    }
    id = new_ids[id];
  };
  std::ranges::for_each(program.inputs, renumber);
  for (Instruction& instruction : program.instructions) {
    std::ranges::for_each(instruction.inputs, renumber);
    std::ranges::for_each(instruction.outputs, renumber);
    std::ranges::for_each(instruction.regions, Compact);
  }
  std::ranges::for_each(program.outputs, renumber);
  program.values = std::move(values);
}

}  // namespace

void RemoveDeadCode(Program& program) {
  Mask live(program.values.size());
  for (ValueId output : program.outputs) live[output] = true;
  for (Instruction& instruction : std::views::reverse(program.instructions)) {
    Mask wanted = Select(live, instruction.outputs);
    if (!Any(wanted)) {
      instruction.outputs.clear();
      continue;
    }
    if (!instruction.regions.empty()) Narrow(instruction, std::move(wanted));
    for (ValueId input : instruction.inputs) live[input] = true;
  }
  std::erase_if(program.instructions, [](const Instruction& instruction) {
    return instruction.outputs.empty();
  });
}

std::vector<size_t> RemoveUnusedInputs(Program& program) {
  Mask read(program.inputs.size());
  MarkReadInputs(program, read);
  Filter(program.inputs, read);
  Compact(program);
  std::vector<size_t> kept;
  for (size_t i = 0; i < read.size(); ++i) {
    if (read[i]) kept.push_back(i);
  }
  return kept;
}

}  // namespace tfn
