#include "core/batching/graph_cache.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "core/batching/custom_rule.h"
#include "core/runtime/runner/cache.h"
#include "core/tensor/key_bytes.h"

namespace tfn {
namespace {

constexpr size_t kCapacity = 64;
constexpr size_t kLargestKey = size_t{1} << 20;

struct KeptGraph final : Cache::Item {
  explicit KeptGraph(GraphPtr graph) : graph(std::move(graph)) {}

  size_t KeptBytes() const override { return 0; }  // Its segments count.
  bool MayBeResident(size_t /*residents*/) const override { return false; }

  const GraphPtr graph;
};

// Each appends bytes that are equal only for equal things, or returns false.
bool AppendGraph(const Graph& graph, std::string& key);

void AppendText(std::string_view text, std::string& key) {
  AppendRaw(text.data(), text.size(), key);
}

bool AppendTensor(const Tensor& tensor, std::string& key) {
  AppendRaw(static_cast<bool>(tensor), key);
  if (!tensor) return true;
  if (key.size() + tensor.bytes() > kLargestKey) return false;
  AppendRaw(tensor.dtype(), key);
  AppendRaw(tensor.shape().data(), tensor.shape().size(), key);
  if (tensor.dtype() == DType::kString) {
    for (const std::string& text : tensor.elements<std::string>())
      AppendText(text, key);
  } else {
    AppendRaw(static_cast<const char*>(tensor.raw()), tensor.bytes(), key);
  }
  return true;
}

bool AppendRule(const CustomRulePtr& rule, std::string& key) {
  AppendRaw(rule != nullptr, key);
  if (rule == nullptr) return true;
  AppendRaw(rule->results, key);
  AppendRaw(rule->targets, key);
  for (const bool gives : rule->gives) AppendRaw(gives, key);
  return rule->graph != nullptr && AppendGraph(*rule->graph, key);
}

bool AppendAttr(const AttrValue& attr, std::string& key) {
  if (attr.AppendKey(key)) return true;
  if (attr.kind() == AttrKind::kTensor)
    return AppendTensor(attr.as<Tensor>(), key);
  if (attr.kind() == AttrKind::kCustomRule)
    return AppendRule(attr.as<CustomRulePtr>(), key);
  AppendRaw(attr.graphs().size(), key);
  return !attr.graphs().empty() &&
         std::ranges::all_of(attr.graphs(), [&](const GraphPtr& graph) {
           return AppendGraph(*graph, key);
         });
}

bool AppendNode(const Node& node, std::string& key) {
  AppendRaw(reinterpret_cast<intptr_t>(node.op), key);
  AppendRaw(reinterpret_cast<intptr_t>(node.device), key);
  AppendRaw(node.inputs.data(), node.inputs.size(), key);
  // Errors name the origin.
  AppendRaw(reinterpret_cast<intptr_t>(node.origin.source.file), key);
  AppendRaw(node.origin.source.line, key);
  AppendText(node.origin.name, key);
  for (const AttrValue& attr : node.attrs) {
    if (!AppendAttr(attr, key)) return false;
  }
  for (const ValueInfo& output : node.outputs) {
    AppendRaw(output.dtype, key);
    AppendRaw(output.inner, key);
    AppendRaw(reinterpret_cast<intptr_t>(output.object), key);
    AppendRaw(output.shape.has_rank(), key);
    AppendRaw(output.shape.dims().data(), output.shape.dims().size(), key);
  }
  if (node.op->kind != OpKind::kInput) return key.size() <= kLargestKey;
  const ValueInfo& input = node.outputs[0];
  AppendRaw(input.partial.data(), input.partial.size(), key);
  return AppendTensor(input.constant, key);
}

bool AppendGraph(const Graph& graph, std::string& key) {
  AppendText(graph.name(), key);
  AppendRaw(graph.inputs().data(), graph.inputs().size(), key);
  AppendRaw(graph.outputs().data(), graph.outputs().size(), key);
  AppendRaw(graph.nodes().size(), key);
  return std::ranges::all_of(
      graph.nodes(), [&](const Node& node) { return AppendNode(node, key); });
}

}  // namespace

GraphPtr ReuseGraph(GraphPtr graph) {
  std::string bytes;
  if (!AppendGraph(*graph, bytes)) return graph;
  CacheKey key;
  key.AppendBytes(bytes.data(), bytes.size());
  static auto* const cache = new Cache(kCapacity, 1);
  const std::scoped_lock lock(cache->mutex());
  if (const Cache::ItemPtr found = cache->Find(key))
    return static_cast<const KeptGraph&>(*found).graph;
  cache->Add(key, std::make_shared<KeptGraph>(graph));
  return graph;
}

}  // namespace tfn
