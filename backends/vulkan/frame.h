// A plan's commands, recorded for one run at a time.

#ifndef BACKENDS_VULKAN_FRAME_H_
#define BACKENDS_VULKAN_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "backends/vulkan/plan.h"
#include "backends/vulkan/runtime/gpu.h"

namespace tfn::vulkan {

// The commands name descriptors and not buffers, so they stay as they are when
// a run brings other buffers.
class Frame {
 public:
  Frame(Gpu& gpu, const Plan& plan);
  ~Frame() { gpu_.queue.WaitQuietly(last_use_); }

  Ticket last_use() const { return last_use_; }
  void UseUntil(Ticket ticket) { last_use_ = ticket; }
  // The status words, and from kReadBackOffset on, eight bytes for each scalar
  // that is read back. Null if the plan needs neither.
  Buffer* status() const { return status_.get(); }
  static constexpr int64_t kReadBackOffset = 256;

  // `locations` has one for each of the plan's buffers but the status.
  bool IsBoundTo(std::span<const Location> locations) const;
  // No run may be pending.
  void Bind(std::span<const Location> locations);

  const Queue::Recording& batch(size_t index) const { return batches_[index]; }
  void RecordDispatch(VkCommandBuffer commands, size_t index) const;
  // Only `count` of its workgroups, which lie in one row.
  void RecordSlice(VkCommandBuffer commands, size_t index, int64_t first,
                   int64_t count) const;
  void RecordBarrier(VkCommandBuffer commands) const;

 private:
  using Identity = std::pair<uint64_t, int64_t>;  // A buffer's id, an offset.

  Location Resolve(std::span<const Location> locations, size_t buffer) const;
  bool IsStale(std::span<const Location> locations, size_t buffer) const;
  void Record();
  void RecordBindings(VkCommandBuffer commands, size_t index) const;

  Gpu& gpu_;
  const Plan& plan_;
  Ticket last_use_ = 0;
  Memory::Lease status_;
  Owned<VkDescriptorPool> pool_;
  std::vector<VkDescriptorSet> sets_;  // For each dispatch.
  std::vector<Identity> bound_;        // For each of the plan's buffers.
  std::vector<Queue::Recording> batches_;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_FRAME_H_
