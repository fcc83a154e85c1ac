#include "backends/vulkan/frame.h"

#include <algorithm>

namespace tfn::vulkan {

Frame::Frame(Gpu& gpu, const Plan& plan)
    : gpu_(gpu),
      plan_(plan),
      sets_(plan.dispatches.size()),
      bound_(plan.buffers.size()) {
  if (!plan.failures.empty() || plan.most_read_back > 0) {
    status_ = gpu.memory.Take(
        kReadBackOffset + 8 * static_cast<int64_t>(plan.most_read_back),
        Usage::kReadback);
  }
  if (sets_.empty()) return;

  const Context& vk = gpu.vk;
  VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER};
  std::vector<VkDescriptorSetLayout> layouts;
  for (const Dispatch& dispatch : plan.dispatches) {
    size.descriptorCount += dispatch.launch.bindings.size();
    layouts.push_back(dispatch.pipeline->set_layout);
  }
  const auto count = static_cast<uint32_t>(sets_.size());
  const VkDescriptorPoolCreateFlags flags =
      vk.adapter().rebinds ? VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT
                           : 0;
  pool_ = vk.Make(vk.CreateDescriptorPool, vk.DestroyDescriptorPool,
                  {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr,
                   flags, count, 1, &size},
                  "make descriptors");
  const VkDescriptorSetAllocateInfo info = {
      VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool_.get(),
      count, layouts.data()};
  vk.Check(vk.AllocateDescriptorSets(vk.device(), &info, sets_.data()),
           "make descriptors");
}

Location Frame::Resolve(std::span<const Location> locations,
                        size_t buffer) const {
  return plan_.buffers[buffer].kind == BufferSpec::Kind::kStatus
             ? Location{status_.get()}
             : locations[buffer];
}

bool Frame::IsStale(std::span<const Location> locations, size_t buffer) const {
  if (!plan_.buffers[buffer].bound) return false;
  const Location location = Resolve(locations, buffer);
  return bound_[buffer] != Identity(location.buffer->id, location.offset);
}

bool Frame::IsBoundTo(std::span<const Location> locations) const {
  for (size_t buffer = 0; buffer < bound_.size(); ++buffer) {
    if (IsStale(locations, buffer)) return false;
  }
  return batches_.size() == plan_.batches.size();
}

void Frame::Bind(std::span<const Location> locations) {
  if (IsBoundTo(locations)) return;
  const Context& vk = gpu_.vk;
  std::vector<VkDescriptorBufferInfo> ranges(bound_.size());
  for (size_t buffer = 0; buffer < bound_.size(); ++buffer) {
    if (!IsStale(locations, buffer)) continue;
    const Location location = Resolve(locations, buffer);
    ranges[buffer] = {location.buffer->handle,
                      static_cast<VkDeviceSize>(location.offset),
                      static_cast<VkDeviceSize>(plan_.buffers[buffer].range())};
  }
  std::vector<VkWriteDescriptorSet> writes;
  for (size_t d = 0; d < sets_.size(); ++d) {
    const std::vector<Binding>& bindings = plan_.dispatches[d].launch.bindings;
    for (uint32_t b = 0; b < bindings.size(); ++b) {
      const VkDescriptorBufferInfo& range = ranges[bindings[b].buffer];
      if (range.buffer == VK_NULL_HANDLE) continue;
      writes.push_back({VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr,
                        sets_[d], b, 0, 1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                        nullptr, &range});
    }
  }
  if (!vk.adapter().rebinds) batches_.clear();
  vk.UpdateDescriptorSets(vk.device(), writes.size(), writes.data(), 0,
                          nullptr);
  vk.counters().descriptor_writes += std::ssize(writes);
  for (size_t buffer = 0; buffer < bound_.size(); ++buffer) {
    if (ranges[buffer].buffer == VK_NULL_HANDLE) continue;
    const Location location = Resolve(locations, buffer);
    bound_[buffer] = {location.buffer->id, location.offset};
  }
  Record();
}

void Frame::Record() {
  while (batches_.size() < plan_.batches.size()) {
    const Batch& batch = plan_.batches[batches_.size()];
    batches_.push_back(
        gpu_.queue.Record(batch.repeats, [&](VkCommandBuffer commands) {
          for (size_t d = batch.begin; d < batch.end; ++d) {
            if (plan_.dispatches[d].after_barrier) RecordBarrier(commands);
            RecordDispatch(commands, d);
          }
        }));
  }
}

void Frame::RecordBarrier(VkCommandBuffer commands) const {
  const VkMemoryBarrier barrier = {
      VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
      VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  gpu_.vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                             VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1,
                             &barrier, 0, nullptr, 0, nullptr);
}

void Frame::RecordBindings(VkCommandBuffer commands, size_t index) const {
  const Context& vk = gpu_.vk;
  const Launch& launch = plan_.dispatches[index].launch;
  const Pipeline& pipeline = *plan_.dispatches[index].pipeline;
  vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                     pipeline.handle.get());
  vk.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                           pipeline.layout, 0, 1, &sets_[index], 0, nullptr);
  vk.CmdPushConstants(commands, pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                      4 * launch.parameters.size(), launch.parameters.data());
}

void Frame::RecordDispatch(VkCommandBuffer commands, size_t index) const {
  RecordBindings(commands, index);
  const int64_t groups = plan_.dispatches[index].launch.groups;
  gpu_.vk.CmdDispatch(commands, std::min(groups, kGroupsInRow),
                      CeilDiv(groups, kGroupsInRow), 1);
}

void Frame::RecordSlice(VkCommandBuffer commands, size_t index, int64_t first,
                        int64_t count) const {
  RecordBindings(commands, index);
  gpu_.vk.CmdDispatchBase(commands, first % kGroupsInRow, first / kGroupsInRow,
                          0, count, 1, 1);
}

}  // namespace tfn::vulkan
