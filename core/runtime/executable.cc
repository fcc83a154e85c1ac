#include "core/runtime/executable.h"

#include <cassert>
#include <optional>
#include <utility>

#include "core/runtime/devices.h"
#include "core/runtime/direct_call.h"
#include "core/runtime/frame.h"
#include "core/runtime/partition.h"
#include "core/runtime/schedule.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

class ScheduledCall {
 public:
  explicit ScheduledCall(runtime::Schedule schedule)
      : schedule_(std::move(schedule)) {}

  [[gnu::noinline]] absl::Status Run(absl::Span<const Argument> inputs,
                                     absl::Span<Tensor> outputs,
                                     const CancelFlag& cancel) {
    assert(inputs.size() == schedule_.program.inputs.size() &&
           outputs.size() == schedule_.program.outputs.size());
    std::unique_ptr<runtime::Frame> frame = frames_.Take();
    if (frame == nullptr) {
      TFN_ASSIGN_OR_RETURN(frame, runtime::Frame::New(schedule_));
    }
    absl::Status status = frame->Run(inputs, outputs, cancel);
    frames_.Give(std::move(frame));
    return status;
  }

  std::string Explain() const { return runtime::Explain(schedule_); }

  size_t KeptBytes() const {
    size_t bytes = schedule_.arena_bytes;
    for (const runtime::Step& step : schedule_.steps) {
      if (step.kernel != nullptr) bytes += step.kernel->KeptBytes();
      for (const auto& region : step.regions) bytes += region->KeptBytes();
    }
    return bytes;
  }

 private:
  const runtime::Schedule schedule_;
  runtime::FramePool frames_;
};

}  // namespace

class Executable::Plan {
 public:
  runtime::DirectCall direct;
  std::unique_ptr<ScheduledCall> scheduled;  // Null if the call is direct.
  // The type of the output, if that is just the input seen anew.
  std::optional<Type> view;
};

Executable::Executable(std::unique_ptr<Plan> plan) : plan_(std::move(plan)) {}
Executable::~Executable() = default;

absl::StatusOr<std::unique_ptr<Executable>> Executable::Compile(
    Program program, const Options& options) {
  assert(options.device != nullptr);
  assert(options.sharing.empty() ||
         options.sharing.size() == program.outputs.size());
  const Device& device = *options.device;
  const runtime::Refusals refusals = runtime::Place(program, device);
  if (options.strict && &device != &ReferenceDevice()) {
    TFN_RETURN_IF_ERROR(
        runtime::CheckStrictPlacement(program, device, refusals));
  }
  auto plan = std::make_unique<Plan>();
  if (runtime::DirectCall::Suits(program, device, refusals)) {
    TFN_RETURN_IF_ERROR(plan->direct.Compile(std::move(program), options));
  } else {
    if (program.instructions.size() == 1 && program.inputs.size() == 1 &&
        program.outputs.size() == 1) {
      const Instruction& only = program.instructions[0];
      if (only.op == TFN_OP_RESHAPE && only.inputs[0] == program.inputs[0] &&
          only.outputs[0] == program.outputs[0]) {
        plan->view = program.type(only.outputs[0]);
      }
    }
    TFN_ASSIGN_OR_RETURN(
        runtime::Schedule schedule,
        runtime::MakeSchedule(std::move(program), refusals, options));
    plan->scheduled = std::make_unique<ScheduledCall>(std::move(schedule));
  }
  return std::unique_ptr<Executable>(new Executable(std::move(plan)));
}

absl::Status Executable::Run(absl::Span<const Argument> inputs,
                             absl::Span<Tensor> outputs,
                             const CancelFlag& cancel) const {
  if (plan_->scheduled == nullptr) {
    return plan_->direct.Run(inputs, outputs, cancel);
  }
  if (const std::optional<Type>& view = plan_->view) {
    outputs[0] = inputs[0].Take().View(view->dtype, view->shape);
    return absl::OkStatus();
  }
  return plan_->scheduled->Run(inputs, outputs, cancel);
}

size_t Executable::KeptBytes() const {
  return plan_->scheduled == nullptr ? plan_->direct.KeptBytes()
                                     : plan_->scheduled->KeptBytes();
}

std::string Executable::Explain() const {
  return plan_->scheduled == nullptr ? plan_->direct.Explain()
                                     : plan_->scheduled->Explain();
}

}  // namespace tfn
