// Batches the ops that pass values on, and the custom gradients that they hold.

#include <memory>
#include <utility>

#include "core/batching/batcher.h"
#include "core/batching/custom_rule.h"
#include "core/ops/array/array.h"
#include "core/ops/kit/axes.h"
#include "core/ops/math/math.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

// The gradient of a target, from that of each row.
Value GradientFor(const Batcher& batcher, const Mapped& target,
                  const Mapped& gradient) {
  Value all = batcher.Batched(gradient);
  if (!batcher.active().is_null()) {
    // A custom rule need not give zero for zero.
    all = Select(AlongAxis(batcher.active(), 0, all), all, ZerosLike(all));
  }
  return target.is_batched() ? all : ReduceSum(all, 0);
}

// Gives `rule` a graph for all rows, and returns the values that this reads.
absl::StatusOr<Values> BatchRuleGraph(const Batcher& batcher, const Use& use,
                                      CustomRule& rule) {
  const Graph& row = *rule.graph;
  Trace trace(row.name());
  const Trace::Scope scope(&trace);
  MappedValues inputs;
  for (size_t i = 0; i < rule.results; ++i) {
    const TensorSpec spec = batcher.SpecOf(row.info(row.inputs()[i]), {true});
    inputs.push_back({trace.AddArgument(spec), {true}});
  }
  for (size_t i = rule.results + rule.targets; i < use.inputs.size(); ++i) {
    inputs.push_back(use.inputs[i]);
    inputs.back().form.source = Form::kNoSource;
  }
  TFN_ASSIGN_OR_RETURN(const MappedValues given, batcher.Run(row, inputs));
  Values gradients;
  for (size_t i = 0; i < rule.targets; ++i) {
    if (!rule.gives[i]) continue;
    const Mapped& gradient = given[gradients.size()];
    if (gradient.is_list())
      return batcher.NeedsLoop(use.node, "it is the custom gradient of a list");
    gradients.push_back(
        GradientFor(batcher, use.inputs[rule.results + i], gradient));
  }
  TFN_RETURN_IF_ERROR(StatusOf(gradients));
  TFN_ASSIGN_OR_RETURN(Closure closure, trace.Finish(gradients));
  rule.graph = std::move(closure.graph);
  return std::move(closure.captures);
}

}  // namespace

absl::StatusOr<MappedValues> BatchIdentities(const Batcher& batcher, Use& use) {
  MappedValues outputs = use.inputs;
  std::vector<NamedAttr> attrs = use.node.named_attrs();
  size_t count = outputs.size();  // How many pass through the new node.
  Values read;
  for (auto& [name, value] : attrs) {
    if (value.kind() != AttrKind::kCustomRule) continue;
    const CustomRulePtr of_row = value.as<CustomRulePtr>();
    if (of_row == nullptr || of_row->graph == nullptr) continue;
    auto rule = std::make_shared<CustomRule>(*of_row);
    TFN_ASSIGN_OR_RETURN(read, BatchRuleGraph(batcher, use, *rule));
    // Even a result that the rows share gets a gradient from each.
    for (size_t i = 0; i < rule->results; ++i) {
      outputs[i].value = batcher.Batched(outputs[i]);
      outputs[i].form.is_batched = true;
    }
    count = rule->results + rule->targets;
    value = CustomRulePtr(std::move(rule));
  }
  Values inputs;
  for (size_t i = 0; i < count; ++i) inputs.push_back(outputs[i].value);
  inputs.insert(inputs.end(), read.begin(), read.end());
  TFN_ASSIGN_OR_RETURN(const Values values,
                       ApplyN(*use.node.op, inputs, attrs));
  for (size_t i = 0; i < count; ++i) outputs[i].value = values[i];
  return outputs;
}

}  // namespace tfn
