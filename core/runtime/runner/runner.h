// Runs graphs: as compiled segments, with host steps between them.

#ifndef CORE_RUNTIME_RUNNER_RUNNER_H_
#define CORE_RUNTIME_RUNNER_RUNNER_H_

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/graph.h"
#include "core/runtime/executable.h"

namespace tfn {

// Fails if a call's inputs do not fit the graph's specs. It may be called with
// variables locked.
using InputCheck = absl::FunctionRef<absl::Status()>;

// Runs a finished graph on the current device. An output may be an input, a
// constant or a variable's value. Thread-safe.
//
// Without a `check`, the inputs must fit the graph's specs. With one, it is
// called first, unless they are known to have the types of an earlier call's.
absl::Status RunGraph(const Graph& graph, absl::Span<const Argument> inputs,
                      absl::Span<Tensor> outputs,
                      std::optional<InputCheck> check = std::nullopt);

// See ConcreteFunction::Explain. `inputs` has a tensor for each input that is
// at hand, and null for the others.
absl::StatusOr<std::string> ExplainGraph(const Graph& graph,
                                         absl::Span<const Tensor> inputs);

// The graph of one node that runs an eager op. Calls with the same op,
// attributes and dtypes share one, and so the segments that it has compiled.
// Sets `owner` if the graph could otherwise be freed while it is in use.
absl::StatusOr<const Graph*> OneOpGraph(const OpDef& op,
                                        absl::Span<const Argument> inputs,
                                        NamedAttrs attrs, GraphPtr& owner);

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_RUNNER_H_
