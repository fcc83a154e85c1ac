// Branches, loops and host callbacks. Each runs at once outside a trace.

#ifndef CORE_TRACE_CONTROL_FLOW_H_
#define CORE_TRACE_CONTROL_FLOW_H_

#include <functional>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/trace/trace.h"
#include "core/trace/value.h"

namespace tfn {

using Branch = std::function<absl::StatusOr<Values>()>;
using LoopCondition = absl::FunctionRef<Value(ValueSpan state)>;
using LoopBody = absl::FunctionRef<absl::StatusOr<Values>(ValueSpan state)>;

// A condition has one element, of any plain dtype, and holds if that is not 0.
// Both branches must give the same number of values, of the same dtypes.
absl::StatusOr<Values> Cond(const Value& condition, const Branch& then_branch,
                            const Branch& else_branch);

// Runs the branch at an int32 `index`, or the last one if there is none there.
absl::StatusOr<Values> Case(const Value& index,
                            absl::Span<const Branch> branches);

// Where the body changes the shape of a piece of state, it is traced again with
// a shape that covers both. A shape in `invariants`, which is empty or has an
// entry for each piece, is taken as it is, and must hold.
absl::StatusOr<Values> While(
    LoopCondition condition, LoopBody body, ValueSpan initial,
    absl::Span<const std::optional<PartialShape>> invariants = {});

// For a frontend that must see what all parts gave before it settles on their
// outputs. It makes the traces, as children of the current one, and these end
// them. Branches have no arguments; a loop's two traces have one for each piece
// of state, whose spec covers both its initial and its next value.
absl::StatusOr<Values> EmitCond(const Value& condition, Trace& then_trace,
                                Values then_results, Trace& else_trace,
                                Values else_results);
absl::StatusOr<Values> EmitCase(const Value& index,
                                absl::Span<Trace* const> traces,
                                absl::Span<const Values> results);
absl::StatusOr<Values> EmitWhile(ValueSpan initial, Trace& condition_trace,
                                 const Value& condition, Trace& body_trace,
                                 Values next);

// Applies a graph to its arguments and captures.
absl::StatusOr<Values> CallClosure(const Closure& closure, ValueSpan arguments);

// Calls `function` on the values of `inputs` each time the graph runs, in
// program order with its other effects. Ops inside it run at once. If it is not
// `differentiable`, its inputs are on the host and gradients stop at it.
absl::StatusOr<Values> CallHost(HostFunctionPtr function, ValueSpan inputs,
                                bool differentiable = true);

// Whether a host function gave what it promised.
absl::Status CheckResults(const HostFunction& function,
                          absl::Span<const Tensor> results);

// A graph stops at a node that fails, and has no handlers. The rest of this
// file is for a frontend whose language has them.

// The first of the nodes from `begin` up to `end`, or of those in their graphs,
// that some data or some unknown size may make fail; or null.
const Node* FirstFailable(const Graph& graph, int32_t begin, int32_t end,
                          absl::FunctionRef<bool(const Node&)> is_exempt);

// The first node from `begin` on that writes a variable, prints or calls a host
// function, itself or in one of its graphs; or null.
const Node* FirstVisibleEffect(const Graph& graph, int32_t begin);

// Has `hook` called just before any trace gets such a node, so that checks that
// were put off can come first. Set it before any call is made.
void SetEffectHook(absl::Status (*hook)());
// Calls the hook, if a node of `op` with these attributes would be such a node.
absl::Status AnnounceEffect(const OpDef& op, NamedAttrs attrs);

}  // namespace tfn

#endif  // CORE_TRACE_CONTROL_FLOW_H_
