// Finds which outputs of a graph, or which state of a loop, depend on which
// inputs.

#ifndef CORE_AUTODIFF_DEPENDENCE_H_
#define CORE_AUTODIFF_DEPENDENCE_H_

#include <cstdint>

#include "core/autodiff/record.h"
#include "core/graph/graph.h"

namespace tfn {

enum class Path : uint8_t {
  kDifferentiable,  // Through ops that a gradient can pass, or from host code.
  kUnchanged,       // Through no op but a branch, loop or call.
};

// The outputs of `graph` that such a path may lead to from the marked inputs.
Mask Reached(const Graph& graph, const Mask& inputs, Path path);

// Adds the state that the marked state reaches in any number of iterations.
Mask ReachedInLoop(const Graph& body, Mask state, Path path);

}  // namespace tfn

#endif  // CORE_AUTODIFF_DEPENDENCE_H_
