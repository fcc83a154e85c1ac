#include "core/autodiff/traced_ops.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace tfn {
namespace {

bool MayWriteVariable(const Graph& graph, const Node& node) {
  if (node.effect != Effect::kWrites) return false;
  const std::vector<GraphPtr> nested = node.graphs();
  if (nested.empty()) {
    return node.op->kind == OpKind::kHostCode ||
           std::ranges::any_of(node.inputs, [&](Edge edge) {
             return graph.info(edge).is_variable();
           });
  }
  return std::ranges::any_of(nested, [](const GraphPtr& each) {
    return std::ranges::any_of(each->nodes(), [&](const Node& inner) {
      return MayWriteVariable(*each, inner);
    });
  });
}

}  // namespace

absl::StatusOr<std::vector<TracedOp>> OpsBehind(
    ValueSpan results, absl::FunctionRef<bool(const Value&)> follows) {
  std::vector<Trace*> traces;  // Outermost first.
  absl::flat_hash_map<Value::Identity, Value> captured;
  for (Trace* trace = Trace::Current(); trace != nullptr;
       trace = trace->parent()) {
    traces.insert(traces.begin(), trace);
    for (const Value& value : trace->captures()) {
      TFN_ASSIGN_OR_RETURN(const Edge edge, trace->Resolve(value));
      captured[Value(trace->graph(), edge).identity()] = value;
    }
  }

  std::map<std::pair<int64_t, int32_t>, TracedOp> found;
  Values pending(results.begin(), results.end());
  while (!pending.empty()) {
    const Value value = std::move(pending.back());
    pending.pop_back();
    if (!value.is_symbolic()) continue;
    const auto owner = std::ranges::find_if(
        traces, [&](Trace* trace) { return trace->graph() == value.graph(); });
    if (owner == traces.end()) return value.ToHost().status();
    const Node& node = value.node();
    if (node.op->kind == OpKind::kInput || !follows(value)) continue;
    const auto [place, is_new] = found.try_emplace(
        {owner - traces.begin(), node.id}, TracedOp{*owner, &node});
    if (!is_new) continue;
    TracedOp& op = place->second;
    for (const Edge edge : node.inputs) {
      const Value input(value.graph(), edge);
      const auto outer = captured.find(input.identity());
      op.inputs.push_back(outer == captured.end() ? input : outer->second);
      pending.push_back(op.inputs.back());
    }
    for (int32_t i = 0; i < std::ssize(node.outputs); ++i)
      op.outputs.emplace_back(value.graph(), Edge{node.id, i});
  }
  std::vector<TracedOp> ops;
  ops.reserve(found.size());
  for (auto& [place, op] : found) ops.push_back(std::move(op));
  return ops;
}

bool IsBeforeWrite(const TracedOp& op) {
  const Graph& graph = *op.trace->graph();
  return std::any_of(
      graph.nodes().begin() + op.node->id + 1, graph.nodes().end(),
      [&](const Node& node) { return MayWriteVariable(graph, node); });
}

}  // namespace tfn
