#include "core/compile/work.h"

#include <algorithm>

namespace tfn {
namespace {

constexpr double kMultipliesInCycle = 16;
constexpr double kCyclesToSortOne = 30;

// What it costs beyond moving its operands.
double ArithmeticOf(const Program& program, const Instruction& instruction) {
  const auto count = [&](ValueId id) {
    return static_cast<double>(program.type(id).num_elements());
  };
  // Each pixel of the convolution's output meets the whole filter.
  const auto convolution = [&](ValueId output, ValueId filter) {
    const auto channels = std::max<int64_t>(program.type(output).shape[3], 1);
    return count(output) / static_cast<double>(channels) * count(filter) /
           kMultipliesInCycle;
  };
  const auto pool = [&](ValueId output) {
    return count(output) *
           static_cast<double>(instruction.params[TFN_WINDOW_HEIGHT]) *
           static_cast<double>(instruction.params[TFN_WINDOW_WIDTH]);
  };
  const ValueIds& in = instruction.inputs;
  const ValueIds& out = instruction.outputs;
  switch (instruction.op) {
    case TFN_OP_MATMUL: {
      const Dims& a = program.type(in[0]).shape;
      const int64_t depth = a[a.size() - (instruction.params[0] != 0 ? 2 : 1)];
      return count(out[0]) * static_cast<double>(depth) / kMultipliesInCycle;
    }
    case TFN_OP_CONV:
      return convolution(out[0], in[1]);
    case TFN_OP_CONV_INPUT_GRAD:
      return convolution(in[0], in[1]);
    case TFN_OP_CONV_FILTER_GRAD:
      return convolution(in[1], out[0]);
    case TFN_OP_MAX_POOL:
    case TFN_OP_AVG_POOL:
      return pool(out[0]);
    case TFN_OP_MAX_POOL_GRAD:
    case TFN_OP_AVG_POOL_GRAD:
      return pool(in.back());
    case TFN_OP_ARG_SORT:
      return count(in[0]) * kCyclesToSortOne;
    default:
      return 0;
  }
}

}  // namespace

double CyclesOf(const Program& program, const Instruction& instruction) {
  if (instruction.op == TFN_OP_RESHAPE) return 0;
  const auto count = [&](ValueId id) {
    return static_cast<double>(program.type(id).num_elements());
  };
  // These touch only the rows that they pick.
  if (instruction.op == TFN_OP_GATHER) return count(instruction.outputs[0]);
  if (instruction.op == TFN_OP_SCATTER) return count(instruction.inputs[2]);
  double cycles = ArithmeticOf(program, instruction);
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
