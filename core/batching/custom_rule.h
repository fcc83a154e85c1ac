// What a graph keeps of a custom gradient. Batching rewrites it, and autodiff
// runs it.

#ifndef CORE_BATCHING_CUSTOM_RULE_H_
#define CORE_BATCHING_CUSTOM_RULE_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/trace/value.h"

namespace tfn {

// The gradient of an IdentityN whose inputs are some results, the targets that
// their gradient goes to, and other values that the rule reads.
struct CustomRule {
  size_t results = 0;
  size_t targets = 0;
  // Takes a gradient for each result, and then the values that it reads. Gives
  // a gradient for each target that `gives` marks.
  GraphPtr graph;
  std::vector<bool> gives;
  // For a rule with no graph: one of eager code, or one that always fails.
  // Gives a gradient or null for each target.
  std::function<absl::StatusOr<Values>(ValueSpan gradients)> call;
};

}  // namespace tfn

#endif  // CORE_BATCHING_CUSTOM_RULE_H_
