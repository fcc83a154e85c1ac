// Runs graphs: as compiled segments, with host steps between them.

#ifndef CORE_RUNTIME_RUNNER_RUNNER_H_
#define CORE_RUNTIME_RUNNER_RUNNER_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/graph.h"
#include "core/runtime/executable.h"

namespace tfn {

// Runs a finished graph on the current device. The inputs fit its specs. An
// output may be an input, a constant or a variable's value. Thread-safe.
absl::Status RunGraph(const Graph& graph, absl::Span<const Argument> inputs,
                      absl::Span<Tensor> outputs);
// For inputs that may not fit. It calls `check` first, unless it knows them to
// have the types of an earlier call's.
absl::Status RunGraph(const Graph& graph, absl::Span<const Argument> inputs,
                      absl::Span<Tensor> outputs,
                      absl::FunctionRef<absl::Status()> check);

// See ConcreteFunction::Explain. `inputs` has a tensor for each input that is
// at hand, and null for the others.
absl::StatusOr<std::string> ExplainGraph(const Graph& graph,
                                         absl::Span<const Tensor> inputs);

// A graph of one node, for running an op at once. Those for the same op,
// attributes and dtypes are shared, and with them what they have compiled. It
// lives at least as long as `owner`, which is set only if need be.
absl::StatusOr<const Graph*> OneOpGraph(const OpDef& op,
                                        absl::Span<const Argument> inputs,
                                        NamedAttrs attrs, GraphPtr& owner);

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_RUNNER_H_
