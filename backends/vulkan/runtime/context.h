// An open VkDevice with its functions.

#ifndef BACKENDS_VULKAN_RUNTIME_CONTEXT_H_
#define BACKENDS_VULKAN_RUNTIME_CONTEXT_H_

#include <vulkan/vulkan_core.h>

#include <atomic>
#include <memory>
#include <type_traits>

#include "backends/vulkan/runtime/adapter.h"
#include "backends/vulkan/runtime/counters.h"
#include "backends/vulkan/runtime/instance.h"

namespace tfn::vulkan {

// clang-format off
#define TFN_DEVICE_FUNCTIONS(X) \
  X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(BeginCommandBuffer) \
  X(CmdBindDescriptorSets) X(CmdBindPipeline) X(CmdCopyBuffer) X(CmdDispatch) \
  X(CmdDispatchBase) X(CmdFillBuffer) X(CmdPipelineBarrier) X(CmdPushConstants) \
  X(CmdResetQueryPool) X(CmdUpdateBuffer) X(CmdWriteTimestamp) \
  X(CreateCommandPool) X(CreateComputePipelines) X(CreateDescriptorPool) \
  X(CreateDescriptorSetLayout) X(CreatePipelineCache) X(CreatePipelineLayout) \
  X(CreateQueryPool) X(CreateSemaphore) X(CreateShaderModule) \
  X(DestroyCommandPool) X(DestroyDescriptorPool) X(DestroyDescriptorSetLayout) \
  X(DestroyDevice) X(DestroyPipeline) X(DestroyPipelineCache) \
  X(DestroyPipelineLayout) X(DestroyQueryPool) X(DestroySemaphore) \
  X(DestroyShaderModule) X(EndCommandBuffer) X(FreeCommandBuffers) \
  X(GetDeviceQueue) X(GetPipelineCacheData) X(GetQueryPoolResults) \
  X(GetSemaphoreCounterValue) X(QueueSubmit) X(UpdateDescriptorSets) \
  X(WaitSemaphores)
// clang-format on

template <typename Handle>
struct Destroyer {
  using Function = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

  void operator()(Handle handle) const;

  VkDevice device = VK_NULL_HANDLE;
  Function destroy = nullptr;
};

// Owns an object of a device.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle>>;

// A driver's threads and files do not survive a fork, so once a device is open,
// a child must not call it at all, even to free something.
bool IsForkedChild();
void CheckNotForked();

template <typename Handle>
void Destroyer<Handle>::operator()(Handle handle) const {
  if (!IsForkedChild()) destroy(device, handle, nullptr);
}

class Context {
 public:
  Context(const Adapter& adapter, Counters& counters);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { DestroyDevice(device_, nullptr); }

  const Adapter& adapter() const { return adapter_; }
  Counters& counters() const { return counters_; }
  VkDevice device() const { return device_; }

  // Throws unless it is a success. `what` follows "cannot".
  void Check(VkResult result, const char* what) const;
  // The same for a call without which queued work is gone, and with it the
  // contents of memory. After one such failure, the device stays lost.
  void CheckOrLose(VkResult result, const char* what) const;
  // Throws if the device is lost, or the validation layer has complained.
  void CheckUsable() const;

  template <typename Info, typename Handle>
  Owned<Handle> Make(VkResult (*create)(VkDevice, const Info*,
                                        const VkAllocationCallbacks*, Handle*),
                     typename Destroyer<Handle>::Function destroy,
                     const std::type_identity_t<Info>& info,
                     const char* what) const {
    Handle handle = VK_NULL_HANDLE;
    Check(create(device_, &info, nullptr, &handle), what);
    return {handle, {device_, destroy}};
  }

  TFN_DEVICE_FUNCTIONS(TFN_DECLARE_FUNCTION)

 private:
  const Adapter& adapter_;
  Counters& counters_;
  VkDevice device_ = VK_NULL_HANDLE;
  mutable std::atomic<VkResult> loss_ = VK_SUCCESS;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_RUNTIME_CONTEXT_H_
