// The options for loading a graph from a file, and the result.

#ifndef CORE_SERIALIZE_IMPORT_LOADED_GRAPH_H_
#define CORE_SERIALIZE_IMPORT_LOADED_GRAPH_H_

#include <optional>
#include <string>
#include <vector>

#include "core/files/load_limits.h"
#include "core/trace/concrete_function.h"

namespace tfn {

// Names are like "x:0", or "x" for a node's first output.
struct LoadOptions {
  // Any tensors. By default the placeholders, in the order of the file: if
  // `outputs` are given, just those that they need.
  std::optional<std::vector<std::string>> inputs;
  // By default, Identity, Identity_1 and so on where nothing uses them, or else
  // all the results that nothing uses.
  std::optional<std::vector<std::string>> outputs;
  LoadLimits limits;
};

struct LoadedGraph {
  ConcreteFunctionPtr function;     // An argument for each input.
  std::vector<std::string> inputs;  // Always with the index: "x:0".
  std::vector<std::string> outputs;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_LOADED_GRAPH_H_
