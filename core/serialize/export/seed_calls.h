// Brings the writes to seeds up to the main graph, where freezing can tell
// whether any result depends on them.

#ifndef CORE_SERIALIZE_EXPORT_SEED_CALLS_H_
#define CORE_SERIALIZE_EXPORT_SEED_CALLS_H_

#include "absl/status/statusor.h"
#include "core/trace/concrete_function.h"

namespace tfn {

inline bool MayBeSeed(const TensorSpec& spec) {
  return spec.is_variable() && IsInteger(spec.inner);
}

// `function`, with its nodes in the place of each call that may write a seed.
// Null if it has no such call.
absl::StatusOr<ConcreteFunctionPtr> WithSeedCallsWrittenOut(
    const ConcreteFunction& function);

}  // namespace tfn

#endif  // CORE_SERIALIZE_EXPORT_SEED_CALLS_H_
