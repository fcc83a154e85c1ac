#include "core/autodiff/custom_gradient.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/autodiff/backprop.h"
#include "core/autodiff/nested.h"
#include "core/ops/array/array.h"
#include "core/trace/trace.h"

namespace tfn {

namespace {

absl::StatusOr<Values> Attach(CustomRule rule, Values inputs, ValueSpan targets,
                              ValueSpan read) {
  rule.results = inputs.size();
  rule.targets = targets.size();
  inputs.insert(inputs.end(), targets.begin(), targets.end());
  inputs.insert(inputs.end(), read.begin(), read.end());
  const size_t count = rule.results;
  if (count == 0 ||
      (Trace::Current() == nullptr && Recorder::Current() == nullptr)) {
    inputs.resize(count);
    return inputs;
  }
  const CustomRulePtr shared = std::make_shared<CustomRule>(std::move(rule));
  TFN_ASSIGN_OR_RETURN(Values outputs,
                       ApplyN("IdentityN", inputs, {{"_gradient", shared}}));
  outputs.resize(count);
  return outputs;
}

// The user's gradients, each with its target's dtype and shape.
absl::StatusOr<Values> Checked(absl::StatusOr<Values> gradients,
                               absl::Span<const TensorSpec> targets) {
  TFN_RETURN_IF_ERROR(gradients.status());
  TFN_RETURN_IF_ERROR(StatusOf(*gradients));
  if (gradients->size() != targets.size()) {
    return ValueError("a custom gradient gave ", gradients->size(),
                      " gradients for ", targets.size(),
                      " inputs and variables");
  }
  for (size_t i = 0; i < targets.size(); ++i) {
    Value& gradient = (*gradients)[i];
    if (!IsDifferentiable(targets[i])) gradient = Value();
    if (gradient.is_null()) continue;
    const TensorSpec spec = GradientSpec(targets[i]);
    if (gradient.dtype() != spec.dtype ||
        !spec.shape.Intersect(gradient.shape())) {
      return ValueError("a custom gradient gave ", gradient.spec().ToString(),
                        " for input ", i, ", which is ", spec.ToString());
    }
    if (!spec.shape.Covers(gradient.shape()))
      gradient = EnsureShape(gradient, spec.shape);
  }
  return gradients;
}

// Traces the user's function, so that a graph holds no code of the frontend's.
// Returns the values that it reads.
absl::StatusOr<Values> TraceRule(CustomRule& rule, ValueSpan results) {
  Trace trace("custom_gradient");
  Values seeds;
  for (const Value& result : results)
    seeds.push_back(trace.AddArgument(GradientSpec(result.spec())));
  const Trace::Scope scope(&trace);
  TFN_ASSIGN_OR_RETURN(Values gradients, std::exchange(rule.call, {})(seeds));
  for (const Value& gradient : gradients)
    rule.gives.push_back(!gradient.is_null());
  std::erase_if(gradients,
                [](const Value& gradient) { return gradient.is_null(); });
  TFN_ASSIGN_OR_RETURN(Closure closure, trace.Finish(gradients));
  rule.graph = std::move(closure.graph);
  return std::move(closure.captures);
}

CustomRule Failing(absl::Status error) {
  return {.call = [error = std::move(error)](ValueSpan) { return error; }};
}

absl::Status Backward(const CustomRule& rule, Step& step) {
  const int first = static_cast<int>(rule.results);
  bool is_needed = false;
  for (int i = 0; i < static_cast<int>(rule.targets); ++i)
    is_needed |= step.needs(first + i);
  if (!is_needed) return absl::OkStatus();
  Values given;
  for (int i = 0; i < first; ++i) given.push_back(step.grad(i));
  TFN_ASSIGN_OR_RETURN(
      const Values gradients,
      RunCustomRule(rule, std::move(given),
                    step.inputs().subspan(first + rule.targets)));
  for (int i = 0; i < std::ssize(gradients); ++i)
    step.Add(first + i, gradients[i]);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Values> ApplyCustomRule(Entry& entry,
                                       const CustomRulePtr& rule) {
  // In eager mode only the tapes need the rule.
  const NamedAttrs attrs =
      Trace::Current() != nullptr ? entry.attrs : NamedAttrs();
  TFN_ASSIGN_OR_RETURN(Values outputs,
                       ApplyUnrecorded(*entry.op, entry.inputs, attrs));
  entry.outputs.assign(outputs.begin(),
                       outputs.begin() + static_cast<int64_t>(rule->results));
  entry.rule = [rule](Step& step) { step.Fail(Backward(*rule, step)); };
  return outputs;
}

absl::StatusOr<Values> ForbidGradient(ValueSpan results, ValueSpan inputs,
                                      absl::Status error) {
  return Attach(Failing(std::move(error)), {results.begin(), results.end()},
                inputs, {});
}

absl::StatusOr<Values> CustomGradient(
    absl::FunctionRef<absl::StatusOr<CustomResult>()> forward,
    ValueSpan inputs) {
  TFN_RETURN_IF_ERROR(StatusOf(inputs));
  Record reads(Record::Watching::kTrainableVariables);
  reads.Start();
  absl::StatusOr<CustomResult> result = forward();
  reads.Stop();
  TFN_RETURN_IF_ERROR(result.status());
  TFN_RETURN_IF_ERROR(StatusOf(result->results));

  Values variables = reads.variables();
  std::erase_if(variables, [&](const Value& handle) {
    return std::ranges::find(inputs, handle.identity(), &Value::identity) !=
           inputs.end();
  });
  Values targets(inputs.begin(), inputs.end());
  targets.insert(targets.end(), variables.begin(), variables.end());
  std::vector<TensorSpec> specs;
  for (const Value& target : targets) specs.push_back(target.spec());
  CustomRule rule = {.call = [backward = std::move(result->backward), variables,
                              specs](ValueSpan gradients) {
    return Checked(backward(gradients, variables), specs);
  }};

  absl::StatusOr<Values> read = Values();
  if (Trace::Current() != nullptr) read = TraceRule(rule, result->results);
  if (read.ok())
    return Attach(std::move(rule), std::move(result->results), targets, *read);
  const absl::Status& error = read.status();
  // These errors are not the rule's, so they are not deferred.
  if (absl::IsCancelled(error) || absl::IsDeadlineExceeded(error)) return error;
  return ForbidGradient(
      result->results, targets,
      WithMistake({error.code(), error.message()}, MistakeOf(error)));
}

}  // namespace tfn
