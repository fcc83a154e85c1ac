// How tangents pass through one op.

#ifndef CORE_AUTODIFF_FORWARD_H_
#define CORE_AUTODIFF_FORWARD_H_

#include "absl/status/statusor.h"
#include "core/autodiff/tangents.h"

namespace tfn {

// For an op that holds no graph and no host code, and has been applied: a
// tangent or null for each output. It fails at once only if the user's eager
// gradient function does.
absl::StatusOr<Values> OutputTangents(const OpDef& op, NamedAttrs attrs,
                                      ValueSpan inputs, ValueSpan outputs,
                                      ValueSpan tangents);

// For an op that does hold those: applies in its place one that computes the
// tangents too. Host code may read the `hidden` values. Outside a trace, the op
// must be a call of a graph without host code.
absl::StatusOr<Duals> ApplyWithTangents(const OpDef& op, NamedAttrs attrs,
                                        const Duals& inputs,
                                        const Duals& hidden);

}  // namespace tfn

#endif  // CORE_AUTODIFF_FORWARD_H_
