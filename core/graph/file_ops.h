// Ops that read or write files, and those of datasets. They are host code,
// which no file holds.

#ifndef CORE_GRAPH_FILE_OPS_H_
#define CORE_GRAPH_FILE_OPS_H_

#include <string>
#include <vector>

#include "core/graph/graph.h"

namespace tfn {

inline bool IsHostCode(const OpDef& op) {
  return op.kind == OpKind::kHostCode || op.kind == OpKind::kFile ||
         op.kind == OpKind::kDataset;
}

struct FileUse {
  const Node* node;
  std::string path;  // As in HostCall.
};

// Those of `graph` and of all the graphs in it.
std::vector<FileUse> FindFileUses(const Graph& graph);

}  // namespace tfn

#endif  // CORE_GRAPH_FILE_OPS_H_
