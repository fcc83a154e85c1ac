// The process's connection to the Vulkan loader, which is opened at run time so
// that nothing needs it until a GPU is asked for.

#ifndef BACKENDS_VULKAN_RUNTIME_INSTANCE_H_
#define BACKENDS_VULKAN_RUNTIME_INSTANCE_H_

#include <vulkan/vulkan_core.h>

#include <atomic>
#include <mutex>
#include <string>

namespace tfn::vulkan {

#define TFN_INSTANCE_FUNCTIONS(X)       \
  X(CreateDevice)                       \
  X(EnumerateDeviceExtensionProperties) \
  X(EnumeratePhysicalDevices)           \
  X(GetDeviceProcAddr)                  \
  X(GetPhysicalDeviceFeatures2)         \
  X(GetPhysicalDeviceMemoryProperties)  \
  X(GetPhysicalDeviceProperties)        \
  X(GetPhysicalDeviceProperties2)       \
  X(GetPhysicalDeviceQueueFamilyProperties)

#define TFN_DECLARE_FUNCTION(name) PFN_vk##name name = nullptr;

// The value of an environment variable, or "".
std::string Setting(const char* name);
// Whether it is "1". Throws unless it is that, "0" or empty.
bool IsSwitchedOn(const char* name);

// "VK_ERROR_DEVICE_LOST".
std::string ResultName(VkResult result);
// Whether it says that memory, or the room for some kind of object, ran out.
bool IsExhaustion(VkResult result);

class Instance {
 public:
  // Never destroyed. Throws, saying what is missing.
  static Instance& Get();

  VkInstance handle() const { return handle_; }

  // Under TRACEFN_VULKAN_VALIDATE, throws what the validation layer has said
  // since the last call.
  void ThrowComplaints();

  PFN_vkGetInstanceProcAddr GetInstanceProcAddr = nullptr;
  TFN_INSTANCE_FUNCTIONS(TFN_DECLARE_FUNCTION)

 private:
  Instance();

  template <typename Function>
  Function Find(const char* name) const {
    return reinterpret_cast<Function>(GetInstanceProcAddr(handle_, name));
  }
  void Create(bool validate);
  static VkBool32 Complain(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                           VkDebugUtilsMessageTypeFlagsEXT types,
                           const VkDebugUtilsMessengerCallbackDataEXT* data,
                           void* self);

  VkInstance handle_ = VK_NULL_HANDLE;
  std::atomic<bool> has_complaint_ = false;
  std::mutex mutex_;
  std::string complaint_;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_RUNTIME_INSTANCE_H_
