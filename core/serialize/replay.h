// Builds a graph from a file by tracing its nodes. A loaded function is thus
// like any other: its shapes are inferred, and what its loops leave unchanged
// is captured.

#ifndef CORE_SERIALIZE_REPLAY_H_
#define CORE_SERIALIZE_REPLAY_H_

#include "absl/status/statusor.h"
#include "core/serialize/library.h"
#include "core/serialize/plan.h"
#include "core/trace/value.h"

namespace tfn {

// Adds the steps of a plan that `library` has admitted to the current trace,
// and returns its results.
absl::StatusOr<Values> Replay(const Plan& plan, ValueSpan arguments,
                              const Library& library,
                              const LoadOptions& options);

}  // namespace tfn

#endif  // CORE_SERIALIZE_REPLAY_H_
