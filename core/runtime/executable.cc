#include "core/runtime/executable.h"

#include <algorithm>
#include <cassert>
#include <optional>
#include <utility>

#include "core/compile/passes/passes.h"
#include "core/runtime/complex_boundary.h"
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

// The type of the output, if that is just the input seen anew.
std::optional<Type> ViewOf(const Program& program) {
  if (program.instructions.size() != 1) return std::nullopt;
  const Instruction& only = program.instructions[0];
  if (only.op != TFN_OP_RESHAPE ||
      !std::ranges::equal(only.inputs, program.inputs) ||
      !std::ranges::equal(only.outputs, program.outputs)) {
    return std::nullopt;
  }
  return program.type(only.outputs[0]);
}

// Whether a composite has left the device, which may yet take its definition.
bool LosesComposite(const Program& program, const Device& device,
                    const runtime::Partition& partition) {
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    if (program.instructions[i].definition() != nullptr &&
        partition.device(i) != &device) {
      return true;
    }
  }
  return false;
}

}  // namespace

class Executable::Plan {
 public:
  // Fails with kUnimplemented if the partition has had to change.
  absl::Status Compile(const Program& program, runtime::Partition& partition,
                       const Options& options) {
    if (!runtime::DirectCall::Suits(program, *options.device, partition)) {
      TFN_ASSIGN_OR_RETURN(runtime::Schedule schedule,
                           runtime::MakeSchedule(program, partition, options));
      scheduled = std::make_unique<ScheduledCall>(std::move(schedule));
      view = ViewOf(program);
      return absl::OkStatus();
    }
    absl::Status status = direct.Compile(program, options);
    if (absl::IsUnimplemented(status))
      partition.Refuse(partition.Stages()[0], status.message());
    return status;
  }

  absl::Status Run(absl::Span<const Argument> inputs,
                   absl::Span<Tensor> outputs, const CancelFlag& cancel) const {
    if (scheduled == nullptr) return direct.Run(inputs, outputs, cancel);
    if (view) {
      outputs[0] = inputs[0].Take().View(view->dtype, view->shape);
      return absl::OkStatus();
    }
    return scheduled->Run(inputs, outputs, cancel);
  }

  std::unique_ptr<runtime::ComplexBoundary> boundary;  // Usually null.
  runtime::DirectCall direct;
  std::unique_ptr<ScheduledCall> scheduled;  // Null if the call is direct.
  std::optional<Type> view;                  // See ViewOf.
};

Executable::Executable(std::unique_ptr<Plan> plan) : plan_(std::move(plan)) {}
Executable::~Executable() = default;

absl::StatusOr<std::unique_ptr<Executable>> Executable::Compile(
    Program program, const Options& options) {
  assert(options.device != nullptr);
  assert(options.sharing.empty() ||
         options.sharing.size() == program.outputs.size());
  const Device& device = *options.device;
  auto boundary = runtime::ComplexBoundary::TakeFrom(program);
  InlineComposites(program, &device);
  runtime::Partition partition(program, device);
  // Each refusal to compile moves instructions down the chain, so this ends.
  while (true) {
    if (LosesComposite(program, device, partition)) {
      InlineComposites(program, nullptr);
      partition = runtime::Partition(program, device);
    }
    if (options.strict && &device != &ReferenceDevice())
      TFN_RETURN_IF_ERROR(partition.CheckStrictPlacement());
    auto plan = std::make_unique<Plan>();
    const absl::Status status = plan->Compile(program, partition, options);
    if (absl::IsUnimplemented(status)) continue;
    TFN_RETURN_IF_ERROR(status);
    plan->boundary = std::move(boundary);
    return std::unique_ptr<Executable>(new Executable(std::move(plan)));
  }
}

absl::Status Executable::Run(absl::Span<const Argument> inputs,
                             absl::Span<Tensor> outputs,
                             const CancelFlag& cancel) const {
  if (plan_->boundary != nullptr) [[unlikely]] {
    return plan_->boundary->Run(inputs, outputs,
                                [&](absl::Span<const Argument> reals) {
                                  return plan_->Run(reals, outputs, cancel);
                                });
  }
  return plan_->Run(inputs, outputs, cancel);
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
