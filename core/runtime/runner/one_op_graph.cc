#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/runtime/runner/runner.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// Attributes such as a message can take any number of values.
constexpr size_t kMostGraphs = 4096;

struct Cache {
  std::mutex mutex;
  absl::flat_hash_map<std::string, GraphPtr> graphs;
};

TensorSpec AnyShape(const Tensor& tensor) {
  if (IsIn(tensor.dtype(), kData)) return {tensor.dtype()};
  return {tensor.dtype(), {}, TensorSpec::Of(tensor).inner};
}

absl::StatusOr<GraphPtr> Build(const OpDef& op,
                               absl::Span<const Argument> inputs,
                               NamedAttrs attrs,
                               TensorSpec (*spec_of)(const Tensor&)) {
  auto graph = std::make_shared<Graph>(std::string(op.name));
  std::vector<Edge> edges;
  for (const Argument& input : inputs) {
    edges.push_back(graph->AddInput({spec_of(input.tensor())}));
  }
  TFN_ASSIGN_OR_RETURN(const Node* node, graph->AddNode(op, edges, attrs, {}));
  edges.clear();
  for (int32_t i = 0; i < std::ssize(node->outputs); ++i)
    edges.push_back({node->id, i});
  graph->SetOutputs(std::move(edges));
  return graph;
}

}  // namespace

absl::StatusOr<GraphPtr> OneOpGraph(const OpDef& op,
                                    absl::Span<const Argument> inputs,
                                    NamedAttrs attrs) {
  // A call needs no graph around the one that it calls.
  if (attrs.size() == 1 && attrs[0].name == "f")
    return attrs[0].value.as<GraphPtr>();
  static auto* const cache = new Cache;
  const OpDef* const address = &op;
  std::string key(reinterpret_cast<const char*>(&address), sizeof(void*));
  for (const Argument& input : inputs) {
    const DType dtype = input.tensor().dtype();
    key += static_cast<char>(dtype);
    if (!IsIn(dtype, kData))
      key += static_cast<char>(AnyShape(input.tensor()).inner);
  }
  for (const NamedAttr& attr : attrs) {
    key += attr.name;
    if (!attr.value.AppendKey(key))
      return Build(op, inputs, attrs, TensorSpec::Of);
  }

  const std::scoped_lock lock(cache->mutex);
  if (const auto found = cache->graphs.find(key);
      found != cache->graphs.end()) {
    return found->second;
  }
  TFN_ASSIGN_OR_RETURN(GraphPtr graph, Build(op, inputs, attrs, AnyShape));
  if (cache->graphs.size() == kMostGraphs) cache->graphs.clear();
  cache->graphs.emplace(std::move(key), graph);
  return graph;
}

}  // namespace tfn
