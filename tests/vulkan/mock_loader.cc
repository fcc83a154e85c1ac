// A Vulkan loader that passes calls on to the one in MOCK_VULKAN_LOADER, and
// makes lavapipe behave as other devices may. MOCK_VULKAN is read at each call,
// and holds any of the words that are tested for below.

#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "spirv/unified1/GLSL.std.450.h"
#include "spirv/unified1/spirv.hpp11"

// NOLINTBEGIN(concurrency-mt-unsafe): the tests set variables between calls.
namespace {

bool Has(const char* word) {
  const char* const words = std::getenv("MOCK_VULKAN");
  return words != nullptr && std::strstr(words, word) != nullptr;
}

template <auto kMock>
decltype(kMock) real = nullptr;

template <typename Struct>
Struct* FindIn(void* chain, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(chain);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Struct*>(link);
}

VkResult EnumeratePhysicalDevices(VkInstance instance, uint32_t* count,
                                  VkPhysicalDevice* devices) {
  const VkResult result =
      real<EnumeratePhysicalDevices>(instance, count, devices);
  if (Has("second") || Has("twice")) devices[(*count)++] = devices[0];
  return result;
}

void GetPhysicalDeviceProperties(VkPhysicalDevice device,
                                 VkPhysicalDeviceProperties* properties) {
  real<GetPhysicalDeviceProperties>(device, properties);
  static int calls = 0;
  if (Has("discrete") || (Has("second") && ++calls == 2)) {
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  }
  if (Has("ancient")) properties->apiVersion = VK_API_VERSION_1_1;
}

void GetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                  VkPhysicalDeviceProperties2* properties) {
  real<GetPhysicalDeviceProperties2>(device, properties);
  VkPhysicalDeviceLimits& limits = properties->properties.limits;
  if (Has("narrow")) limits.maxStorageBufferRange = 1 << 20;
  if (Has("minimal")) {
    limits.maxPushConstantsSize = 128;
    limits.maxComputeSharedMemorySize = 16384;
    limits.maxPerStageDescriptorStorageBuffers = 16;
  }
  auto* const p12 = FindIn<VkPhysicalDeviceVulkan12Properties>(
      properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);
  auto* const buffers = FindIn<VkPhysicalDeviceMaintenance4Properties>(
      properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES);
  static uint8_t calls = 0;
  if (auto* const p11 = FindIn<VkPhysicalDeviceVulkan11Properties>(
          properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
      p11 != nullptr && Has("second")) {
    p11->deviceUUID[0] = ++calls;
  }
  if (buffers != nullptr && Has("small_buffers"))
    buffers->maxBufferSize = 1 << 20;
  if (p12 != nullptr && Has("discrete")) p12->driverID = VK_DRIVER_ID_MESA_RADV;
}

void GetPhysicalDeviceFeatures2(VkPhysicalDevice device,
                                VkPhysicalDeviceFeatures2* features) {
  real<GetPhysicalDeviceFeatures2>(device, features);
  if (!Has("minimal")) return;
  features->features.shaderInt64 = features->features.shaderFloat64 = VK_FALSE;
  FindIn<VkPhysicalDeviceVulkan11Features>(
      features, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES)
      ->storageBuffer16BitAccess = VK_FALSE;
  auto* const f12 = FindIn<VkPhysicalDeviceVulkan12Features>(
      features, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
  f12->storageBuffer8BitAccess = VK_FALSE;
  f12->descriptorBindingStorageBufferUpdateAfterBind = VK_FALSE;
}

// Multiplies each quotient and inverse root by 1 + 2^-23. That puts a float32
// up to 2.5 ulp off, and leaves a float64 no better, which Vulkan allows.
std::vector<uint32_t> Loosened(std::span<const uint32_t> code) {
  const auto head = [](spv::Op op, uint32_t words) {
    return words << 16 | static_cast<uint32_t>(op);
  };
  std::vector<uint32_t> out(code.begin(), code.begin() + 5);
  uint32_t next_id = code[3];
  std::map<uint32_t, uint32_t> factors;  // By type.
  for (size_t at = 5; at < code.size(); at += code[at] >> 16) {
    const auto words = code.subspan(at, code[at] >> 16);
    const auto op = static_cast<spv::Op>(words[0] & 0xffff);
    out.insert(out.end(), words.begin(), words.end());
    if (op == spv::Op::OpTypeFloat) {
      const uint32_t id = factors[words[1]] = next_id++;
      if (words[2] == 32) {
        out.insert(out.end(),
                   {head(spv::Op::OpConstant, 4), words[1], id, 0x3f800001});
      } else {
        out.insert(out.end(), {head(spv::Op::OpConstant, 5), words[1], id,
                               0x20000000, 0x3ff00000});
      }
    } else if (op == spv::Op::OpFDiv || (op == spv::Op::OpExtInst &&
                                         words[4] == GLSLstd450InverseSqrt)) {
      const uint32_t exact = out[out.size() - words.size() + 2] = next_id++;
      out.insert(out.end(), {head(spv::Op::OpFMul, 5), words[1], words[2],
                             exact, factors[words[1]]});
    }
  }
  out[3] = next_id;
  return out;
}

// Adds wherever it should subtract floats.
std::vector<uint32_t> Confused(std::span<const uint32_t> code) {
  std::vector<uint32_t> out(code.begin(), code.end());
  for (size_t at = 5; at < out.size(); at += out[at] >> 16) {
    if (static_cast<spv::Op>(out[at] & 0xffff) != spv::Op::OpFSub) continue;
    out[at] = (out[at] & ~0xffff) | static_cast<uint32_t>(spv::Op::OpFAdd);
  }
  return out;
}

VkResult CreateShaderModule(VkDevice device,
                            const VkShaderModuleCreateInfo* info,
                            const VkAllocationCallbacks* callbacks,
                            VkShaderModule* module) {
  if (!Has("loose") && !Has("confused"))
    return real<CreateShaderModule>(device, info, callbacks, module);
  const std::vector<uint32_t> code =
      (Has("loose") ? Loosened : Confused)({info->pCode, info->codeSize / 4});
  const VkShaderModuleCreateInfo changed = {info->sType, nullptr, 0,
                                            4 * code.size(), code.data()};
  return real<CreateShaderModule>(device, &changed, callbacks, module);
}

void CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags from,
                        VkPipelineStageFlags to, VkDependencyFlags flags,
                        uint32_t count, const VkMemoryBarrier* barriers,
                        uint32_t buffer_count,
                        const VkBufferMemoryBarrier* buffers,
                        uint32_t image_count,
                        const VkImageMemoryBarrier* images) {
  if (Has("careless") && to == VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT) return;
  real<CmdPipelineBarrier>(commands, from, to, flags, count, barriers,
                           buffer_count, buffers, image_count, images);
}

VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                        const VkAllocationCallbacks* callbacks,
                        VkDeviceMemory* memory) {
  return Has("full") ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                     : real<AllocateMemory>(device, info, callbacks, memory);
}

VkResult CreateDescriptorPool(VkDevice device,
                              const VkDescriptorPoolCreateInfo* info,
                              const VkAllocationCallbacks* callbacks,
                              VkDescriptorPool* pool) {
  return Has("crowded")
             ? VK_ERROR_FRAGMENTATION
             : real<CreateDescriptorPool>(device, info, callbacks, pool);
}

VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* submits,
                     VkFence fence) {
  static int submits_seen = 0;
  if (Has("one_submit") && ++submits_seen > 1)
    return VK_ERROR_OUT_OF_HOST_MEMORY;
  return Has("lost_at_submit")
             ? VK_ERROR_DEVICE_LOST
             : real<QueueSubmit>(queue, count, submits, fence);
}

VkResult WaitSemaphores(VkDevice device, const VkSemaphoreWaitInfo* info,
                        uint64_t timeout) {
  const VkResult result = real<WaitSemaphores>(device, info, timeout);
  return Has("lost_at_wait") ? VK_ERROR_DEVICE_LOST : result;
}

template <auto kMock>
PFN_vkVoidFunction Interpose(PFN_vkVoidFunction function) {
  real<kMock> = reinterpret_cast<decltype(kMock)>(function);
  return reinterpret_cast<PFN_vkVoidFunction>(kMock);
}

PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char* name);

PFN_vkVoidFunction Mocked(std::string_view name, PFN_vkVoidFunction function) {
#define TFN_MOCK(mock)                           \
  if (name == "vk" #mock && function != nullptr) \
  return Interpose<mock>(function)
  TFN_MOCK(AllocateMemory);
  TFN_MOCK(CmdPipelineBarrier);
  TFN_MOCK(CreateDescriptorPool);
  TFN_MOCK(CreateShaderModule);
  TFN_MOCK(EnumeratePhysicalDevices);
  TFN_MOCK(GetDeviceProcAddr);
  TFN_MOCK(GetPhysicalDeviceFeatures2);
  TFN_MOCK(GetPhysicalDeviceProperties);
  TFN_MOCK(GetPhysicalDeviceProperties2);
  TFN_MOCK(QueueSubmit);
  TFN_MOCK(WaitSemaphores);
#undef TFN_MOCK
  return function;
}

PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char* name) {
  return Mocked(name, real<GetDeviceProcAddr>(device, name));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) PFN_vkVoidFunction
vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  static const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen(std::getenv("MOCK_VULKAN_LOADER"), RTLD_NOW),
            "vkGetInstanceProcAddr"));
  return Mocked(name, find(instance, name));
}
// NOLINTEND(concurrency-mt-unsafe)
