// The ports of an op whose lists of tensors differ in length.

#ifndef CORE_GRAPH_PORTS_H_
#define CORE_GRAPH_PORTS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/graph/graph.h"

namespace tfn {

// How many of `total` tensors each port stands for. If several are lists, each
// has the size that `declared` gives, and those without one share the rest.
absl::StatusOr<std::vector<int>> PortSizes(
    absl::Span<const Port> ports, int total,
    absl::FunctionRef<std::optional<int64_t>(const Port&)> declared);

// Likewise, for an op that has the count or the dtypes of such a list among its
// `attrs`. A list whose count is there may be empty.
absl::StatusOr<std::vector<int>> PortSizes(absl::Span<const Port> ports,
                                           int total, const Node& node);

}  // namespace tfn

#endif  // CORE_GRAPH_PORTS_H_
