#include "backends/common/block_plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <vector>

#include "backends/common/fusion.h"
#include "backends/common/layout.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::fusion {

namespace sdk = tracefn::sdk;

BlockPlan::BlockPlan(const sdk::Program& program, const FusionLimits& limits)
    : program_(&program),
      fused_(PlanFusion(program, limits)),
      regions_(fused_.tasks.size()),
      uses_(program.values.size()) {
  const int task_count = static_cast<int>(fused_.tasks.size());
  for (int t = 0; t < task_count; ++t) {
    const Task& task = fused_.tasks[t];
    for (const View& view : task.reads()) uses_[view.root].last_reader = t;
    for (int32_t value : task.writes())
      uses_[value] = {.writer = t, .owner = value};
    if (task.is_loop()) continue;
    for (const sdk::Program& region : task.node->regions) {
      regions_[t].emplace_back(region, limits);
    }
  }
  for (const View& view : fused_.outputs) {
    uses_[view.root].last_reader = task_count;
  }
  for (int t = 0; t < task_count; ++t) FindUpdatesInPlace(t);
  for (size_t o = 0; o < fused_.outputs.size(); ++o) {
    const View& view = fused_.outputs[o];
    const int32_t home = uses_[view.root].owner;
    if (home >= 0 && uses_[home].output < 0 && IsWhole(view)) {
      uses_[home].output = static_cast<int>(o);
    }
  }
}

bool BlockPlan::IsWhole(const View& view) const {
  return view.byte_offset == 0 && IsDense(view.layout) &&
         ElementCount(view.layout) * sdk::DTypeSize(view.dtype) ==
             program_->values[view.root].bytes();
}

bool BlockPlan::SameSize(int32_t a, int32_t b) const {
  const sdk::Value& x = program_->values[a];
  const sdk::Value& y = program_->values[b];
  return x.bytes() == y.bytes() && x.is_list() == y.is_list();
}

int BlockPlan::UpdatedOperand(size_t task, size_t result) const {
  switch (fused_.tasks[task].node->op) {
    case TFN_OP_SCATTER:
    case TFN_OP_LIST_SET:
    case TFN_OP_LIST_RESIZE:
    case TFN_OP_WHILE:
      return static_cast<int>(result);
    case TFN_OP_IF:
      for (const BlockPlan& branch : regions_[task]) {
        if (const int input = branch.UpdatedInput(result); input >= 0) {
          return input + 1;
        }
      }
      return -1;
    default:
      return -1;
  }
}

int BlockPlan::UpdatedInput(size_t output) const {
  int32_t value = fused_.outputs[output].root;
  if (uses_[value].owner >= 0) value = uses_[uses_[value].owner].updates;
  const auto input = std::ranges::find(program_->inputs, value);
  return input == program_->inputs.end()
             ? -1
             : static_cast<int>(input - program_->inputs.begin());
}

void BlockPlan::FindUpdatesInPlace(size_t task) {
  const Task& t = fused_.tasks[task];
  if (t.is_loop()) return;
  for (size_t i = 0; i < t.node->outputs.size(); ++i) {
    const int operand = UpdatedOperand(task, i);
    if (operand < 0) continue;
    const int32_t result = t.node->outputs[i];
    const int32_t source = t.operands[operand].root;
    uses_[result].updates = source;
    Use& old = uses_[source];
    if (old.writer >= 0 && !old.taken_over && CanWriteOver(result, source)) {
      old.taken_over = true;
      uses_[result].owner = old.owner;
    }
  }
}

bool BlockPlan::CanWriteOver(int32_t value, int32_t victim) const {
  const int writer = uses_[value].writer;
  if (!SameSize(value, victim) || uses_[victim].last_reader > writer)
    return false;
  if (uses_[victim].last_reader < writer) return true;

  const Task& task = fused_.tasks[writer];
  const auto reads_victim = [&](const View& view) {
    return view.root == victim;
  };
  if (task.is_loop()) {
    return program_->values[value].elements() == task.loop.points() &&
           std::ranges::all_of(task.loop.loads, [&](const View& view) {
             return !reads_victim(view) || IsWhole(view);
           });
  }
  const auto operand = std::ranges::find_if(task.operands, reads_victim);
  if (std::ranges::count_if(task.operands, reads_victim) != 1 ||
      !IsWhole(*operand)) {
    return false;
  }
  const auto index = operand - task.operands.begin();
  const auto result =
      std::ranges::find(task.node->outputs, value) - task.node->outputs.begin();
  if (task.node->op != TFN_OP_IF)
    return UpdatedOperand(writer, result) == index;
  return index == 0 ||
         std::ranges::all_of(regions_[writer], [&](const BlockPlan& branch) {
           return branch.CanOverwrite(result, index - 1);
         });
}

bool BlockPlan::CanOverwrite(size_t output, size_t input) const {
  const View& view = fused_.outputs[output];
  const int32_t victim = program_->inputs[input];
  if (!SameSize(program_->outputs[output], victim)) return false;
  if (view.root == victim) return true;
  const int32_t home = uses_[view.root].owner;
  if (home >= 0 && uses_[home].output == static_cast<int>(output)) {
    return CanWriteOver(home, victim);
  }
  return uses_[victim].last_reader < std::ssize(fused_.tasks);
}

std::vector<bool> BlockPlan::SettleSharing(std::span<int32_t> sharing) const {
  std::vector<bool> shared(program_->inputs.size());
  for (size_t o = 0; o < sharing.size(); ++o) {
    int32_t& input = sharing[o];
    if (input < 0) continue;
    if (shared[input] || !CanOverwrite(o, input)) {
      input = -1;
    } else {
      shared[input] = true;
    }
  }
  return shared;
}

}  // namespace tfn::fusion
