#include "core/trace/result_shapes.h"

#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/graph/controlled_graphs.h"
#include "core/graph/infer.h"

namespace tfn {
namespace {

// The values of a graph of which more is known than the graph says.
class Knowledge {
 public:
  explicit Knowledge(const Graph& graph) : graph_(graph) {}

  const ValueInfo& of(Edge edge) const {
    const auto found = better_.find(edge);
    return found != better_.end() ? found->second : graph_.info(edge);
  }
  bool IsBetter(Edge edge) const { return better_.contains(edge); }

  void Learn(Edge edge, ValueInfo info) {
    const ValueInfo& old = graph_.info(edge);
    std::optional<PartialShape> both = old.shape.Intersect(info.shape);
    if (!both || old.is_handle() || old.constant) return;
    if (*both == old.shape && !info.constant && info.partial == old.partial) {
      return;
    }
    info.shape = *std::move(both);
    better_[edge] = std::move(info);
  }

 private:
  const Graph& graph_;
  absl::flat_hash_map<Edge, ValueInfo> better_;
};

// For a call or a branch, whose last inputs are those of its graphs.
std::vector<ValueInfo> InferNested(const Node& node,
                                   absl::Span<const ValueInfo* const> inputs) {
  std::vector<ValueInfo> outputs = node.outputs;
  for (bool is_first = true; const GraphPtr& nested : node.graphs()) {
    std::vector<ValueInfo> passed;
    for (const ValueInfo* input : inputs.last(nested->inputs().size())) {
      passed.push_back(*input);
    }
    const std::vector<PartialShape> shapes = ResultShapes(*nested, passed);
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].shape =
          is_first ? shapes[i] : outputs[i].shape.Union(shapes[i]);
    }
    is_first = false;
  }
  return outputs;
}

// Empty if nothing new can be told.
std::vector<ValueInfo> Infer(const Node& node,
                             absl::Span<const ValueInfo* const> inputs) {
  if (!ControlledGraphs(node).empty()) {
    return node.op->kind == OpKind::kLoop ? std::vector<ValueInfo>()
                                          : InferNested(node, inputs);
  }
  absl::StatusOr<std::vector<ValueInfo>> outputs = CheckTypes(node, inputs);
  if (!outputs.ok() || !InferContext(node, inputs, *outputs).Run().ok()) {
    return {};
  }
  return *std::move(outputs);
}

}  // namespace

std::vector<PartialShape> ResultShapes(const Graph& graph,
                                       absl::Span<const ValueInfo> inputs) {
  Knowledge known(graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    known.Learn(graph.inputs()[i], inputs[i]);
  }
  std::vector<const ValueInfo*> infos;
  for (const Node& node : graph.nodes()) {
    infos.clear();
    bool has_news = false;
    for (Edge edge : node.inputs) {
      infos.push_back(&known.of(edge));
      has_news |= known.IsBetter(edge);
    }
    if (!has_news) continue;
    for (int32_t i = 0; ValueInfo& output : Infer(node, infos)) {
      known.Learn({node.id, i++}, std::move(output));
    }
  }
  std::vector<PartialShape> shapes;
  for (Edge output : graph.outputs()) shapes.push_back(known.of(output).shape);
  return shapes;
}

}  // namespace tfn
