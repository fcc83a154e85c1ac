#include "backends/vulkan/runtime/queue.h"

#include <utility>

namespace tfn::vulkan {
namespace {

constexpr int kMostOpenCommands = 1024;

Owned<VkSemaphore> MakeTimeline(const Context& vk) {
  const VkSemaphoreTypeCreateInfo type = {
      .sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  return vk.Make(vk.CreateSemaphore, vk.DestroySemaphore,
                 {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type},
                 "make a semaphore");
}

// Gives whether it rose.
bool Raise(std::atomic<Ticket>& mark, Ticket ticket) {
  Ticket old = mark.load();
  while (old < ticket && !mark.compare_exchange_weak(old, ticket)) {
  }
  return old < ticket;
}

}  // namespace

Queue::Queue(const Context& vk)
    : vk_(vk),
      timeline_(MakeTimeline(vk)),
      pool_(vk.Make(vk.CreateCommandPool, vk.DestroyCommandPool,
                    {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                     VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                     vk.adapter().queue_family},
                    "make a command pool")) {
  vk.GetDeviceQueue(vk.device(), vk.adapter().queue_family, 0, &queue_);
}

void Queue::Releaser::operator()(VkCommandBuffer buffer) const {
  if (IsForkedChild()) return;
  const std::scoped_lock lock(queue->mutex_);
  queue->vk_.FreeCommandBuffers(queue->vk_.device(), queue->pool_.get(), 1,
                                &buffer);
}

VkCommandBuffer Queue::NewBuffer() {
  const VkCommandBufferAllocateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool_.get(),
      .commandBufferCount = 1};
  VkCommandBuffer buffer = VK_NULL_HANDLE;
  vk_.Check(vk_.AllocateCommandBuffers(vk_.device(), &info, &buffer),
            "make a command buffer");
  return buffer;
}

void Queue::Begin(VkCommandBuffer buffer, VkCommandBufferUsageFlags flags) {
  const VkCommandBufferBeginInfo info = {
      VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr, flags};
  vk_.Check(vk_.BeginCommandBuffer(buffer, &info), "record commands");
}

void Queue::FullBarrier(VkCommandBuffer buffer) {
  constexpr VkPipelineStageFlags kStages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags kWrites =
      VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkMemoryBarrier barrier = {
      VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites,
      kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT |
          VK_ACCESS_HOST_READ_BIT};
  vk_.CmdPipelineBarrier(buffer, kStages, kStages | VK_PIPELINE_STAGE_HOST_BIT,
                         0, 1, &barrier, 0, nullptr, 0, nullptr);
}

Queue::Recording Queue::Record(bool repeats, const Commands& commands) {
  Recording recording(nullptr,
                      {this});  // It outlives the lock, which it takes.
  const std::scoped_lock lock(mutex_);
  recording.reset(NewBuffer());
  Begin(recording.get(),
        repeats ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT : 0);
  commands(recording.get());
  FullBarrier(recording.get());
  vk_.Check(vk_.EndCommandBuffer(recording.get()), "record commands");
  ++vk_.counters().recordings;
  return recording;
}

Ticket Queue::Replay(const Recording& recording) {
  const std::scoped_lock lock(mutex_);
  CloseOpenBuffer();
  gathered_.push_back(recording.get());
  return submitted_ + 1;
}

Ticket Queue::RunOnce(const Commands& commands) {
  const std::scoped_lock lock(mutex_);
  if (open_commands_ == kMostOpenCommands) FlushLocked();
  if (open_ == VK_NULL_HANDLE) {
    if (!spent_.empty() && IsDone(spent_.front().ticket)) {
      spent_.push_back({spent_.front().buffer, submitted_ + 1});
      spent_.pop_front();
    } else {
      spent_.push_back({NewBuffer(), submitted_ + 1});
    }
    Begin(spent_.back().buffer, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    open_ = gathered_.emplace_back(spent_.back().buffer);
  }
  commands(open_);
  FullBarrier(open_);
  ++open_commands_;
  return submitted_ + 1;
}

void Queue::CloseOpenBuffer() {
  if (open_ == VK_NULL_HANDLE) return;
  open_commands_ = 0;
  vk_.CheckOrLose(vk_.EndCommandBuffer(std::exchange(open_, VK_NULL_HANDLE)),
                  "record commands");
}

void Queue::FlushLocked() {
  if (gathered_.empty()) return;
  vk_.CheckUsable();
  CloseOpenBuffer();
  const Ticket ticket = submitted_ + 1;
  const VkTimelineSemaphoreSubmitInfo values = {
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &ticket};
  VkSemaphore timeline = timeline_.get();
  const VkSubmitInfo info = {
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
      .pNext = &values,
      .commandBufferCount = static_cast<uint32_t>(gathered_.size()),
      .pCommandBuffers = gathered_.data(),
      .signalSemaphoreCount = 1,
      .pSignalSemaphores = &timeline};
  vk_.CheckOrLose(vk_.QueueSubmit(queue_, 1, &info, VK_NULL_HANDLE),
                  "submit work");
  gathered_.clear();
  submitted_ = ticket;
  ++vk_.counters().submits;
}

Ticket Queue::Flush() {
  const std::scoped_lock lock(mutex_);
  FlushLocked();
  return submitted_;
}

Ticket Queue::Latest() {
  const std::scoped_lock lock(mutex_);
  return submitted_ + (gathered_.empty() ? 0 : 1);
}

bool Queue::IsDone(Ticket ticket) {
  if (ticket <= done_.load()) return true;
  Ticket reached = 0;
  vk_.CheckOrLose(
      vk_.GetSemaphoreCounterValue(vk_.device(), timeline_.get(), &reached),
      "ask how far it is");
  // A driver may release all waiters of a lost device in this way.
  if (reached == UINT64_MAX) {
    vk_.CheckOrLose(VK_ERROR_DEVICE_LOST, "finish its work");
  }
  Raise(done_, reached);
  return ticket <= reached;
}

VkResult Queue::Block(Ticket submitted) const {
  VkSemaphore timeline = timeline_.get();
  const VkSemaphoreWaitInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                    nullptr,
                                    0,
                                    1,
                                    &timeline,
                                    &submitted};
  return vk_.WaitSemaphores(vk_.device(), &info, UINT64_MAX);
}

void Queue::Wait(Ticket ticket, Counter& reason) {
  if (Raise(awaited_, ticket)) ++reason;
  if (ticket > done_.load()) {
    {
      const std::scoped_lock lock(mutex_);
      if (ticket > submitted_) FlushLocked();
    }
    do {
      vk_.CheckOrLose(Block(ticket), "finish its work");
    } while (!IsDone(ticket));
  }
  vk_.CheckUsable();
}

void Queue::WaitQuietly(Ticket ticket) noexcept {
  if (IsForkedChild()) return;
  try {
    if (!IsDone(ticket)) Wait(ticket, vk_.counters().throttles);
  } catch (...) {
    // The next use reports the failure. A submit that lacked memory leaves the
    // earlier ones running, and on a lost device this wait ends by itself.
    std::unique_lock lock(mutex_);
    ticket = std::min(ticket, submitted_);
    lock.unlock();
    Block(ticket);
  }
}

}  // namespace tfn::vulkan
