#include "core/serialize/export/output_names.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/serialize/wire/tensor_name.h"

namespace tfn {
namespace {

constexpr int32_t kMostOutputsOfNode = 1024;

// "top:1" is output 1 of the node "top". Other text is all a node's name.
TensorName Parse(const std::string& text) {
  const absl::StatusOr<TensorName> name = TensorName::Parse(text);
  const bool is_tensor = name.ok() && !name->is_control && name->port.empty() &&
                         name->index < kMostOutputsOfNode;
  return is_tensor ? *name : TensorName{.node = text};
}

}  // namespace

OutputNames NameOutputs(const Graph& graph,
                        absl::Span<const std::string> wanted) {
  // A graph of just the names has them made valid and distinct. Names that are
  // asked for give way to those of the inputs.
  Graph named("");
  if (!wanted.empty()) {
    for (const Edge input : graph.inputs())
      named.AddInput({}, graph.node(input.node).origin.name);
  }
  const size_t first = named.inputs().size();
  OutputNames names;
  std::map<std::string_view, size_t> by_node;
  std::set<std::pair<std::string_view, int32_t>> taken;
  std::vector<std::pair<size_t, int32_t>> places;
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const bool is_named = i < wanted.size();
    const TensorName name =
        is_named ? Parse(wanted[i]) : TensorName{.node = "Identity"};
    size_t node = names.edges.size();
    if (is_named && taken.emplace(name.node, name.index).second)
      node = by_node.try_emplace(name.node, node).first->second;
    if (node == names.edges.size()) {
      named.AddInput({}, std::string(name.node));
      names.edges.emplace_back();
    }
    // An output that nobody asked for repeats one that follows it.
    std::vector<Edge>& edges = names.edges[node];
    edges.resize(std::max<size_t>(edges.size(), name.index + 1),
                 graph.outputs()[i]);
    edges[name.index] = graph.outputs()[i];
    places.emplace_back(node, name.index);
  }
  const std::vector<std::string> all = UniqueNodeNames(named);
  names.nodes.assign(all.begin() + static_cast<ptrdiff_t>(first), all.end());
  for (const auto& [node, index] : places)
    names.tensors.push_back(absl::StrCat(names.nodes[node], ":", index));
  return names;
}

}  // namespace tfn
