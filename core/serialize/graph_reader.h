// Turns a GraphDef message into a function.

#ifndef CORE_SERIALIZE_GRAPH_READER_H_
#define CORE_SERIALIZE_GRAPH_READER_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/serialize/graph_def.h"
#include "core/serialize/graph_def.pb.h"

namespace tfn {

// See ParseGraphDef. The function is called `name`.
absl::StatusOr<LoadedGraph> ReadGraphDef(const wire::GraphDef& def,
                                         std::string name,
                                         const LoadOptions& options);

}  // namespace tfn

#endif  // CORE_SERIALIZE_GRAPH_READER_H_
