// A place in a graph where segments start, with those compiled for it so far.

#ifndef CORE_RUNTIME_RUNNER_SITE_H_
#define CORE_RUNTIME_RUNNER_SITE_H_

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "core/compile/segment.h"
#include "core/runtime/runner/cache_budget.h"
#include "core/runtime/runner/compiled_segment.h"
#include "core/threads/mutex.h"

namespace tfn {

// Thread-safe.
class Site {
 public:
  using SegmentPtr = std::shared_ptr<const CompiledSegment>;

  Site(const Graph& graph, int32_t step);

  const Stretch& stretch() const { return stretch_; }

  // Runs the segment that fits the values in `slots`, which is compiled if
  // there is none, and returns the step after it. That is the site's own step
  // if it has to run on the host. Repeats the run after an interrupt that
  // passes.
  absl::StatusOr<int32_t> Run(Tensor* slots);

  // The segment that fits `slots`, or null after an error. It fits other values
  // of their types too, except for the stretch's inputs that are `pinned`.
  SegmentPtr FindForShortcut(const Tensor* slots, std::vector<bool>& pinned);

  // The segments that have been compiled, the last used first. If there is
  // none, one for the types in `slots`, or else in the graph, provided that
  // those alone decide its shapes.
  absl::StatusOr<std::vector<SegmentPtr>> Segments(Tensor* slots);

 private:
  using Key = absl::InlinedVector<int64_t, 512>;
  struct Entry {
    std::vector<int64_t> key;
    SegmentPtr segment;
    size_t bytes = 0;
    bool has_run = true;  // Since `bytes` was measured.
  };
  class VariableLocks;

  absl::StatusOr<int32_t> RunOnce(Tensor* slots, Interrupts::Watch& watch);
  absl::StatusOr<SegmentPtr> Find(const Tensor* slots,
                                  const VariableLocks& locks, bool may_pin);
  void Add(DimsView key, SegmentPtr segment);
  SegmentPtr DropOldest();
  void UpdateShare();
  absl::Status MakeKey(const Device& device, const Tensor* slots,
                       const VariableLocks& locks, Key& key) const;

  const Stretch stretch_;
  const Device* const device_;      // Null for the caller's.
  std::vector<int32_t> variables_;  // The input slots that hold handles.

  Mutex mutex_;
  std::vector<bool> pinned_;
  size_t capacity_;
  size_t bytes_ = 0;                     // Of the entries.
  absl::flat_hash_set<size_t> dropped_;  // The hashes of some earlier keys.
  std::list<Entry> entries_;             // The last used first.
  absl::flat_hash_map<DimsView, std::list<Entry>::iterator> index_;
  // From its second entry on. Last, as other threads evict through it.
  std::optional<CacheShare> share_;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_SITE_H_
