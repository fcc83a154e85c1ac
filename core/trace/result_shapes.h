// What a graph's results are known to be, when more is known of its inputs.

#ifndef CORE_TRACE_RESULT_SHAPES_H_
#define CORE_TRACE_RESULT_SHAPES_H_

#include <vector>

#include "absl/types/span.h"
#include "core/graph/graph.h"

namespace tfn {

// Applies the shape rules again, from `inputs`, which stand for the graph's
// first ones. It follows calls and branches, but not loops. A rule that fails
// tells nothing new, as that op fails only if it runs.
std::vector<PartialShape> ResultShapes(const Graph& graph,
                                       absl::Span<const ValueInfo> inputs);

}  // namespace tfn

#endif  // CORE_TRACE_RESULT_SHAPES_H_
