// Runs a loop that no segment can hold, such as one that writes a variable, on
// the device all the same: many iterations at a time. See LowerBurst.
//
// Variables get their values after each burst, and a burst takes some
// milliseconds. That is all that a cancelled call takes back, and other threads
// can read and write the variables in between.

#ifndef CORE_RUNTIME_RUNNER_BURSTS_H_
#define CORE_RUNTIME_RUNNER_BURSTS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/graph.h"
#include "core/runtime/runner/segment_cache.h"

namespace tfn {

// Thread-safe.
class Bursts {
 public:
  Bursts(const Graph& outer, const Node& loop);

  // Advances the loop's inputs, and returns whether the loop has ended. If not,
  // the host must do the rest: a burst cannot hold the loop, or the next
  // iteration fails in one.
  absl::StatusOr<bool> Run(absl::Span<Tensor> state);

  // As SegmentCache::LastUsed. `known` has those of the loop's inputs that are
  // at hand, and null for the others.
  absl::StatusOr<SegmentCache::SegmentPtr> LastUsed(
      absl::Span<const Tensor> known);

 private:
  // Copies the state to the device once, and not in each burst.
  absl::Status Upload(absl::Span<Tensor> state) const;
  // Runs one burst. Returns how many of the iterations were not needed, or -1
  // if a burst cannot hold the loop.
  absl::StatusOr<int64_t> RunOne(int64_t iterations, absl::Span<Tensor> state);

  const std::unique_ptr<const Graph> graph_;
  SegmentCache cache_;
  // Where the last call had to hand over to the host, as the next may too.
  std::atomic<int64_t> last_failure_ = -1;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_BURSTS_H_
