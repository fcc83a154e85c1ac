// Draws graphs.

#ifndef CORE_RUNTIME_INSPECT_DRAWING_H_
#define CORE_RUNTIME_INSPECT_DRAWING_H_

#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "core/graph/graph.h"

namespace tfn {

struct Drawing {
  std::string dot;  // In Graphviz's language, and always valid UTF-8.
  int64_t box_count;
};

// The ops with their types, places and source lines, with each branch, loop and
// call in a frame. The graph need not be finished, and nothing is compiled. An
// output that `output_names` does not reach is numbered.
Drawing Draw(const Graph& graph,
             absl::Span<const std::string> output_names = {});

}  // namespace tfn

#endif  // CORE_RUNTIME_INSPECT_DRAWING_H_
