// The device's one in-order queue. Work gathers until it is flushed, and each
// flush is one submit, named by a ticket that a timeline semaphore reaches when
// it is done.
//
// Every command buffer ends with a full barrier, so each sees all that those
// before it wrote, and so does the host once it has waited.

#ifndef BACKENDS_VULKAN_RUNTIME_QUEUE_H_
#define BACKENDS_VULKAN_RUNTIME_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/vulkan/runtime/context.h"

namespace tfn::vulkan {

using Ticket = uint64_t;
using Commands = std::function<void(VkCommandBuffer)>;

// Thread-safe.
class Queue {
 public:
  struct Releaser {
    void operator()(VkCommandBuffer buffer) const;
    Queue* queue = nullptr;
  };
  // It must not be pending when it is destroyed.
  using Recording = std::unique_ptr<VkCommandBuffer_T, Releaser>;

  explicit Queue(const Context& vk);

  // `repeats` lets it be queued again while it is pending.
  Recording Record(bool repeats, const Commands& commands);

  // These three give the ticket after which the work is done.
  Ticket Replay(const Recording& recording);
  Ticket RunOnce(const Commands& commands);
  Ticket Flush();

  // The ticket of all the work so far, flushed or not.
  Ticket Latest();
  bool IsDone(Ticket ticket);
  // Flushes if need be. It is counted in `reason` unless the ticket has been
  // waited for before, so that counts do not depend on the device's speed.
  void Wait(Ticket ticket, Counter& reason);
  // For destructors. It returns once no work up to the ticket can still run.
  void WaitQuietly(Ticket ticket) noexcept;

 private:
  struct Spent {
    VkCommandBuffer buffer;
    Ticket ticket;
  };

  VkCommandBuffer NewBuffer();
  void Begin(VkCommandBuffer buffer, VkCommandBufferUsageFlags flags);
  void FullBarrier(VkCommandBuffer buffer);
  void CloseOpenBuffer();
  void FlushLocked();
  VkResult Block(Ticket submitted) const;

  const Context& vk_;
  VkQueue queue_ = VK_NULL_HANDLE;
  const Owned<VkSemaphore> timeline_;
  std::atomic<Ticket> done_ = 0;
  std::atomic<Ticket> awaited_ = 0;

  std::mutex mutex_;
  const Owned<VkCommandPool> pool_;
  Ticket submitted_ = 0;
  std::vector<VkCommandBuffer> gathered_;
  VkCommandBuffer open_ = VK_NULL_HANDLE;  // For RunOnce; the last gathered.
  int open_commands_ = 0;
  std::deque<Spent> spent_;  // Of RunOnce, the oldest first.
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_RUNTIME_QUEUE_H_
