#include "core/runtime/direct_call.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "core/runtime/indented.h"
#include "core/tensor/status.h"

namespace tfn::runtime {

bool DirectCall::Suits(const Program& program, const Device& device,
                       const Partition& partition) {
  if (device.memory() != nullptr) return false;
  absl::InlinedVector<bool, 32> fresh(program.values.size(), false);
  bool computes = false;
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    if (partition.device(i) != &device) return false;
    computes |= program.instructions[i].op != TFN_OP_RESHAPE;
    for (ValueId id : program.instructions[i].outputs) fresh[id] = true;
  }
  const auto is_plain = [&](ValueId id) {
    return IsPlain(program.type(id).dtype);
  };
  const auto is_new = [&](ValueId id) {
    return std::exchange(fresh[id], false);
  };
  return computes && std::ranges::all_of(program.inputs, is_plain) &&
         std::ranges::all_of(program.outputs, is_new);
}

absl::Status DirectCall::Compile(Program program,
                                 const Executable::Options& options) {
  device_ = options.device;
  instruction_count_ = program.instructions.size();
  for (ValueId id : program.outputs) output_types_.push_back(program.type(id));
  sharing_ = ProposeSharing(program, options.sharing);
  TFN_ASSIGN_OR_RETURN(kernel_,
                       CompileKernel(*device_, std::move(program), sharing_));
  return absl::OkStatus();
}

absl::Status DirectCall::Run(absl::Span<const Argument> inputs,
                             absl::Span<Tensor> outputs,
                             const CancelFlag& cancel) const {
  absl::FixedArray<const Tensor*, kOperandsOnStack> in(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i].tensor();
    if (input.memory() != nullptr ||
        (input.dtype() == DType::kVariant && MemoryOf(input) != nullptr))
        [[unlikely]] {
      return RunOnCopies(inputs, outputs, cancel);
    }
    in[i] = &input;
  }
  absl::FixedArray<Tensor*, kOperandsOnStack> out(outputs.size());
  bool in_place = false;
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (sharing_[k] >= 0 && inputs[sharing_[k]].given()) {
      out[k] = &inputs[sharing_[k]].held();
      TFN_ASSIGN_OR_RETURN(const bool writable, MakeWritable(*out[k]));
      in_place |= writable;
      if (writable) continue;
    }
    TFN_ASSIGN_OR_RETURN(outputs[k], AllocateValue(output_types_[k]));
    out[k] = &outputs[k];
  }
  absl::Status status = kernel_->Run(in, out, cancel);
  if (in_place && status.ok()) {
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (out[k] != &outputs[k]) outputs[k] = std::move(*out[k]);
    }
  }
  return status;
}

[[gnu::noinline]] absl::Status DirectCall::RunOnCopies(
    absl::Span<const Argument> inputs, absl::Span<Tensor> outputs,
    const CancelFlag& cancel) const {
  std::vector<Tensor> copies(inputs.size());
  std::vector<Argument> arguments(inputs.begin(), inputs.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (MemoryOf(inputs[i].tensor()) == nullptr) continue;
    TFN_ASSIGN_OR_RETURN(copies[i], ValueIn(inputs[i].tensor(), nullptr));
    arguments[i] = Argument::Give(copies[i]);
  }
  return Run(arguments, outputs, cancel);
}

std::string DirectCall::Explain() const {
  return absl::StrCat(
      "0: ", ExplainKernel(*kernel_, instruction_count_, *device_),
      "arena: 0 bytes\n");
}

std::string ExplainKernel(const Kernel& kernel, size_t instruction_count,
                          const Device& device, std::string_view notes) {
  return absl::StrCat("kernel of ", instruction_count,
                      instruction_count == 1 ? " instruction" : " instructions",
                      " on ", device.name(), "\n", Indented(notes, 4),
                      Indented(kernel.Describe(), 4));
}

}  // namespace tfn::runtime
