// Lets a graph that is traced anew for each call be compiled only once.

#ifndef CORE_BATCHING_GRAPH_CACHE_H_
#define CORE_BATCHING_GRAPH_CACHE_H_

#include "core/graph/graph.h"

namespace tfn {

// An equal graph that was passed lately, with all that has been compiled for
// it; or else `graph`. One with host code or large constants is not kept.
GraphPtr ReuseGraph(GraphPtr graph);

}  // namespace tfn

#endif  // CORE_BATCHING_GRAPH_CACHE_H_
