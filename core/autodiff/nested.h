// The ops whose gradient needs more from the forward pass than their inputs and
// outputs: those that hold a graph, a host function or a rule of the user's.

#ifndef CORE_AUTODIFF_NESTED_H_
#define CORE_AUTODIFF_NESTED_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/autodiff/record.h"

namespace tfn {

// Whether the op runs graphs, or host code that has derivatives.
bool HoldsCode(const OpDef& op);
// Whether it calls host code, which may read any variable.
bool IsOpaque(const OpDef& op, NamedAttrs attrs);
// In the order in which the op declares them.
std::vector<GraphPtr> GraphsOf(const OpDef& op, NamedAttrs attrs);
const CustomRule* FindCustomRule(NamedAttrs attrs);  // Null if there is none.
// Takes a gradient for each result, and the values that the rule reads. Gives a
// gradient or null for each target.
absl::StatusOr<Values> RunCustomRule(const CustomRule& rule, Values gradients,
                                     ValueSpan read);

// Does what a call, a branch or a loop does, with `run` for each of its graphs.
absl::StatusOr<Values> Interpret(
    const OpDef& op, ValueSpan inputs, NamedAttrs attrs,
    absl::FunctionRef<absl::StatusOr<Values>(const GraphPtr&, ValueSpan)> run);

// Applies the entry's op, or one that also saves what its gradient reads, and
// fills in the entry's outputs and rule. Returns the op's own results.
absl::StatusOr<Values> ApplyForGradient(Entry& entry,
                                        const std::vector<bool>& tracked);

// What ApplyForGradient calls for each kind of op.
absl::StatusOr<Values> ApplyBranches(Entry& entry,
                                     const std::vector<bool>& tracked);
absl::StatusOr<Values> ApplyLoop(Entry& entry,
                                 const std::vector<bool>& tracked);
absl::StatusOr<Values> ApplyHostFunction(Entry& entry);
absl::StatusOr<Values> ApplyCustomRule(Entry& entry, const CustomRulePtr& rule);

// Gives `results`, and makes it an `error` to take their gradient with respect
// to anything that one of `inputs` depends on.
absl::StatusOr<Values> ForbidGradient(ValueSpan results, ValueSpan inputs,
                                      absl::Status error);

// An attribute that the entry was given.
const AttrValue& AttrOf(const Entry& entry, std::string_view name);

}  // namespace tfn

#endif  // CORE_AUTODIFF_NESTED_H_
