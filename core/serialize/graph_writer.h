// Turns a function into a GraphDef message.

#ifndef CORE_SERIALIZE_GRAPH_WRITER_H_
#define CORE_SERIALIZE_GRAPH_WRITER_H_

#include "absl/status/status.h"
#include "core/serialize/graph_def.pb.h"
#include "core/trace/concrete_function.h"

namespace tfn {

// See SerializeGraphDef. `out` must be empty.
absl::Status WriteGraphDef(const ConcreteFunction& function, bool freeze,
                           wire::GraphDef& out);

}  // namespace tfn

#endif  // CORE_SERIALIZE_GRAPH_WRITER_H_
