// Buffers, and the pool that makes a steady call allocate none.

#ifndef BACKENDS_VULKAN_RUNTIME_MEMORY_H_
#define BACKENDS_VULKAN_RUNTIME_MEMORY_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "backends/vulkan/runtime/context.h"
#include "backends/vulkan/runtime/queue.h"

struct VmaAllocator_T;   // NOLINT(readability-identifier-naming)
struct VmaAllocation_T;  // NOLINT(readability-identifier-naming)

namespace tfn::vulkan {

enum class Usage : uint8_t {
  kTensor,    // Mapped only if the device's memory is unified.
  kUpload,    // The host writes it, in order.
  kReadback,  // The host reads it.
};

struct Buffer {
  // Notes work that reads or writes it.
  void UseUntil(Ticket ticket);

  VkBuffer handle = VK_NULL_HANDLE;
  VmaAllocation_T* allocation = nullptr;
  uint64_t id = 0;  // Never reused, unlike the handle.
  Usage usage = Usage::kTensor;
  int64_t bytes = 0;  // At least 256, and a multiple of that.
  std::byte* mapped = nullptr;
  std::atomic<Ticket> last_use = 0;

  // Its first bytes, if the host has put them there and nothing has written
  // since. So a loop's limit or an index need not be read back.
  uint64_t known = 0;
  int64_t known_bytes = 0;
};

// Thread-safe. A buffer that is given back may be handed out at once, even if
// work on it is pending, since the queue orders the next user's work after
// that. Only the host must look at `last_use` before it touches the bytes.
class Memory {
 public:
  struct Releaser {
    void operator()(Buffer* buffer) const { memory->Give(buffer); }
    Memory* memory = nullptr;
  };
  using Lease = std::unique_ptr<Buffer, Releaser>;

  Memory(const Context& vk, Queue& queue);

  Lease Take(int64_t bytes, Usage usage = Usage::kTensor);
  void Give(Buffer* buffer) noexcept;

 private:
  struct Closer {
    void operator()(VmaAllocator_T* allocator) const;
  };

  // Null if there is no room.
  std::unique_ptr<Buffer> Create(int64_t bytes, Usage usage);
  // Destroys the spare buffers that no pending work uses.
  void Trim();

  const Context& vk_;
  Queue& queue_;
  std::unique_ptr<VmaAllocator_T, Closer> allocator_;
  std::mutex mutex_;
  uint64_t next_id_ = 1;
  // By usage and size, the last given back last.
  std::map<std::pair<Usage, int64_t>, std::vector<std::unique_ptr<Buffer>>>
      spare_;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_RUNTIME_MEMORY_H_
