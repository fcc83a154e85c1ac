#include "core/compile/work.h"

#include <algorithm>

namespace tfn {
namespace {

constexpr double kMultipliesInCycle = 16;
constexpr double kCyclesToSortOne = 30;

}  // namespace

double CyclesOf(const Program& program, const Instruction& instruction) {
  const tfn_op op = instruction.op;
  if (op == TFN_OP_RESHAPE) return 0;
  if (const Program* definition = instruction.definition())
    return CyclesOf(*definition);
  const auto count = [&](ValueId id) {
    return static_cast<double>(program.type(id).num_elements());
  };
  // These touch only the elements that they pick.
  if (op == TFN_OP_GATHER) return count(instruction.outputs[0]);
  if (op == TFN_OP_SCATTER) return count(instruction.inputs[2]);
  double cycles = TermCount(program, instruction) /
                  (sdk::Is(op, sdk::kPool) ? 1 : kMultipliesInCycle);
  if (op == TFN_OP_ARG_SORT)
    cycles += count(instruction.inputs[0]) * kCyclesToSortOne;
  for (const Program& region : instruction.regions) cycles += CyclesOf(region);
  double largest = 0;
  for (ValueId id : instruction.inputs) largest = std::max(largest, count(id));
  for (ValueId id : instruction.outputs) largest = std::max(largest, count(id));
  return cycles + largest;
}

double CyclesOf(const Program& program) {
  double cycles = 0;
  for (const Instruction& instruction : program.instructions)
    cycles += CyclesOf(program, instruction);
  return cycles;
}

}  // namespace tfn
