// Gradients of ops that a trace already holds, though no tape has seen them.

#ifndef CORE_AUTODIFF_GRAPH_GRADIENTS_H_
#define CORE_AUTODIFF_GRAPH_GRADIENTS_H_

#include "absl/status/statusor.h"
#include "core/autodiff/tape.h"
#include "core/trace/value.h"

namespace tfn {

// Leaves a new `tape` as if it had watched `sources` and recorded the ops that
// lead from them to `targets`, in the current trace and those around it. No
// gradient goes on from one of `stops`. It is an error outside a trace.
absl::Status RecordFromGraph(GradientTape& tape, ValueSpan targets,
                             ValueSpan sources, ValueSpan stops = {});

// For each source, the second derivatives of the sum of `targets`, with the
// source's shape twice over. Likewise only in a trace.
absl::StatusOr<Values> Hessians(ValueSpan targets, ValueSpan sources);

}  // namespace tfn

#endif  // CORE_AUTODIFF_GRAPH_GRADIENTS_H_
