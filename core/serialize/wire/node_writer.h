// Adds single nodes, and constants of any kind, to a graph or a function.

#ifndef CORE_SERIALIZE_WIRE_NODE_WRITER_H_
#define CORE_SERIALIZE_WIRE_NODE_WRITER_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/attr.h"
#include "core/serialize/wire/graph_def.pb.h"

namespace tfn {

using NodeList = google::protobuf::RepeatedPtrField<wire::NodeDef>;

wire::NodeDef& AddNode(NodeList& nodes, std::string_view name,
                       std::string_view op,
                       absl::Span<const std::string> inputs = {},
                       NamedAttrs attrs = {});

// Adds nodes that make `value`, the last of which is called `name`, and returns
// the name by which other nodes refer to it. The others have names with a '>',
// which UniqueNodeNames never gives.
absl::StatusOr<std::string> AddConstant(NodeList& nodes, bool is_function,
                                        const std::string& name, Tensor value);

}  // namespace tfn

#endif  // CORE_SERIALIZE_WIRE_NODE_WRITER_H_
