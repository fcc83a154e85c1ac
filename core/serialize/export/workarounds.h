// The nodes that TensorFlow would refuse if they were written as they are.

#ifndef CORE_SERIALIZE_EXPORT_WORKAROUNDS_H_
#define CORE_SERIALIZE_EXPORT_WORKAROUNDS_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/graph/graph.h"

namespace tfn {

// Given unknown sizes, TensorFlow's shape rules for the ops on diagonals refuse
// all but the main one of a square. They give up if they cannot see `k`. This
// is the input to hide from them, if any.
std::optional<size_t> InputToHide(const Graph& graph, const Node& node);

// TensorFlow's kernels for the CPU lack groups and dilations for all
// convolutions but Conv2D, and for that they lack groups once it is fused with
// a bias or a batch norm. Such a node needs a function of its own, with this
// attribute set: XLA runs it, or if only its shapes at run time tell whether it
// has groups, it is kept from being fused. Empty for any other node.
std::string_view IsolatingAttr(const Graph& graph, const Node& node);

// A graph of just that node, which has one output.
absl::StatusOr<GraphPtr> GraphOfNode(const Graph& graph, const Node& node);

}  // namespace tfn

#endif  // CORE_SERIALIZE_EXPORT_WORKAROUNDS_H_
