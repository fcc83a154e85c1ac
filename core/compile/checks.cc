#include "core/compile/checks.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace tfn {
namespace {

bool Indexes(const Instruction& instruction) {
  return instruction.op == TFN_OP_GATHER || instruction.op == TFN_OP_SCATTER;
}

// Both parts compute such a value, which is cheaper than passing it on.
bool IsView(const Instruction& instruction) {
  return instruction.op == TFN_OP_RESHAPE || instruction.op == TFN_OP_STRIDED ||
         instruction.op == TFN_OP_IOTA;
}

bool GivesAny(const Instruction& instruction, const std::vector<bool>& values) {
  return std::ranges::any_of(instruction.outputs,
                             [&](ValueId id) { return values[id]; });
}

// A GATHER that fails on the same indices as `instruction`, and moves no data.
Instruction IndexCheckOf(const Instruction& instruction, Program& program) {
  Type x = program.type(instruction.inputs[0]);
  x.shape[1] = 1;
  x.shape.back() = 0;
  const ValueId indices = instruction.inputs[1];
  Type result = {x.dtype, {x.shape[0], 1, program.type(indices).shape[1], 0}};
  return {
      .op = TFN_OP_GATHER,
      .inputs = {program.AddConstant(Tensor::Zeros(x.dtype, x.shape).value()),
                 indices},
      .outputs = {program.AddValue(std::move(result))},
      .origin = instruction.origin};
}

}  // namespace

CheckedProgram SplitOffChecks(const Program& program, size_t stoppable) {
  Program checks = {.values = program.values, .inputs = program.inputs};
  Program rest = checks;
  std::vector<bool> checks_need(program.values.size());
  std::vector<bool> rest_needs(program.values.size());
  for (ValueId id : program.outputs) rest_needs[id] = true;
  std::vector<bool> rest_gives(program.values.size());

  for (size_t i = program.instructions.size(); i-- > 0;) {
    const Instruction& each = program.instructions[i];
    const bool is_early =
        GivesAny(each, checks_need) ||
        ((i < stoppable || CanFail(program, each)) && !Indexes(each));
    if (is_early) {
      checks.instructions.push_back(each);
      for (ValueId id : each.inputs) checks_need[id] = true;
    } else if (Indexes(each)) {
      checks.instructions.push_back(IndexCheckOf(each, checks));
      checks_need[each.inputs[1]] = true;
    }
    if (!GivesAny(each, rest_needs)) continue;
    if (!is_early || IsView(each)) {
      rest.instructions.push_back(each);
      for (ValueId id : each.inputs) rest_needs[id] = true;
      for (ValueId id : each.outputs) rest_gives[id] = true;
      continue;
    }
    for (ValueId id : each.outputs) {
      if (!rest_needs[id]) continue;
      checks.outputs.push_back(id);
      rest.inputs.push_back(id);
    }
  }
  for (ValueId id : program.outputs) {
    if (rest_gives[id]) rest.outputs.push_back(id);
    rest_gives[id] = false;
  }
  std::ranges::reverse(checks.instructions);
  std::ranges::reverse(rest.instructions);
  return {std::move(checks), std::move(rest)};
}

}  // namespace tfn
