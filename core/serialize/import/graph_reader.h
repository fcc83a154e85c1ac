// Turns a GraphDef message into a function.

#ifndef CORE_SERIALIZE_IMPORT_GRAPH_READER_H_
#define CORE_SERIALIZE_IMPORT_GRAPH_READER_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/serialize/import/loaded_graph.h"
#include "core/serialize/wire/graph_def.pb.h"

namespace tfn {

// Takes either form. If the bytes are another kind of model, it says which.
absl::Status ParseGraphDefMessage(std::string_view bytes,
                                  const LoadLimits& limits,
                                  wire::GraphDef& def);

// See ParseGraphDef. The function is called `name`.
absl::StatusOr<LoadedGraph> ReadGraphDef(const wire::GraphDef& def,
                                         const std::string& name,
                                         const LoadOptions& options);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_GRAPH_READER_H_
