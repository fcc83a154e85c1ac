// Applies a function to all rows of some tensors at once.

#ifndef CORE_BATCHING_VECTORIZED_MAP_H_
#define CORE_BATCHING_VECTORIZED_MAP_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/trace/value.h"

namespace tfn {

struct MapOptions {
  // If not, it is an error that anything must run for one row at a time.
  bool may_loop = true;
  // If set, gets a sentence for each part that does, with its place and why.
  std::vector<std::string>* loops = nullptr;
};

// Stacks what `body` gives for each row of the `elements`. One whose first size
// is 1 is broadcast. `body` is traced once, for one row, even outside a trace.
//
// Each row draws its own random numbers, and calls callbacks and prints once.
// What depends on no row is computed once.
absl::StatusOr<Values> VectorizedMap(
    absl::FunctionRef<absl::StatusOr<Values>(ValueSpan row)> body,
    ValueSpan elements, const MapOptions& options = {});

// The name for a read of a list that is sure to be in range. Only such a read
// is batched if the list's length differs by row, since none is checked then.
inline constexpr std::string_view kReadInRange = "read_in_range";

// Whether an op has a batching rule: its own, its class's, or the engine's.
bool HasBatchingRule(const OpDef& op);

}  // namespace tfn

#endif  // CORE_BATCHING_VECTORIZED_MAP_H_
