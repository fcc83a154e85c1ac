#include "core/compile/graph_layout.h"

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
    if (const char* reason = GraphLayout::Of(*nested).host_reason())
      return reason;
  }
  return nullptr;
}

}  // namespace

GraphLayout::GraphLayout(const Graph& graph)
    : input_count_(static_cast<int32_t>(graph.inputs().size())) {
  int32_t value_count = 0;
  for (const Node& node : graph.nodes()) {
    first_.push_back(value_count);
    value_count += static_cast<int32_t>(node.outputs.size());
  }

  std::vector<bool> needed(value_count);
  std::vector<bool> runs(graph.nodes().size());
  const auto need = [&](Edge edge) {
    if (graph.info(edge).constant) return;
    needed[index_of(edge)] = true;
    runs[edge.node] = true;
  };
  for (Edge output : graph.outputs()) need(output);
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (node.effect == Effect::kWrites) runs[node.id] = true;
    if (!runs[node.id]) continue;
    for (Edge input : node.inputs) need(input);
  }

  slots_.assign(value_count, kNoSlot);
  for (Edge input : graph.inputs()) {
    if (needed[index_of(input)]) slots_[index_of(input)] = slot_count();
    uses_.push_back({input, -1, -1});
    runs[input.node] = false;
  }
  for (Edge output : graph.outputs()) {
    if (needed[index_of(output)] && slot(output) == kNoSlot)
      slots_[index_of(output)] = slot_count();
    uses_.push_back({output, -1, -1});
  }
  const auto define = [&](Edge edge, int32_t step) {
    if (!needed[index_of(edge)]) return;
    if (slot(edge) == kNoSlot) {
      slots_[index_of(edge)] = slot_count();
      uses_.emplace_back();
    }
    uses_[slot(edge)] = {edge, step, step};
  };
  const auto use = [&](Edge edge, int32_t step) {
    if (slot(edge) != kNoSlot) uses_[slot(edge)].last = step;
  };
  for (const Node& node : graph.nodes()) {
    if (!runs[node.id]) continue;
    const auto step = static_cast<int32_t>(steps_.size());
    steps_.push_back({&node, HostReason(node)});
    for (Edge input : node.inputs) use(input, step);
    for (int32_t i = 0; i < std::ssize(node.outputs); ++i)
      define({node.id, i}, step);
    if (steps_.back().host_reason != nullptr) {
      host_reason_ = "it holds an op that runs on the host";
    } else if (node.device != nullptr) {
      host_reason_ = "it holds an op with a device of its own";
    }
  }
  for (Edge output : graph.outputs()) use(output, kForever);
}

}  // namespace tfn
