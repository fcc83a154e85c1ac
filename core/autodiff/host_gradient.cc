// The gradient of a host function in a graph. Each call runs under a tape of
// its own, which a token carries to a second host function in the backward
// pass.

#include "core/autodiff/host_gradient.h"

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "core/autodiff/backprop.h"
#include "core/autodiff/nested.h"
#include "core/ops/array/array.h"
#include "core/tensor/tensor_list.h"
#include "core/tensor/variable.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

using Tensors = std::vector<Tensor>;

constexpr std::string_view kStandInName = "<read by a callback>";

constinit thread_local HostReads* current_reads = nullptr;

// What a forward call of a host function keeps for the backward one.
struct Call : Tensor::Object {
  static constexpr Tag kTag = {"a recorded call", DType::kVariant};
  Call() : Object(kTag) {}

  Record record{Record::Watching::kEverything};
  Values inputs;
  Tensors results;
};

HostFunctionPtr WithToken(const HostFunctionPtr& function) {
  auto recorded = std::make_shared<HostFunction>(*function);
  recorded->results.push_back({DType::kVariant});
  recorded->call =
      [function](absl::Span<const Tensor> inputs) -> absl::StatusOr<Tensors> {
    auto call = std::make_unique<Call>();
    // An input is told apart from the same tensor in the function's closure.
    Tensors distinct(inputs.begin(), inputs.end());
    for (Tensor& input : distinct) {
      if (Recorder::Current() != nullptr && IsInexact(input.dtype())) {
        // An accumulator must see where it comes from.
        const Value same = Identity(input);
        TFN_RETURN_IF_ERROR(same.status());
        input = same.tensor();
      } else {
        input.MakeDistinct();
      }
      call->record.Watch(call->inputs.emplace_back(input));
    }
    const size_t passed = call->record.tensors().size();
    call->record.Start();
    absl::StatusOr<Tensors> results = function->call(distinct);
    call->record.Stop();
    TFN_ASSIGN_OR_RETURN(call->results, results);
    TFN_RETURN_IF_ERROR(CheckResults(*function, call->results));
    for (const Tensor& result : call->results) call->record.Watch(result);
    HostReads::Add(ValueSpan(call->record.tensors()).subspan(passed));
    HostReads::Add(call->record.variables());
    results->push_back(TensorList::Carrying(Tensor::Holding(std::move(call))));
    return results;
  };
  return recorded;
}

// Takes the token, the gradients of the `seeded` results and the hidden
// variables. Gives the gradients of the `wanted` among the inputs and those
// variables.
absl::StatusOr<Tensors> RunBackward(const std::vector<int>& seeded,
                                    const std::vector<int>& wanted,
                                    absl::Span<const Tensor> arguments) {
  const auto& call = arguments[0].object<TensorList>().token().object<Call>();
  Values all = call.inputs;
  for (const Tensor& handle : arguments.subspan(1 + seeded.size()))
    all.push_back(ResolveStandIn(handle));
  Backprop::Options options;
  for (const int i : wanted) {
    (all[i].dtype() == DType::kResource ? options.hidden : options.sources)
        .push_back(all[i]);
  }
  Backprop pass(call.record, std::move(options));
  for (size_t s = 0; s < seeded.size(); ++s)
    pass.Add(call.results[seeded[s]], arguments[1 + s]);
  TFN_RETURN_IF_ERROR(pass.Run());
  Tensors gradients;
  for (const int i : wanted) {
    Value total = pass.Total(all[i]);
    if (total.is_null()) total = pass.Zeros(all[i]);
    TFN_RETURN_IF_ERROR(total.status());
    gradients.push_back(total.tensor());
  }
  return gradients;
}

absl::Status Backward(const HostFunction& function, Step& step) {
  const int token = step.num_outputs() - 1;
  auto backward = std::make_shared<HostFunction>(
      HostFunction{"the gradient of " + function.name, function.source});
  Values arguments = {step.output(token)};
  std::vector<int> seeded;
  for (int i = 0; i < token; ++i) {
    if (!step.has_grad(i)) continue;
    seeded.push_back(i);
    arguments.push_back(step.grad(i));
  }
  // A variable that is an input is among the hidden ones too, and counts once.
  std::vector<int> wanted;
  const int first_hidden = step.num_inputs() - step.num_hidden();
  for (int i = 0; i < step.num_inputs(); ++i) {
    if (i >= first_hidden) arguments.push_back(step.input(i));
    if (!step.needs(i) ||
        (i < first_hidden && step.input(i).dtype() == DType::kResource))
      continue;
    wanted.push_back(i);
    backward->results.push_back(GradientSpec(step.input(i).spec()));
  }
  if (seeded.empty() || wanted.empty()) return absl::OkStatus();
  backward->call = [seeded, wanted](absl::Span<const Tensor> given) {
    return RunBackward(seeded, wanted, given);
  };

  TFN_ASSIGN_OR_RETURN(Values gradients, CallHost(backward, arguments, false));
  // The token depends on all that the call did.
  TFN_ASSIGN_OR_RETURN(
      gradients,
      ForbidGradient(gradients, ValueSpan(arguments).first(1 + seeded.size()),
                     DifferentiatedTwice(function)));
  for (size_t w = 0; w < wanted.size(); ++w) step.Add(wanted[w], gradients[w]);
  return absl::OkStatus();
}

}  // namespace

HostReads::HostReads() : outer_(std::exchange(current_reads, this)) {}
HostReads::~HostReads() { current_reads = outer_; }

void HostReads::Add(ValueSpan values) {
  if (current_reads == nullptr) return;
  Values& all = current_reads->values_;
  all.insert(all.end(), values.begin(), values.end());
}

Value StandInFor(const Value& tensor) {
  Tensor handle = Variable::New(tensor.dtype(), tensor.shape(),
                                {std::string(kStandInName), false});
  handle.object<Variable>().locked_value() = tensor.tensor();
  return handle;
}

Value ResolveStandIn(const Tensor& handle) {
  Variable& variable = handle.object<Variable>();
  if (variable.name() != kStandInName) return handle;
  const std::scoped_lock lock(variable.mutex());
  return variable.locked_value();
}

absl::Status DifferentiatedTwice(const HostFunction& function) {
  return Prefixed(
      function.source.ToString(),
      Unimplemented(
          "the py_function `", function.name,
          "` can be differentiated only once inside a traced "
          "function. Express it with tensor ops, or call it eagerly."));
}

absl::StatusOr<Values> ApplyHostFunction(Entry& entry) {
  const HostFunctionPtr function = AttrOf(entry, "token").as<HostFunctionPtr>();
  TFN_ASSIGN_OR_RETURN(entry.outputs,
                       CallHost(WithToken(function), entry.inputs));
  entry.rule = [function](Step& step) { step.Fail(Backward(*function, step)); };
  return Values(entry.outputs.begin(), entry.outputs.end() - 1);
}

}  // namespace tfn
