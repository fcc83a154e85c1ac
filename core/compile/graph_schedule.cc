#include "core/compile/graph_schedule.h"

#include <algorithm>
#include <ranges>

namespace tfn {
namespace {

const char* HostReason(const Node& node) {
  if (!node.op->lower) {
    if (node.effect == Effect::kWrites) return "it has an effect on the host";
    const auto has_shape = [](const ValueInfo& info) {
      return info.is_handle() || info.shape.is_known();
    };
    return std::ranges::all_of(node.outputs, has_shape)
               ? "it has no compiled form"
               : "its shapes depend on the data";
  }
  for (const GraphPtr& nested : node.graphs()) {
    if (const char* reason = GraphSchedule::Of(*nested).host_reason())
      return reason;
  }
  return nullptr;
}

}  // namespace

GraphSchedule::GraphSchedule(const Graph& graph) {
  int32_t value_count = 0;
  for (const Node& node : graph.nodes()) {
    first_.push_back(value_count);
    value_count += static_cast<int32_t>(node.outputs.size());
  }

  std::vector<bool> needed(value_count);
  std::vector<bool> runs(graph.nodes().size());
  const auto need = [&](Edge edge) {
    if (graph.info(edge).constant) return;
    needed[first_[edge.node] + edge.index] = true;
    runs[edge.node] = true;
  };
  for (Edge output : graph.outputs()) need(output);
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (node.effect == Effect::kWrites) runs[node.id] = true;
    if (!runs[node.id]) continue;
    for (Edge input : node.inputs) need(input);
  }

  slots_.assign(value_count, kNoSlot);
  const auto give_slot = [&](Edge edge, int32_t birth) {
    if (!needed[first_[edge.node] + edge.index]) return;
    slots_[first_[edge.node] + edge.index] = slot_count();
    uses_.push_back({edge, birth, birth});
  };
  const auto use = [&](Edge edge, int32_t step) {
    if (slot(edge) != kNoSlot) uses_[slot(edge)].last = step;
  };
  for (Edge input : graph.inputs()) {
    give_slot(input, -1);
    runs[input.node] = false;
  }
  for (const Node& node : graph.nodes()) {
    if (!runs[node.id]) continue;
    const auto step = static_cast<int32_t>(steps_.size());
    steps_.push_back({&node, HostReason(node)});
    for (Edge input : node.inputs) use(input, step);
    for (int32_t i = 0; i < std::ssize(node.outputs); ++i) {
      give_slot({node.id, i}, step);
    }
    if (steps_.back().host_reason != nullptr) {
      host_reason_ = "it holds an op that runs on the host";
    } else if (node.device != nullptr) {
      host_reason_ = "it holds an op with a device of its own";
    }
  }
  for (Edge output : graph.outputs()) use(output, kForever);
}

}  // namespace tfn
