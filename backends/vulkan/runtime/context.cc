#include "backends/vulkan/runtime/context.h"

#include <pthread.h>

#include <string>

#include "core/plugin/sdk.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

std::atomic<bool> forked = false;

}  // namespace

bool IsForkedChild() { return forked.load(std::memory_order_relaxed); }

void CheckNotForked() {
  if (!IsForkedChild()) return;
  throw sdk::Error(
      TFN_FAILED_PRECONDITION,
      "the GPU was in use when this process was forked, and a driver "
      "does not survive that. Start the process afresh, as "
      "multiprocessing's \"spawn\" does, or fork before the first use.");
}

Context::Context(const Adapter& adapter, Counters& counters)
    : adapter_(adapter), counters_(counters) {
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  const Capabilities& can = adapter.capabilities;
  VkPhysicalDeviceVulkan12Features f12 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .storageBuffer8BitAccess = can.storage8,
      .descriptorBindingStorageBufferUpdateAfterBind = adapter.rebinds,
      .timelineSemaphore = VK_TRUE};
  const VkPhysicalDeviceVulkan11Features f11 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
      .pNext = &f12,
      .storageBuffer16BitAccess = can.storage16};
  const VkPhysicalDeviceFeatures f10 = {.shaderFloat64 = can.float64,
                                        .shaderInt64 = can.int64};
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = adapter.queue_family,
      .queueCount = 1,
      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &f11,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .pEnabledFeatures = &f10};
  const Instance& instance = Instance::Get();
  Check(instance.CreateDevice(adapter.handle, &info, nullptr, &device_),
        "open the device");
#define TFN_LOAD(name)                   \
  name = reinterpret_cast<PFN_vk##name>( \
      instance.GetDeviceProcAddr(device_, "vk" #name));
  TFN_DEVICE_FUNCTIONS(TFN_LOAD)
#undef TFN_LOAD
}

void Context::Check(VkResult result, const char* what) const {
  if (result >= VK_SUCCESS) return;
  if (result == VK_ERROR_DEVICE_LOST) CheckOrLose(result, what);
  const bool memory = IsExhaustion(result);
  throw sdk::Error(memory ? TFN_RESOURCE_EXHAUSTED : TFN_INTERNAL,
                   std::string(memory ? "out of memory: " : "") + "cannot " +
                       what + " (" + ResultName(result) + ")");
}

void Context::CheckOrLose(VkResult result, const char* what) const {
  if (result >= VK_SUCCESS) return;
  loss_ = result;
  throw sdk::Error(
      TFN_UNAVAILABLE,
      std::string("the device is lost: cannot ") + what + " (" +
          ResultName(result) +
          "). The tensors and variables on it are gone. A driver resets a GPU "
          "that faults or runs one kernel for too long. Restart the process, "
          "or go on with another device.");
}

void Context::CheckUsable() const {
  CheckNotForked();
  CheckOrLose(loss_.load(std::memory_order_relaxed), "use it any more");
  Instance::Get().ThrowComplaints();
}

}  // namespace tfn::vulkan
