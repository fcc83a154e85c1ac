#include "tests/conformance/watched_device.h"

#include <algorithm>
#include <utility>

#include "core/tensor/status.h"
#include "tests/conformance/compare.h"

namespace tfn::conformance {
namespace {

constexpr size_t kGuardBytes = 256;
constexpr char kAroundInputs = '\xff';
constexpr char kInOutputs = '\xa5';

absl::StatusOr<std::string> BytesOf(const Tensor& value) {
  TFN_ASSIGN_OR_RETURN(const Tensor array, AsHostArray(value));
  return std::string(static_cast<const char*>(array.raw()), array.bytes());
}

// What the kernel gets in place of one tensor.
class StandIn {
 public:
  absl::Status Prepare(const Tensor& real, bool is_input, bool is_weight);
  // Checks that the guards are as they were, and the rest if it is `read_only`.
  absl::Status Verify(bool read_only) const;

  Tensor& tensor() { return tensor_; }

 private:
  Tensor tensor_;
  Tensor whole_;  // With the guards. Only host memory has one in front.
  size_t front_ = 0;
  std::string before_;
};

absl::Status StandIn::Prepare(const Tensor& real, bool is_input,
                              bool is_weight) {
  if (is_weight || real.dtype() == DType::kVariant) {
    whole_ = tensor_ = real;  // A weight must keep its identity.
  } else {
    Memory* const memory = real.memory();
    front_ = memory == nullptr ? kGuardBytes : 0;
    const std::string fill(front_ + real.bytes() + kGuardBytes,
                           is_input ? kAroundInputs : kInOutputs);
    TFN_ASSIGN_OR_RETURN(
        whole_, Tensor::Copy(DType::kUInt8, {std::ssize(fill)}, fill.data()));
    TFN_ASSIGN_OR_RETURN(whole_, whole_.In(memory));
    tensor_ = memory == nullptr
                  ? whole_.HostView(front_, real.dtype(), real.shape())
                  : whole_.View(real.dtype(), real.shape());
    TFN_RETURN_IF_ERROR(CopyBytes(memory, real.address(), memory,
                                  tensor_.address(),
                                  is_input ? real.bytes() : 0));
  }
  TFN_ASSIGN_OR_RETURN(before_, BytesOf(whole_));
  return absl::OkStatus();
}

absl::Status StandIn::Verify(bool read_only) const {
  if (!read_only && tensor_.dtype() == DType::kVariant) return absl::OkStatus();
  TFN_ASSIGN_OR_RETURN(std::string after, BytesOf(whole_));
  if (!read_only) {
    after.replace(front_, tensor_.bytes(), before_, front_, tensor_.bytes());
  }
  if (after == before_) return absl::OkStatus();
  return absl::DataLossError(read_only ? "the plugin changed an input"
                                       : "the plugin wrote outside an output");
}

class WatchedKernel : public Kernel {
 public:
  WatchedKernel(std::unique_ptr<Kernel> kernel, std::vector<bool> weights,
                Tally& tally)
      : kernel_(std::move(kernel)),
        weights_(std::move(weights)),
        tally_(tally) {}

  absl::Status Run(absl::Span<const Tensor* const> inputs,
                   absl::Span<Tensor* const> outputs,
                   const CancelFlag& cancel) const override {
    std::vector<StandIn> stand_ins(inputs.size() + outputs.size());
    std::vector<const Tensor*> in;
    for (size_t i = 0; i < inputs.size(); ++i) {
      TFN_RETURN_IF_ERROR(stand_ins[i].Prepare(*inputs[i], true, weights_[i]));
      in.push_back(&stand_ins[i].tensor());
    }
    std::vector<Tensor*> out;
    for (size_t k = 0; k < outputs.size(); ++k) {
      size_t i = std::ranges::find(inputs, outputs[k]) - inputs.begin();
      if (i == inputs.size()) {  // It is not shared.
        i += k;
        TFN_RETURN_IF_ERROR(stand_ins[i].Prepare(*outputs[k], false, false));
      }
      out.push_back(&stand_ins[i].tensor());
    }

    ++tally_.runs;
    const absl::Status status = kernel_->Run(in, out, cancel);
    for (StandIn& each : stand_ins) {
      if (!each.tensor()) continue;
      TFN_RETURN_IF_ERROR(
          each.Verify(std::ranges::count(out, &each.tensor()) == 0));
    }
    TFN_RETURN_IF_ERROR(status);
    for (size_t k = 0; k < outputs.size(); ++k) {
      Memory* const memory = out[k]->memory();
      TFN_RETURN_IF_ERROR(CopyBytes(memory, out[k]->address(), memory,
                                    outputs[k]->address(), out[k]->bytes()));
    }
    return absl::OkStatus();
  }

  std::string Describe() const override { return kernel_->Describe(); }

 private:
  const std::unique_ptr<Kernel> kernel_;
  const std::vector<bool> weights_;
  Tally& tally_;
};

}  // namespace

void WatchedDevice::Count(const Program& program,
                          const Instruction& instruction,
                          const char* refusal) const {
  DTypeSet all = 0;
  for (const ValueIds* ids : {&instruction.inputs, &instruction.outputs}) {
    for (ValueId id : *ids) all |= SetOf(program.type(id).dtype);
  }
  const bool by_result =
      instruction.inputs.empty() || instruction.op == TFN_OP_SELECT ||
      instruction.op == TFN_OP_IF || instruction.op == TFN_OP_LIST_NEW;
  const ValueIds& typical =
      by_result ? instruction.outputs : instruction.inputs;
  Tally::Primitive& entry = tally_.primitives[instruction.op];
  if (!typical.empty()) {
    (refusal == nullptr ? entry.claimed : entry.refused) |=
        SetOf(program.type(typical[0]).dtype);
  }
  if (refusal == nullptr) {
    for (const Program& region : instruction.regions) {
      for (const Instruction& inner : region.instructions) {
        Count(region, inner, nullptr);
      }
    }
  } else if ((all & ~(kIndices | kBools)) == SetOf(DType::kFloat32) &&
             !sdk::Is(instruction.op, sdk::kControl | sdk::kComposite) &&
             instruction.op != TFN_OP_RESHAPE) {
    tally_.float32_refusals.insert(
        absl::StrCat(instruction.name(), ": ", refusal));
  }
}

std::vector<const char*> WatchedDevice::Claim(const Program& program) const {
  std::vector<const char*> refusals = device_.Claim(program);
  for (size_t i = 0; i < refusals.size(); ++i) {
    Count(program, program.instructions[i], refusals[i]);
  }
  return refusals;
}

absl::StatusOr<std::unique_ptr<Kernel>> WatchedDevice::Compile(
    Program program, absl::Span<int32_t> sharing) const {
  std::vector<bool> weights(program.inputs.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    weights[i] = program.values[program.inputs[i]].weight;
  }
  TFN_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel,
                       device_.Compile(std::move(program), sharing));
  ++tally_.kernels;
  return std::make_unique<WatchedKernel>(std::move(kernel), std::move(weights),
                                         tally_);
}

}  // namespace tfn::conformance
