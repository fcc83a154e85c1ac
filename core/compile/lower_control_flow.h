// Lowers branches and loops to instructions with regions. Each fails where the
// node's values have no static shapes, which leaves the node to the host.

#ifndef CORE_COMPILE_LOWER_CONTROL_FLOW_H_
#define CORE_COMPILE_LOWER_CONTROL_FLOW_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/compile/lower_context.h"

namespace tfn {

// The graph takes the node's inputs from `first_argument` on.
absl::Status LowerInline(LowerContext& c, const Graph& graph,
                         int first_argument);

// An int32 scalar chooses the branch at that index, or else the last. A bool
// scalar chooses the first of two if it holds.
size_t ChosenBranch(const Tensor& index, size_t count);
// The branches take the node's inputs after the first.
absl::Status LowerBranches(LowerContext& c, Term index,
                           absl::Span<const GraphPtr> branches);

absl::Status LowerLoop(LowerContext& c, const Graph& condition,
                       const Graph& body);

// Lowers a burst: at most as many iterations of a loop as the node's first
// input says. Its first output is how many of them were not needed; the other
// inputs and outputs are the loop's. The node must be alone in its graph.
//
// A burst that fails changes nothing, and the host then finds the iteration at
// fault and runs it. So unlike any other loop in a program, it may write
// variables, and rest on assumptions.
absl::Status LowerBurst(LowerContext& c, const Graph& condition,
                        const Graph& body);

// Whether a value of one element is not zero, as a bool scalar.
absl::StatusOr<Term> TruthOf(Term value);
absl::StatusOr<bool> TruthOf(const Tensor& value);

// An unshaped list as a list of zeros with this element shape.
Term WithElementShape(Term list, DimsView shape);

}  // namespace tfn

#endif  // CORE_COMPILE_LOWER_CONTROL_FLOW_H_
