// Names the nodes that give a GraphDef's outputs.

#ifndef CORE_SERIALIZE_EXPORT_OUTPUT_NAMES_H_
#define CORE_SERIALIZE_EXPORT_OUTPUT_NAMES_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "core/graph/graph.h"

namespace tfn {

struct OutputNames {
  std::vector<std::string> nodes;
  std::vector<std::vector<Edge>> edges;  // What each of `nodes` passes on.
  std::vector<std::string> tensors;      // "node:index", for each output.
};

// See SerializeOptions::outputs.
OutputNames NameOutputs(const Graph& graph,
                        absl::Span<const std::string> wanted);

}  // namespace tfn

#endif  // CORE_SERIALIZE_EXPORT_OUTPUT_NAMES_H_
