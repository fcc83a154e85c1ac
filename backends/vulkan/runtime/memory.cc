#include "backends/vulkan/runtime/memory.h"

#include <algorithm>
#include <bit>
#include <string>

#include "core/plugin/sdk.h"
#include "vma/vk_mem_alloc.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

constexpr int64_t kSmallestBuffer = 256;
// Spare buffers are kept up to this, or up to the peak of those in use.
constexpr int64_t kAlwaysSpare = 64 << 20;

// Eight sizes to each power of two.
int64_t SizeClass(int64_t bytes) {
  const auto step = std::max(
      kSmallestBuffer,
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes))) / 8);
  return std::max<int64_t>(CeilDiv(bytes, step), 1) * step;
}

VmaAllocationCreateInfo PlacementOf(Usage usage, const Adapter& adapter) {
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
      VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  if (usage == Usage::kTensor && !adapter.unified) {
    // A discrete GPU should run out of memory rather than compute over the bus.
    const bool discrete =
        adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    return {
        .usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE,
        .requiredFlags = discrete ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT : 0U};
  }
  const VmaAllocationCreateFlags access =
      usage == Usage::kUpload
          ? VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT
          : VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT;
  return {.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT | access,
          .usage = usage == Usage::kTensor ? VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE
                                           : VMA_MEMORY_USAGE_AUTO_PREFER_HOST,
          .requiredFlags = kMappable};
}

}  // namespace

void Buffer::UseUntil(Ticket ticket) {
  Ticket old = last_use.load();
  while (old < ticket && !last_use.compare_exchange_weak(old, ticket)) {
  }
}

void Memory::Closer::operator()(VmaAllocator allocator) const {
  vmaDestroyAllocator(allocator);
}

Memory::Memory(const Context& vk, Queue& queue) : vk_(vk), queue_(queue) {
  const Instance& instance = Instance::Get();
  const VmaVulkanFunctions functions = {instance.GetInstanceProcAddr,
                                        instance.GetDeviceProcAddr};
  const VmaAllocatorCreateInfo info = {.physicalDevice = vk.adapter().handle,
                                       .device = vk.device(),
                                       .pVulkanFunctions = &functions,
                                       .instance = instance.handle(),
                                       .vulkanApiVersion = VK_API_VERSION_1_2};
  VmaAllocator allocator = nullptr;
  vk.Check(vmaCreateAllocator(&info, &allocator), "make an allocator");
  allocator_.reset(allocator);
}

std::unique_ptr<Buffer> Memory::Create(int64_t bytes, Usage usage) {
  Counters& counters = vk_.counters();
  if (usage == Usage::kTensor &&
      counters.bytes_reserved + bytes > vk_.adapter().memory_bytes) {
    return nullptr;
  }
  const VkBufferCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = static_cast<VkDeviceSize>(bytes),
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
               VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  const VmaAllocationCreateInfo placement = PlacementOf(usage, vk_.adapter());
  auto buffer = std::make_unique<Buffer>();
  VmaAllocationInfo made;
  const VkResult result =
      vmaCreateBuffer(allocator_.get(), &info, &placement, &buffer->handle,
                      &buffer->allocation, &made);
  if (IsExhaustion(result)) return nullptr;
  vk_.Check(result, "allocate memory");
  buffer->id = next_id_++;
  buffer->usage = usage;
  buffer->bytes = bytes;
  if ((placement.flags & VMA_ALLOCATION_CREATE_MAPPED_BIT) != 0) {
    buffer->mapped = static_cast<std::byte*>(made.pMappedData);
  }
  ++counters.allocations;
  if (usage == Usage::kTensor) counters.bytes_reserved += bytes;
  return buffer;
}

void Memory::Trim() {
  for (auto& [kind, buffers] : spare_) {
    for (size_t i = buffers.size(); i-- > 0;) {
      const Buffer& buffer = *buffers[i];
      if (!queue_.IsDone(buffer.last_use)) continue;
      if (buffer.usage == Usage::kTensor) {
        vk_.counters().bytes_reserved -= buffer.bytes;
      }
      vmaDestroyBuffer(allocator_.get(), buffer.handle, buffer.allocation);
      std::swap(buffers[i], buffers.back());
      buffers.pop_back();
    }
  }
}

Memory::Lease Memory::Take(int64_t bytes, Usage usage) {
  const Adapter& adapter = vk_.adapter();
  Counters& counters = vk_.counters();
  const int64_t largest =
      adapter.allocation_bytes / kSmallestBuffer * kSmallestBuffer;
  if (bytes < 0 || bytes > largest) {
    throw sdk::Error(TFN_RESOURCE_EXHAUSTED,
                     "out of memory: cannot allocate " + std::to_string(bytes) +
                         " bytes, as the device's largest buffer has " +
                         std::to_string(largest));
  }
  const int64_t size = std::min(SizeClass(bytes), largest);

  const std::scoped_lock lock(mutex_);
  std::unique_ptr<Buffer> buffer;
  if (auto& spare = spare_[{usage, size}]; !spare.empty()) {
    buffer = std::move(spare.back());
    spare.pop_back();
  } else {
    if (counters.bytes_reserved - counters.bytes_in_use >
        std::max(kAlwaysSpare, counters.peak_bytes_in_use.load())) {
      Trim();
    }
    buffer = Create(size, usage);
  }
  if (buffer == nullptr) {
    queue_.Wait(queue_.Latest(), counters.throttles);
    Trim();
    buffer = Create(size, usage);
  }
  if (buffer == nullptr) {
    throw sdk::Error(TFN_RESOURCE_EXHAUSTED,
                     "out of memory: cannot allocate " + std::to_string(bytes) +
                         " bytes, with " +
                         std::to_string(counters.bytes_in_use) + " of " +
                         std::to_string(adapter.memory_bytes) +
                         " in use by this process. Free some tensors, or use a "
                         "smaller batch.");
  }
  if (usage == Usage::kTensor) {
    counters.peak_bytes_in_use = std::max(counters.peak_bytes_in_use.load(),
                                          counters.bytes_in_use += size);
  }
  buffer->known_bytes = 0;
  return {buffer.release(), {this}};
}

void Memory::Give(Buffer* buffer) noexcept {
  if (IsForkedChild()) return;
  const std::scoped_lock lock(mutex_);
  if (buffer->usage == Usage::kTensor) {
    vk_.counters().bytes_in_use -= buffer->bytes;
  }
  spare_[{buffer->usage, buffer->bytes}].emplace_back(buffer);
}

}  // namespace tfn::vulkan
