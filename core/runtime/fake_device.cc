#include "core/runtime/fake_device.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/runtime/devices.h"
#include "core/runtime/executable.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"

namespace tfn {
namespace {

char* Pointer(Address address) {
  return static_cast<char*>(address.handle) + address.offset;
}

class FakeKernel : public Kernel {
 public:
  FakeKernel(const FakeDevice& device, std::unique_ptr<Executable> executable)
      : device_(device), executable_(std::move(executable)) {}

  absl::Status Run(absl::Span<const Tensor* const> inputs,
                   absl::Span<Tensor* const> outputs,
                   const CancelFlag& cancel) const override {
    if (device_.runs++ == device_.failing_run) {
      return absl::ResourceExhaustedError("out of fake memory");
    }
    std::vector<Tensor> copies(inputs.size());
    std::vector<Argument> arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
      TFN_ASSIGN_OR_RETURN(copies[i], Read(*inputs[i]));
      arguments.push_back(Argument::Lend(copies[i]));
    }
    std::vector<Tensor> results(outputs.size());
    TFN_RETURN_IF_ERROR(
        executable_->Run(arguments, absl::MakeSpan(results), cancel));
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (std::ranges::count(inputs, outputs[k]) > 0) ++device_.shared_outputs;
      TFN_RETURN_IF_ERROR(Write(results[k], *outputs[k]));
    }
    return absl::OkStatus();
  }

  std::string Describe() const override { return "fake work\n"; }

 private:
  absl::StatusOr<Tensor> Read(const Tensor& input) const {
    const bool is_list = input.dtype() == DType::kVariant;
    if ((is_list ? input.object<TensorList>().memory() : input.memory()) !=
        device_.memory()) {
      return absl::InternalError("an input is in the wrong memory");
    }
    if (is_list) return input;
    return Tensor::Copy(input.dtype(), input.shape(), Pointer(input.address()));
  }

  absl::Status Write(const Tensor& result, Tensor& output) const {
    if (result.dtype() != DType::kVariant) {
      std::memcpy(Pointer(output.address()), result.raw(), result.bytes());
      return absl::OkStatus();
    }
    TFN_ASSIGN_OR_RETURN(const Tensor list,
                         TensorList::In(result, device_.memory()));
    output.object<TensorList>() = list.object<TensorList>();
    return absl::OkStatus();
  }

  const FakeDevice& device_;
  const std::unique_ptr<Executable> executable_;
};

}  // namespace

std::vector<const char*> FakeDevice::Claim(const Program& program) const {
  std::vector<const char*> refusals(program.instructions.size());
  for (size_t i = 0; i < refusals.size(); ++i) {
    if (refused.contains(program.instructions[i].op)) refusals[i] = "not today";
  }
  return refusals;
}

absl::StatusOr<std::unique_ptr<Kernel>> FakeDevice::Compile(
    Program program, absl::Span<int32_t> /*sharing*/) const {
  for (const Instruction& instruction : program.instructions) {
    if (refused_late.contains(instruction.op))
      return Unimplemented("on second thoughts");
  }
  compiled.push_back(program);
  TFN_ASSIGN_OR_RETURN(
      auto executable,
      Executable::Compile(std::move(program), {.device = &ReferenceDevice()}));
  return std::make_unique<FakeKernel>(*this, std::move(executable));
}

absl::StatusOr<void*> FakeDevice::Allocate(size_t bytes) {
  ++live_blocks;
  return new char[bytes];
}

void FakeDevice::Free(void* handle) {
  --live_blocks;
  delete[] static_cast<char*>(handle);
}

absl::Status FakeDevice::Upload(const void* from, Address to, size_t bytes) {
  ++uploads;
  std::memcpy(Pointer(to), from, bytes);
  return absl::OkStatus();
}

absl::Status FakeDevice::Download(Address from, void* to, size_t bytes) {
  ++downloads;
  std::memcpy(to, Pointer(from), bytes);
  return absl::OkStatus();
}

absl::Status FakeDevice::Copy(Address from, Address to, size_t bytes) {
  std::memcpy(Pointer(to), Pointer(from), bytes);
  return absl::OkStatus();
}

}  // namespace tfn
