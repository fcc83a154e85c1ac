// Looks back at the ops that the current trace and those around it hold.

#ifndef CORE_AUTODIFF_TRACED_OPS_H_
#define CORE_AUTODIFF_TRACED_OPS_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/trace/trace.h"

namespace tfn {

// A node, in the values that tapes know: a captured input is the value from
// outside, and not its placeholder.
struct TracedOp {
  Trace* trace;
  const Node* node;
  Values inputs;
  Values outputs;
};

// The ops that `results` are computed from, in program order. The search goes
// behind only the values that `follows` accepts.
absl::StatusOr<std::vector<TracedOp>> OpsBehind(
    ValueSpan results, absl::FunctionRef<bool(const Value&)> follows);

// Whether a later node of its graph may write a variable.
bool IsBeforeWrite(const TracedOp& op);

}  // namespace tfn

#endif  // CORE_AUTODIFF_TRACED_OPS_H_
