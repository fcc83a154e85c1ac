#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/runtime/runner/runner.h"
#include "core/tensor/status.h"
#include "core/tensor/variable.h"
#include "core/threads/mutex.h"

namespace tfn {
namespace {

// Attributes such as a message can take any number of values.
constexpr size_t kMostGraphs = 4096;

struct Cache {
  Mutex mutex;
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

absl::StatusOr<GraphPtr> FindOrBuild(const OpDef& op,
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

// The key of most ops: a few arrays, and a few attributes that are numbers.
class ShortKey {
 public:
  // Returns false if they do not fit.
  bool Set(const OpDef& op, absl::Span<const Argument> inputs,
           NamedAttrs attrs) {
    if (inputs.size() > 8 || attrs.size() > words_.size() - kFirstAttr) {
      return false;
    }
    words_[0] = reinterpret_cast<uintptr_t>(&op);
    for (const Argument& input : inputs) {
      DType dtype = input.tensor().dtype();
      if (dtype == DType::kVariant) return false;
      const bool is_handle = dtype == DType::kResource;
      if (is_handle) dtype = input.tensor().object<Variable>().dtype();
      words_[1] = words_[1] << 8 | static_cast<uint64_t>(dtype) |
                  (is_handle ? 0x80 : 0);
    }
    for (size_t i = 0; const auto& [name, value] : attrs) {
      uint64_t& word = words_[kFirstAttr + i++];
      switch (value.kind()) {
        case AttrKind::kBool:
          word = static_cast<uint64_t>(value.as<bool>());
          break;
        case AttrKind::kInt:
          word = value.as<int64_t>();
          break;
        case AttrKind::kDType:
          word = static_cast<uint64_t>(value.as<DType>());
          break;
        default:
          return false;
      }
      words_[2] = words_[2] << 16 | (op.FindAttr(name) + 1) << 4 |
                  static_cast<uint64_t>(value.kind());
    }
    return true;
  }

  uint64_t Hash() const {
    uint64_t hash = 0;
    for (int turn = 0; const uint64_t word : words_) {
      hash += std::rotl(word, turn += 9);
    }
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 32;
  }

  bool operator==(const ShortKey& other) const {
    uint64_t differences = 0;
    for (size_t i = 0; i < words_.size(); ++i) {
      differences |= words_[i] ^ other.words_[i];
    }
    return differences == 0;
  }

 private:
  static constexpr size_t kFirstAttr = 3;

  // The op, the dtypes, which attributes there are, and their values.
  std::array<uint64_t, 6> words_{};
};

// The graphs of the first short keys stay for ever, so that finding one takes
// no lock and no reference.
struct Kept {
  ShortKey key;
  GraphPtr graph;
};
constexpr size_t kKeptPlaces = 1024;
constexpr size_t kProbes = 4;
constinit std::array<std::atomic<const Kept*>, kKeptPlaces + kProbes> kept{};

}  // namespace

absl::StatusOr<const Graph*> OneOpGraph(const OpDef& op,
                                        absl::Span<const Argument> inputs,
                                        NamedAttrs attrs, GraphPtr& owner) {
  ShortKey key;
  std::atomic<const Kept*>* vacancy = nullptr;
  if (key.Set(op, inputs, attrs)) {
    for (auto& place :
         absl::MakeSpan(kept).subspan(key.Hash() % kKeptPlaces, kProbes)) {
      const Kept* const entry = place.load(std::memory_order_acquire);
      if (entry == nullptr) {
        vacancy = &place;
        break;
      }
      if (entry->key == key) return entry->graph.get();
    }
  }
  TFN_ASSIGN_OR_RETURN(owner, FindOrBuild(op, inputs, attrs));
  if (vacancy != nullptr) {
    const Kept* empty = nullptr;
    const Kept* const entry = new Kept{key, owner};
    if (!vacancy->compare_exchange_strong(empty, entry)) delete entry;
  }
  return owner.get();
}

}  // namespace tfn
