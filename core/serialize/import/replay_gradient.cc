// Replays the nodes whose gradient is not that of their ops.

#include <algorithm>
#include <functional>

#include "absl/cleanup/cleanup.h"
#include "core/autodiff/custom_gradient.h"
#include "core/ops/array/array.h"
#include "core/serialize/import/replay.h"
#include "core/serialize/wire/attr_proto.h"

namespace tfn {
namespace {

absl::Status CheckInputs(const FileGradient& gradient, ValueSpan inputs) {
  const size_t added =
      std::ranges::count_if(gradient.bound, std::logical_not());
  if (gradient.gives.size() + added == inputs.size()) return absl::OkStatus();
  return InvalidArgument("it is for another number of tensors");
}

// For the gradient of a target's own output, which nothing uses.
Value UnusedSeed(const Value& target) {
  return target.dtype() == DType::kResource ? Zeros(Dims(), target.spec().inner)
                                            : target;
}

}  // namespace

absl::StatusOr<Values> WithoutUnboxedGradient(Values parts) {
  Values sources;
  for (const Trace* trace = Trace::Current(); trace != nullptr;
       trace = trace->parent()) {
    for (const Edge edge : trace->graph()->inputs()) {
      const TensorSpec& spec = trace->graph()->info(edge);
      if (IsInexact(spec.is_variable() ? spec.inner : spec.dtype))
        sources.emplace_back(trace->graph(), edge);
    }
  }
  if (sources.empty() || !IsInexact(parts.back().dtype())) return parts;
  const auto backward = [](ValueSpan, ValueSpan) -> absl::StatusOr<Values> {
    return Unimplemented(
        "no gradient passes through a map_fn over ragged rows in a model that "
        "TensorFlow saved. Trace that function with tracefn instead.");
  };
  const auto forward = [&]() -> absl::StatusOr<CustomResult> {
    return CustomResult{{parts.back()}, backward};
  };
  TFN_ASSIGN_OR_RETURN(const Values values, CustomGradient(forward, sources));
  parts.back() = values[0];
  return parts;
}

absl::StatusOr<Values> Replayer::InlineGradient(const FileGradient& gradient,
                                                ValueSpan seeds,
                                                ValueSpan inputs) {
  if (gradient_order_ == kMaxGradientOrders) {
    return Unimplemented("it is inside ", kMaxGradientOrders, " others");
  }
  ++gradient_order_;
  const absl::Cleanup leave = [this] { --gradient_order_; };
  TFN_ASSIGN_OR_RETURN(const int64_t weight,
                       state_.library.Validate(gradient.function));
  weight_ += weight;
  Values arguments(seeds.begin(), seeds.end());
  size_t next = seeds.size();
  while (next < gradient.gives.size())
    arguments.push_back(UnusedSeed(inputs[next++]));
  for (const Tensor& bound : gradient.bound)
    arguments.push_back(bound ? Value(bound) : inputs[next++]);
  TFN_ASSIGN_OR_RETURN(
      const Values some,
      Inline(*state_.library.Find(gradient.function), arguments));
  if (std::ranges::count(gradient.gives, true) != std::ssize(some)) {
    return InvalidArgument(
        "it gives another number of tensors than it declares");
  }
  Values all;
  auto given = some.begin();
  for (size_t i = gradient.results.value_or(0); i < gradient.gives.size(); ++i)
    all.push_back(gradient.gives[i] ? *given++ : Value());
  return all;
}

absl::StatusOr<Values> Replayer::RunWithGradient(
    const wire::NodeDef& node, const absl::StatusOr<FileGradient>& gradient,
    ValueSpan inputs) {
  if (Trace::Current() == nullptr) {
    return FailedPrecondition("a custom gradient can only be read in a trace");
  }
  const absl::Status usable =
      gradient.ok() ? CheckInputs(*gradient, inputs) : gradient.status();
  ValueSpan results = inputs;
  ValueSpan targets = inputs;
  if (usable.ok()) {
    const ValueSpan own = inputs.first(gradient->gives.size());
    results = own.first(gradient->results.value_or(own.size()));
    targets = own.subspan(gradient->results.value_or(0));
  }
  // In a trace this is called at once, and its error waits for a tape to ask.
  const auto backward = [&](ValueSpan seeds,
                            ValueSpan) -> absl::StatusOr<Values> {
    absl::StatusOr<Values> all =
        usable.ok() ? InlineGradient(*gradient, seeds, inputs) : usable;
    if (all.ok()) return all;
    return Prefixed(
        "cannot use the custom gradient of node " + Quoted(node.name()),
        all.status());
  };
  const auto forward = [&]() -> absl::StatusOr<CustomResult> {
    return CustomResult{{results.begin(), results.end()}, backward};
  };
  TFN_ASSIGN_OR_RETURN(Values outputs, CustomGradient(forward, targets));
  outputs.insert(outputs.end(), inputs.begin() + std::ssize(results),
                 inputs.end());
  return outputs;
}

}  // namespace tfn
