// Turns TensorFlow 1's Switch, Merge and loop frames into branches and loops.

#ifndef CORE_SERIALIZE_IMPORT_STRUCTURE_H_
#define CORE_SERIALIZE_IMPORT_STRUCTURE_H_

#include "absl/status/status.h"
#include "core/files/load_limits.h"
#include "core/serialize/import/plan.h"

namespace tfn {

// Sets the `block` and `depth` of a plan that has no cycle, and the `runs` of
// its steps. Where a predicate is a constant, the arm that it rules out does
// not run.
absl::Status Structure(Plan& plan, const LoadLimits& limits);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_STRUCTURE_H_
