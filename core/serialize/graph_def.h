// Functions to and from TensorFlow's GraphDef.

#ifndef CORE_SERIALIZE_GRAPH_DEF_H_
#define CORE_SERIALIZE_GRAPH_DEF_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/serialize/import/loaded_graph.h"
#include "core/trace/concrete_function.h"

namespace tfn {

struct SerializeOptions {
  bool text = false;  // The text format of Protocol Buffers, not the binary.
  // Makes a self-contained graph: what the function captures becomes constants,
  // and a write to a variable is a FAILED_PRECONDITION, but for one to a seed
  // or another integer that no result depends on, which is left out. Otherwise
  // the result is for inspection: it has placeholders for variables, and may
  // not load.
  bool freeze = true;
  // A name like "scores" or "top:1" for each output, or none. One that is no
  // valid name of a node, or is that of an input, is changed to be so.
  std::vector<std::string> outputs;
};

// Inputs are named after the function's arguments, and outputs by default
// Identity, Identity_1 and so on. The same function and values give the same
// bytes. A host callback at any depth is a FAILED_PRECONDITION.
absl::StatusOr<std::string> SerializeGraphDef(
    const ConcreteFunction& function, const SerializeOptions& options = {});

// Writes a frozen graph, as text if `path` ends in ".pbtxt". After a failure,
// an existing file at `path` is unchanged.
absl::Status ExportGraphDef(const ConcreteFunction& function,
                            std::string_view path,
                            const std::vector<std::string>& outputs = {});

// The names of the tensors that a graph has for `SerializeOptions::outputs`.
std::vector<std::string> OutputTensors(const ConcreteFunction& function,
                                       const std::vector<std::string>& outputs);

// Binary and text are told apart by content. Only what the outputs need is
// read. If that includes a host callback, or ops, dtypes or attributes that
// tracefn lacks, one UNIMPLEMENTED error lists them all.
absl::StatusOr<LoadedGraph> ParseGraphDef(std::string_view bytes,
                                          const LoadOptions& options = {});
absl::StatusOr<LoadedGraph> LoadGraphDef(std::string_view path,
                                         const LoadOptions& options = {});

}  // namespace tfn

#endif  // CORE_SERIALIZE_GRAPH_DEF_H_
