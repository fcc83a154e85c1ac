#include "core/serialize/export/seed_calls.h"

#include <algorithm>
#include <vector>

#include "core/threads/stack.h"
#include "core/trace/separate_trace.h"

namespace tfn {
namespace {

bool MayWriteSeed(const Graph& graph, const Node& node) {
  return node.op->kind == OpKind::kCall && node.effect == Effect::kWrites &&
         std::ranges::any_of(node.inputs, [&](Edge input) {
           return MayBeSeed(graph.info(input));
         });
}

absl::StatusOr<Values> WriteOut(const Graph& graph, ValueSpan inputs) {
  TFN_RETURN_IF_ERROR(CheckStack());
  std::vector<Values> outputs(graph.nodes().size());
  for (size_t i = 0; i < inputs.size(); ++i)
    outputs[graph.inputs()[i].node] = {inputs[i]};
  const auto values_of = [&](absl::Span<const Edge> edges) {
    Values values;
    for (const Edge edge : edges)
      values.push_back(outputs[edge.node][edge.index]);
    return values;
  };
  for (const Node& node : graph.nodes()) {
    if (node.op->kind == OpKind::kInput) continue;
    const OriginScope origin(node.origin.source, node.origin.name);
    const Values given = values_of(node.inputs);
    TFN_ASSIGN_OR_RETURN(outputs[node.id],
                         MayWriteSeed(graph, node)
                             ? WriteOut(*node.attr<GraphPtr>("f"), given)
                             : ApplyN(*node.op, given, node.named_attrs()));
  }
  return values_of(graph.outputs());
}

}  // namespace

absl::StatusOr<ConcreteFunctionPtr> WithSeedCallsWrittenOut(
    const ConcreteFunction& function) {
  const Graph& graph = function.graph();
  if (std::ranges::none_of(graph.nodes(), [&](const Node& node) {
        return MayWriteSeed(graph, node);
      })) {
    return nullptr;
  }
  SeparateTrace trace(function.name());
  Values inputs;
  for (size_t i = 0; i < function.num_arguments(); ++i) {
    inputs.push_back(
        trace->AddArgument(function.argument_specs()[i],
                           graph.node(graph.inputs()[i].node).origin.name));
  }
  const Values& captures = function.closure().captures;
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  TFN_ASSIGN_OR_RETURN(const Values results, WriteOut(graph, inputs));
  return trace.Finish(results);
}

}  // namespace tfn
