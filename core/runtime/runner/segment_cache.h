// The segments that start at one step of a graph: one for each kind of call.

#ifndef CORE_RUNTIME_RUNNER_SEGMENT_CACHE_H_
#define CORE_RUNTIME_RUNNER_SEGMENT_CACHE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/compile/segment.h"
#include "core/runtime/devices.h"
#include "core/runtime/runner/cache.h"
#include "core/runtime/runner/call_state.h"
#include "core/runtime/runner/compiled_segment.h"
#include "core/runtime/runner/device_scope.h"
#include "core/runtime/runner/runner.h"
#include "core/threads/cancel.h"

namespace tfn {

// A segment's key is its device, the types of its inputs, the values of those
// that are pinned (see Specialize), and which handles are of the same variable.
// Thread-safe.
class SegmentCache {
 public:
  using SegmentPtr = std::shared_ptr<const CompiledSegment>;

  SegmentCache(const Graph& graph, int32_t step);

  const StepRange& range() const { return range_; }

  // Locks the variables, finds or compiles the segment for the values in
  // `slots`, and runs it, again if an interrupt stopped it. Returns the step
  // after the segment, which is the range's first if that must run on the host.
  //
  // If there is a `check`, the values may be of any type. It is called first,
  // unless they have the key of a resident segment.
  absl::StatusOr<int32_t> Run(Slots& slots, const InputCheck* check = nullptr);

  // For explanations: the segment that was used last. If there is none, it
  // compiles one for the types in the expanded `slots`, or in the graph where a
  // slot is empty. Returns null if those do not decide all shapes.
  absl::StatusOr<SegmentPtr> LastUsed(Slots& slots);
  size_t size();

 private:
  struct Input {
    int32_t slot = 0;
    bool is_resource = false;
    std::atomic<bool> is_pinned = false;  // Set with the cache's mutex held.
  };

  // What a key is made from.
  struct Call {
    const Device* device;
    const Slots& slots;
    const VariableLocks& locks;
  };

  absl::StatusOr<const Device*> ChooseDevice() const {
    const Device* device = device_;
    if (device == nullptr) device = ScopedDevice();
    if (device == nullptr) device = known_default_device;
    return device != nullptr ? device : DefaultDevice();
  }
  absl::Status RunOnce(Slots& slots, const InputCheck* check,
                       Interrupts::Watch& watch, int32_t& end);
  template <typename Sink>
  bool Describe(const Call& call, Sink& sink) const;
  absl::Status MakeKey(const Call& call, CacheKey& key) const;
  absl::StatusOr<const CompiledSegment*> Find(const Call& call,
                                              const InputCheck* check,
                                              SegmentPtr& owner);
  absl::StatusOr<SegmentPtr> FindOrCompile(const Call& call, CacheKey& key,
                                           bool may_pin);

  const StepRange range_;
  const Device* const device_;    // Null for the caller's.
  std::vector<Input> inputs_;     // Those of the range.
  std::vector<int32_t> handles_;  // The slots of those that are resources.
  // The same, in the order in which the first call locked them, which saves
  // later ones a sort. It is set before the cache gets its first entry.
  std::vector<int32_t> lock_order_;
  // The entry that was used last, if it is resident. It is tried first.
  std::atomic<const Cache::Entry*> last_ = nullptr;
  Cache cache_;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_SEGMENT_CACHE_H_
