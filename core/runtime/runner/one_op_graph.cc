#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/runtime/runner/cache.h"
#include "core/runtime/runner/runner.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// Attributes such as a message can take any number of values.
constexpr size_t kCapacity = 4096;
constexpr size_t kIndexSize = 1024;

struct CachedGraph final : Cache::Item {
  explicit CachedGraph(GraphPtr graph) : graph(std::move(graph)) {}

  size_t KeptBytes() const override { return 0; }  // Its segments count.
  bool MayBeResident(size_t /*residents*/) const override { return true; }

  const GraphPtr graph;
};

const GraphPtr& GraphIn(const Cache::Item& item) {
  return static_cast<const CachedGraph&>(item).graph;
}

TensorSpec AnyShape(const Tensor& tensor) {
  if (IsIn(tensor.dtype(), kData)) return {tensor.dtype()};
  TensorSpec spec = TensorSpec::Of(tensor);
  spec.shape = {};
  return spec;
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

// Returns false if the value is of a kind that is not compared.
bool AppendAttr(const AttrValue& value, CacheKey& key) {
  if (value.kind() == AttrKind::kBool) {
    key.Append(value.as<bool>() ? 1 : 0);
  } else if (value.kind() == AttrKind::kInt) {
    key.Append(value.as<int64_t>());
  } else if (value.kind() == AttrKind::kDType) {
    key.Append(static_cast<int64_t>(value.as<DType>()));
  } else {
    std::string bytes;
    if (!value.AppendKey(bytes)) return false;
    key.AppendBytes(bytes.data(), bytes.size());
  }
  return true;
}

}  // namespace

absl::StatusOr<const Graph*> OneOpGraph(const OpDef& op,
                                        absl::Span<const Argument> inputs,
                                        NamedAttrs attrs, GraphPtr& owner) {
  // A call needs no graph around the one that it calls.
  if (op.kind == OpKind::kCall && attrs.size() == 1 &&
      attrs[0].value.kind() == AttrKind::kGraph) {
    return attrs[0].value.as<GraphPtr>().get();
  }

  CacheKey key;
  int64_t* word = key.Extend(1 + inputs.size());
  *word = reinterpret_cast<intptr_t>(&op);
  for (const Argument& input : inputs) {
    const Tensor& tensor = input.tensor();
    *++word = static_cast<int64_t>(tensor.dtype());
    if (IsIn(tensor.dtype(), kData)) continue;
    const TensorSpec spec = TensorSpec::Of(tensor);
    *word = spec.object != nullptr
                ? reinterpret_cast<intptr_t>(spec.object)
                : *word | static_cast<int64_t>(spec.inner) << 8;
  }
  for (const auto& [name, value] : attrs) {
    // Negative, and so unlike an input's word.
    key.Append(
        ~((op.FindAttr(name) + 1) << 8 | static_cast<int>(value.kind())));
    if (!AppendAttr(value, key)) {
      TFN_ASSIGN_OR_RETURN(owner, Build(op, inputs, attrs, TensorSpec::Of));
      return owner.get();
    }
  }

  static auto* const cache = new Cache(kCapacity, kIndexSize);
  if (const Cache::Entry* const entry = cache->FindResident(key)) [[likely]]
    return GraphIn(*entry->item).get();
  const std::scoped_lock lock(cache->mutex());
  if (const Cache::ItemPtr found = cache->Find(key)) {
    owner = GraphIn(*found);
  } else {
    TFN_ASSIGN_OR_RETURN(owner, Build(op, inputs, attrs, AnyShape));
    cache->Add(key, std::make_shared<CachedGraph>(owner));
  }
  return owner.get();
}

}  // namespace tfn
