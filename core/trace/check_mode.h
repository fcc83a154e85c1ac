// The check mode runs a call both eagerly and traced, and compares the two. It
// finds traces that have gone stale because state outside them has changed.

#ifndef CORE_TRACE_CHECK_MODE_H_
#define CORE_TRACE_CHECK_MODE_H_

#include <atomic>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/trace/concrete_function.h"

namespace tfn {

class Argument;

// The parts of a call that only its frontend can do.
struct CallToCheck {
  // Each runs the call and keeps its results.
  absl::FunctionRef<absl::Status()> run_eagerly;
  absl::FunctionRef<absl::Status()> run_traced;
  // Returns the first difference between those results, or "" if there is none.
  absl::FunctionRef<absl::StatusOr<std::string>()> compare_results;
  // What is known to have changed since the trace was made, or "".
  std::string_view changed_state = {};
};

struct CheckFailure {
  std::string message;
  absl::Status error;  // Set if just one of the two runs failed.
};

// Runs the call eagerly, undoes its writes to variables, and runs it traced
// with the same random numbers. Returns nullopt if the results and the
// variables agree, and the traced run's error if both runs fail. A run that is
// cancelled ends the check with that error.
absl::StatusOr<std::optional<CheckFailure>> CheckCall(
    const ConcreteFunction& trace, const CallToCheck& call);

// True while this thread is in a check's eager run. The functions that it calls
// must then run eagerly too.
bool IsInEagerRunOfCheck();

// Says where the tensors or lists called `name` first differ, or returns "".
// A float may differ by a small share of its size plus the root mean square of
// its tensor. All else must be equal.
absl::StatusOr<std::string> DescribeDifference(std::string_view name,
                                               const Tensor& eager,
                                               const Tensor& traced);
// Returns "NAME is EAGER eagerly but TRACED when traced".
std::string DescribeDifference(std::string_view name, std::string_view eager,
                               std::string_view traced);

namespace internal {
extern std::atomic<int> open_checks;  // On all threads.
void JournalVariables(absl::Span<const Argument> inputs);
}  // namespace internal

// Call this before running a graph on `inputs`, so that a check on this thread
// can undo and compare its writes.
inline void JournalVariables(absl::Span<const Argument> inputs) {
  if (internal::open_checks.load(std::memory_order_relaxed) != 0) [[unlikely]]
    internal::JournalVariables(inputs);
}

}  // namespace tfn

#endif  // CORE_TRACE_CHECK_MODE_H_
