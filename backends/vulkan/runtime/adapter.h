// What is known of a device before it is opened.

#ifndef BACKENDS_VULKAN_RUNTIME_ADAPTER_H_
#define BACKENDS_VULKAN_RUNTIME_ADAPTER_H_

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <string>
#include <vector>

#include "backends/vulkan/kernels/target.h"

namespace tfn::vulkan {

struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties{};
  std::string description;
  // Each tells the hardware apart, whichever driver shows it, unless it is
  // empty.
  std::string bus_address, uuid;
  Capabilities capabilities;
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  int64_t memory_bytes = 0;      // What tensors may take in all.
  int64_t allocation_bytes = 0;  // What one may take.
  // The host reads and writes the device's memory at full speed.
  bool unified = false;
  // A descriptor can change without its commands being recorded again.
  bool rebinds = false;
};

// One for each physical device: discrete GPUs first, and software last, if
// TRACEFN_VULKAN_SOFTWARE allows it. Throws if there is none to use.
std::vector<Adapter> FindAdapters();

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_RUNTIME_ADAPTER_H_
