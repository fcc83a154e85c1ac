// Turns a function into a GraphDef message.

#ifndef CORE_SERIALIZE_EXPORT_GRAPH_WRITER_H_
#define CORE_SERIALIZE_EXPORT_GRAPH_WRITER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/serialize/wire/graph_def.pb.h"
#include "core/trace/concrete_function.h"

namespace tfn {

// See SerializeGraphDef. `out` must be empty.
absl::Status WriteGraphDef(const ConcreteFunction& function, bool freeze,
                           wire::GraphDef& out);

// Adds them to the library of `out`, and returns their names there. Each takes
// its arguments, and then its captures other than lists.
absl::StatusOr<std::vector<std::string>> WriteFunctions(
    absl::Span<const ConcreteFunctionPtr> functions, wire::GraphDef& out);

}  // namespace tfn

#endif  // CORE_SERIALIZE_EXPORT_GRAPH_WRITER_H_
