#include "backends/vulkan/runtime/transfers.h"

#include <algorithm>
#include <cstring>

namespace tfn::vulkan {
namespace {

// Up to this size, an upload travels inside the command buffer.
constexpr int64_t kInlineBytes = 1024;

}  // namespace

void Transfers::Enqueue(Location from, Location to, int64_t bytes) {
  const VkBufferCopy region = {static_cast<VkDeviceSize>(from.offset),
                               static_cast<VkDeviceSize>(to.offset),
                               static_cast<VkDeviceSize>(bytes)};
  const Ticket ticket = queue_.RunOnce([&](VkCommandBuffer commands) {
    vk_.CmdCopyBuffer(commands, from.buffer->handle, to.buffer->handle, 1,
                      &region);
  });
  from.buffer->UseUntil(ticket);
  to.buffer->UseUntil(ticket);
}

Buffer& Transfers::Staging(Memory::Lease& lease, Usage usage) {
  if (lease == nullptr) lease = memory_.Take(kStageBytes, usage);
  return *lease;
}

void Transfers::Upload(const void* from, Location to, int64_t bytes) {
  if (bytes == 0) return;
  Buffer& target = *to.buffer;
  Counters& counters = vk_.counters();
  counters.bytes_uploaded += bytes;
  target.known_bytes = to.offset == 0 ? std::min<int64_t>(bytes, 8) : 0;
  std::memcpy(&target.known, from, target.known_bytes);
  if (target.mapped != nullptr && queue_.IsDone(target.last_use)) {
    std::memcpy(target.mapped + to.offset, from, bytes);
    return;
  }
  counters.bytes_staged += bytes;
  Stage(from, to, bytes);
}

void Transfers::WriteWords(const void* from, Location to, int64_t bytes) {
  to.buffer->UseUntil(queue_.RunOnce([&](VkCommandBuffer commands) {
    vk_.CmdUpdateBuffer(commands, to.buffer->handle, to.offset, bytes, from);
  }));
}

void Transfers::Stage(const void* from, Location to, int64_t bytes) {
  if (bytes == 0) return;
  if (bytes <= kInlineBytes && (bytes | to.offset) % 4 == 0) {
    return WriteWords(from, to, bytes);
  }
  const std::scoped_lock lock(upload_mutex_);
  for (Memory::Lease& part : ring_) Staging(part, Usage::kUpload);
  for (int64_t done = 0; done < bytes;) {
    if (filled_ == kStageBytes) {
      part_ = (part_ + 1) % ring_.size();
      if (!queue_.IsDone(ring_[part_]->last_use)) {
        queue_.Wait(ring_[part_]->last_use, vk_.counters().throttles);
      }
      filled_ = 0;
    }
    const int64_t count = std::min(bytes - done, kStageBytes - filled_);
    std::memcpy(ring_[part_]->mapped + filled_,
                static_cast<const std::byte*>(from) + done, count);
    Enqueue({ring_[part_].get(), filled_}, to + done, count);
    filled_ += CeilDiv(count, 256) * 256;
    done += count;
  }
}

void Transfers::Download(Location from, void* to, int64_t bytes) {
  if (bytes == 0) return;
  Counters& counters = vk_.counters();
  counters.bytes_downloaded += bytes;
  if (from.buffer->mapped != nullptr) {
    queue_.Wait(from.buffer->last_use, counters.waits);
    std::memcpy(to, from.buffer->mapped + from.offset, bytes);
    return;
  }
  counters.bytes_staged += bytes;
  const std::scoped_lock lock(download_mutex_);
  const auto stage_of = [&](int64_t done) -> Buffer& {
    return Staging(readback_[done / kStageBytes % 2], Usage::kReadback);
  };
  const auto request = [&](int64_t done) {
    if (done >= bytes) return;
    Enqueue(from + done, {&stage_of(done)},
            std::min(bytes - done, kStageBytes));
    queue_.Flush();
  };
  request(0);
  for (int64_t done = 0; done < bytes; done += kStageBytes) {
    request(done + kStageBytes);
    queue_.Wait(stage_of(done).last_use, counters.waits);
    std::memcpy(static_cast<std::byte*>(to) + done, stage_of(done).mapped,
                std::min(bytes - done, kStageBytes));
  }
}

void Transfers::Copy(Location from, Location to, int64_t bytes) {
  if (bytes == 0 || from == to) return;
  vk_.counters().bytes_copied += bytes;
  to.buffer->known_bytes = 0;
  Enqueue(from, to, bytes);
}

void Transfers::CopyAtRest(Location from, Location to, int64_t bytes) {
  Copy(from, to, bytes);
  if (bytes == 0 || from.offset != 0 || to.offset != 0) return;
  to.buffer->known = from.buffer->known;
  to.buffer->known_bytes = std::min(bytes, from.buffer->known_bytes);
}

// The device fills only whole words.
void Transfers::Clear(Location to, int64_t bytes) {
  constexpr uint32_t kZeros = 0;
  const int64_t head = std::min(-to.offset & 3, bytes);
  const int64_t middle = (bytes - head) / 4 * 4;
  if (bytes == 0) return;
  to.buffer->known_bytes = 0;
  Stage(&kZeros, to, head);
  Stage(&kZeros, to + (head + middle), bytes - head - middle);
  if (middle == 0) return;
  to.buffer->UseUntil(queue_.RunOnce([&](VkCommandBuffer commands) {
    vk_.CmdFillBuffer(commands, to.buffer->handle, to.offset + head, middle, 0);
  }));
}

}  // namespace tfn::vulkan
