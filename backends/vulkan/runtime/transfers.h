// Moves bytes to, from and within the device, in queue order.

#ifndef BACKENDS_VULKAN_RUNTIME_TRANSFERS_H_
#define BACKENDS_VULKAN_RUNTIME_TRANSFERS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "backends/vulkan/runtime/memory.h"
#include "backends/vulkan/runtime/queue.h"

namespace tfn::vulkan {

struct Location {
  Location operator+(int64_t bytes) const { return {buffer, offset + bytes}; }
  bool operator==(const Location&) const = default;

  Buffer* buffer = nullptr;
  int64_t offset = 0;
};

// Thread-safe. Only a download submits, so an upload goes with the work that
// needs it.
class Transfers {
 public:
  Transfers(const Context& vk, Queue& queue, Memory& memory)
      : vk_(vk), queue_(queue), memory_(memory) {}

  void Upload(const void* from, Location to, int64_t bytes);
  void Download(Location from, void* to, int64_t bytes);
  void Copy(Location from, Location to, int64_t bytes);
  // From a buffer that no run is writing, so what is known of it still holds.
  void CopyAtRest(Location from, Location to, int64_t bytes);
  // These two are always queued, so the buffer may be one that the run under
  // way is using, and has not yet marked. `WriteWords` is for a few whole
  // words.
  void Clear(Location to, int64_t bytes);
  void WriteWords(const void* from, Location to, int64_t bytes);

 private:
  static constexpr int64_t kStageBytes = 8 << 20;

  void Stage(const void* from, Location to, int64_t bytes);
  void Enqueue(Location from, Location to, int64_t bytes);
  Buffer& Staging(Memory::Lease& lease, Usage usage);

  const Context& vk_;
  Queue& queue_;
  Memory& memory_;

  // A ring, whose parts are filled in turn while the device drains the others.
  std::mutex upload_mutex_;
  std::array<Memory::Lease, 4> ring_;
  size_t part_ = 0;
  int64_t filled_ = 0;

  // The device fills one while the host empties the other.
  std::mutex download_mutex_;
  std::array<Memory::Lease, 2> readback_;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_RUNTIME_TRANSFERS_H_
