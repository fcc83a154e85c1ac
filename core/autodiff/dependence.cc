#include "core/autodiff/dependence.h"

#include <vector>

#include "core/graph/controlled_graphs.h"

namespace tfn {
namespace {

// Likewise for one node.
Mask ReachedOutputs(const Node& node, const Mask& inputs, Path path) {
  Mask outputs(node.outputs.size());
  // Host code may read what is not among its inputs.
  if (!Any(inputs) && node.effect != Effect::kWrites) return outputs;
  const std::vector<GraphPtr> graphs = ControlledGraphs(node);
  if (graphs.empty()) {
    const bool passes = IsDifferentiableHostCode(*node.op) ||
                        (Any(inputs) && !StopsGradient(*node.op));
    outputs.assign(outputs.size(), passes && path == Path::kDifferentiable);
    return outputs;
  }
  if (node.op->kind == OpKind::kLoop)
    return ReachedInLoop(*node.attr<GraphPtr>("body"), inputs, path);
  for (const GraphPtr& graph : graphs) {
    const Mask own(inputs.end() - std::ssize(graph->inputs()), inputs.end());
    Merge(Reached(*graph, own, path), outputs);
  }
  return outputs;
}

}  // namespace

Mask Reached(const Graph& graph, const Mask& inputs, Path path) {
  std::vector<Mask> marks(graph.nodes().size());
  for (size_t i = 0; i < inputs.size(); ++i)
    marks[graph.inputs()[i].node] = {inputs[i]};
  const auto gather = [&](absl::Span<const Edge> edges) {
    Mask found;
    for (Edge edge : edges) {
      found.push_back(marks[edge.node][edge.index] &&
                      IsDifferentiable(graph.info(edge)));
    }
    return found;
  };
  for (const Node& node : graph.nodes()) {
    if (marks[node.id].empty())
      marks[node.id] = ReachedOutputs(node, gather(node.inputs), path);
  }
  return gather(graph.outputs());
}

Mask ReachedInLoop(const Graph& body, Mask state, Path path) {
  for (Mask before; before != state;) {
    before = state;
    Merge(Reached(body, before, path), state);
  }
  return state;
}

}  // namespace tfn
