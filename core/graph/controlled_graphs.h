#ifndef CORE_GRAPH_CONTROLLED_GRAPHS_H_
#define CORE_GRAPH_CONTROLLED_GRAPHS_H_

#include <vector>

#include "core/graph/graph.h"

namespace tfn {

// The graphs of a call, a branch or a loop, which take the node's last inputs
// and give its outputs. Empty for any other node: the functions of a dataset
// are applied to its elements.
inline std::vector<GraphPtr> ControlledGraphs(const Node& node) {
  const OpKind kind = node.op->kind;
  const bool controls = kind == OpKind::kCall || kind == OpKind::kIf ||
                        kind == OpKind::kCase || kind == OpKind::kLoop;
  return controls ? node.graphs() : std::vector<GraphPtr>();
}

}  // namespace tfn

#endif  // CORE_GRAPH_CONTROLLED_GRAPHS_H_
