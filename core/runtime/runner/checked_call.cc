#include "core/runtime/runner/checked_call.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/compile/checks.h"
#include "core/compile/passes/passes.h"
#include "core/runtime/complex_boundary.h"
#include "core/runtime/runner/scratch.h"
#include "core/tensor/status.h"
#include "core/threads/cancel.h"

namespace tfn {
namespace {

// To write fewer bytes anew is faster than to start a second program.
constexpr size_t kMinSavedBytes = 32 << 10;

// For each output of `rest`, the input of the whole that it might overwrite.
std::vector<int32_t> SharingOfRest(const Program& whole, const Program& rest,
                                   absl::Span<const int32_t> sharing) {
  absl::flat_hash_map<ValueId, int32_t> shared;
  for (size_t k = 0; k < sharing.size(); ++k) {
    if (sharing[k] >= 0) shared.emplace(whole.outputs[k], sharing[k]);
  }
  std::vector<int32_t> inputs;
  for (ValueId id : rest.outputs) {
    inputs.push_back(shared.emplace(id, -1).first->second);
  }
  return inputs;
}

bool IsWorthSplitting(const CheckedProgram& split,
                      absl::Span<const int32_t> sharing, const Device& device) {
  const auto& [checks, rest] = split;
  size_t saved = 0;
  for (size_t k = 0; k < sharing.size(); ++k) {
    if (sharing[k] >= 0) saved += rest.type(rest.outputs[k]).bytes();
  }
  size_t passed = 0;
  for (ValueId id : checks.outputs) passed += checks.type(id).bytes();
  if (saved < passed + kMinSavedBytes) return false;
  // A device with memory of its own would have to wait for the checks, and
  // gains only where a copy of a whole variable is avoided.
  if (device.memory() != nullptr &&
      std::ranges::count(rest.instructions, TFN_OP_SCATTER, &Instruction::op) ==
          0) {
    return false;
  }
  // One kernel fails, as for want of memory, before it overwrites anything.
  Program offered = rest;
  runtime::ComplexBoundary::TakeFrom(offered);
  return std::ranges::all_of(device.Claim(offered), [](const char* refusal) {
    return refusal == nullptr;
  });
}

}  // namespace

absl::StatusOr<std::unique_ptr<CheckedCall>> CheckedCall::Compile(
    const Program& program, size_t stoppable,
    const Executable::Options& options) {
  CheckedProgram split = SplitOffChecks(program, stoppable);
  // An output that is an input or a constant comes from the first part.
  std::vector<ValueId>& early = split.checks.outputs;
  for (ValueId id : program.outputs) {
    if (std::ranges::count(early, id) == 0 &&
        std::ranges::count(split.rest.outputs, id) == 0) {
      early.push_back(id);
    }
  }
  const std::vector<int32_t> sharing =
      SharingOfRest(program, split.rest, options.sharing);
  if (!IsWorthSplitting(split, sharing, *options.device)) return nullptr;

  absl::flat_hash_map<ValueId, int32_t> numbers;
  int32_t count = 0;
  for (ValueId id : program.inputs) numbers[id] = count++;
  for (ValueId id : split.checks.outputs) numbers[id] = count++;
  for (ValueId id : split.rest.outputs) numbers[id] = count++;
  auto call = std::make_unique<CheckedCall>();
  std::vector<bool> needed(count);
  for (ValueId id : program.outputs) {
    needed[call->outputs_.emplace_back(numbers.at(id))] = true;
  }

  for (const bool is_rest : {true, false}) {
    Program& source = is_rest ? split.rest : split.checks;
    Part& part = call->parts_[is_rest ? 1 : 0];
    const std::vector<size_t> kept = RemoveUnusedInputs(source);
    for (size_t number : kept) {
      part.inputs.push_back({static_cast<int32_t>(number), !needed[number]});
      needed[number] = true;
    }
    Executable::Options own = {options.device, options.strict};
    for (size_t k = 0; is_rest && k < sharing.size(); ++k) {
      const auto input =
          std::ranges::find(part.inputs, sharing[k], &Operand::number);
      own.sharing.push_back(
          input == part.inputs.end()
              ? -1
              : static_cast<int32_t>(input - part.inputs.begin()));
    }
    for (int32_t input : options.sharing) {
      if (input >= 0) needed[input] = true;
    }
    part.output_count = source.outputs.size();
    TFN_ASSIGN_OR_RETURN(part.executable,
                         Executable::Compile(std::move(source), own));
  }
  return call;
}

absl::Status CheckedCall::Run(absl::Span<const Argument> inputs,
                              absl::Span<Tensor> outputs,
                              const CancelFlag& cancel) const {
  Scratch<Tensor> results(parts_[0].output_count + parts_[1].output_count);
  Tensor* next = results.data();
  for (const Part& part : parts_) {
    Scratch<Argument> arguments(part.inputs.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto [number, is_last_use] = part.inputs[i];
      arguments[i] = number < std::ssize(inputs)
                         ? inputs[number]
                         : Argument::Give(results[number - inputs.size()]);
      if (!is_last_use) arguments[i] = Argument::Lend(arguments[i].tensor());
    }
    TFN_RETURN_IF_ERROR(part.executable->Run(
        arguments, {next, part.output_count},
        &part == parts_.data() ? cancel : kNeverCancelled));
    next += part.output_count;
  }
  for (size_t k = 0; k < outputs.size(); ++k) {
    outputs[k] = results[outputs_[k] - inputs.size()];
  }
  return absl::OkStatus();
}

size_t CheckedCall::KeptBytes() const {
  return parts_[0].executable->KeptBytes() + parts_[1].executable->KeptBytes();
}

std::string CheckedCall::Explain() const {
  return absl::StrCat("first what can fail:\n", parts_[0].executable->Explain(),
                      "then, with variables updated in place:\n",
                      parts_[1].executable->Explain());
}

}  // namespace tfn
