#include "backends/vulkan/runtime/adapter.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <string_view>

#include "backends/vulkan/runtime/instance.h"
#include "core/plugin/sdk.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

constexpr uint32_t kMostDevices = 256;
constexpr int kFewestBindings = 16;
constexpr uint32_t kMostBindings = 1024;
constexpr uint32_t kMostParameters = 64;

struct Kind {
  VkPhysicalDeviceType type;
  const char* name;
};

// The best first.
constexpr Kind kKinds[] = {
    {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, "discrete GPU"},
    {VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, "integrated GPU"},
    {VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, "virtual GPU"},
    {VK_PHYSICAL_DEVICE_TYPE_OTHER, "other device"},
    {VK_PHYSICAL_DEVICE_TYPE_CPU, "software"}};

const Kind* KindOf(const Adapter& adapter) {
  // What is not known counts as the last.
  return std::ranges::find(std::begin(kKinds), std::end(kKinds) - 1,
                           adapter.properties.deviceType, &Kind::type);
}

int64_t MemoryLimit() {
  const std::string text = Setting("TRACEFN_VULKAN_MEMORY_MB");
  if (text.empty()) return INT64_MAX;
  uint32_t megabytes = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, megabytes).ptr != end ||
      megabytes == 0) {
    throw sdk::Error(
        TFN_INVALID_ARGUMENT,
        "TRACEFN_VULKAN_MEMORY_MB must be a positive whole number, "
        "not \"" +
            text + "\"");
  }
  return int64_t{megabytes} << 20;
}

void ReadMemory(const Instance& vk, Adapter& adapter) {
  VkPhysicalDeviceMemoryProperties memory;
  vk.GetPhysicalDeviceMemoryProperties(adapter.handle, &memory);
  constexpr VkMemoryPropertyFlags kUnified =
      VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT |
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
      VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  for (const VkMemoryType& type :
       std::span(memory.memoryTypes, memory.memoryTypeCount)) {
    adapter.unified |= (type.propertyFlags & kUnified) == kUnified;
  }
  const bool discrete =
      adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  adapter.unified &= !IsSwitchedOn("TRACEFN_VULKAN_STAGING") && !discrete;
  // An integrated GPU's own heap may be tiny, and the host's is as good for it.
  for (const VkMemoryHeap& heap :
       std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if (discrete && (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0)
      continue;
    adapter.memory_bytes =
        std::max(adapter.memory_bytes, static_cast<int64_t>(heap.size));
  }
  adapter.memory_bytes = std::min(adapter.memory_bytes, MemoryLimit());
}

// A family without graphics does not queue behind the display.
bool ChooseQueue(const Instance& vk, Adapter& adapter) {
  uint32_t count = 0;
  vk.GetPhysicalDeviceQueueFamilyProperties(adapter.handle, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vk.GetPhysicalDeviceQueueFamilyProperties(adapter.handle, &count,
                                            families.data());
  bool found = false;
  for (uint32_t i = 0; i < count; ++i) {
    const VkQueueFlags flags = families[i].queueFlags;
    if ((flags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
    found = true;
    adapter.queue_family = i;
    adapter.timestamp_bits = families[i].timestampValidBits;
    if ((flags & VK_QUEUE_GRAPHICS_BIT) == 0) break;
  }
  return found;
}

bool HasExtension(const Instance& vk, const Adapter& adapter,
                  std::string_view name) {
  uint32_t count = 0;
  vk.EnumerateDeviceExtensionProperties(adapter.handle, nullptr, &count,
                                        nullptr);
  std::vector<VkExtensionProperties> extensions(count);
  vk.EnumerateDeviceExtensionProperties(adapter.handle, nullptr, &count,
                                        extensions.data());
  return std::ranges::any_of(
      extensions, [&](const auto& each) { return each.extensionName == name; });
}

// Gives what the device lacks, or null.
const char* Examine(const Instance& vk, Adapter& adapter) {
  if (adapter.properties.apiVersion < VK_API_VERSION_1_2) return "Vulkan 1.2";
  VkPhysicalDeviceVulkan12Properties p12 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  // Some devices allow a buffer less than they allow its memory.
  VkPhysicalDeviceMaintenance4Properties buffers = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES, nullptr,
      INT64_MAX};
  if (HasExtension(vk, adapter, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) {
    p12.pNext = &buffers;
  }
  VkPhysicalDeviceVulkan11Properties p11 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &p12};
  VkPhysicalDeviceProperties2 p10 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &p11};
  VkPhysicalDevicePCIBusInfoPropertiesEXT bus = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT, &p11};
  if (HasExtension(vk, adapter, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME))
    p10.pNext = &bus;
  vk.GetPhysicalDeviceProperties2(adapter.handle, &p10);
  if (p10.pNext == &bus) {
    for (uint32_t part :
         {bus.pciDomain, bus.pciBus, bus.pciDevice, bus.pciFunction}) {
      adapter.bus_address += std::to_string(part) + ":";
    }
  }
  if (std::ranges::count(p11.deviceUUID, 0) < VK_UUID_SIZE)
    adapter.uuid.assign(std::begin(p11.deviceUUID), std::end(p11.deviceUUID));
  VkPhysicalDeviceVulkan12Features f12 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features f11 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &f12};
  VkPhysicalDeviceFeatures2 f10 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                   &f11};
  vk.GetPhysicalDeviceFeatures2(adapter.handle, &f10);
  const VkPhysicalDeviceLimits& limits = p10.properties.limits;

  adapter.description = std::string(adapter.properties.deviceName) + ", " +
                        KindOf(adapter)->name + ", Vulkan driver " +
                        p12.driverName + " " + p12.driverInfo;
  adapter.rebinds = f12.descriptorBindingStorageBufferUpdateAfterBind != 0;
  adapter.allocation_bytes = static_cast<int64_t>(std::min<uint64_t>(
      {p11.maxMemoryAllocationSize, buffers.maxBufferSize, INT64_MAX}));
  ReadMemory(vk, adapter);

  Capabilities& can = adapter.capabilities;
  can.int64 = f10.features.shaderInt64 != 0;
  can.storage8 = f12.storageBuffer8BitAccess != 0;
  can.storage16 = f11.storageBuffer16BitAccess != 0;
  can.float32_modes = {p12.shaderSignedZeroInfNanPreserveFloat32 != 0,
                       p12.shaderDenormPreserveFloat32 != 0,
                       p12.shaderRoundingModeRTEFloat32 != 0};
  can.float64_modes = {p12.shaderSignedZeroInfNanPreserveFloat64 != 0,
                       p12.shaderDenormPreserveFloat64 != 0,
                       p12.shaderRoundingModeRTEFloat64 != 0};
  can.float64 = f10.features.shaderFloat64 != 0 && can.int64 &&
                can.float64_modes.special_values;
  // Where the widths cannot differ in a mode, both must have it.
  const auto agree = [&](VkShaderFloatControlsIndependence independence,
                         bool FloatModes::* mode) {
    if (can.float64 &&
        independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE) {
      can.float32_modes.*mode = can.float64_modes.*mode &=
          can.float32_modes.*mode;
    }
  };
  agree(p12.denormBehaviorIndependence, &FloatModes::subnormals);
  agree(p12.roundingModeIndependence, &FloatModes::round_to_even);
  can.buffer_bytes = std::min<int64_t>(limits.maxStorageBufferRange,
                                       adapter.allocation_bytes) /
                     16 * 16;
  can.shared_bytes = limits.maxComputeSharedMemorySize;
  can.bindings = static_cast<int>(
      adapter.rebinds
          ? std::min({p12.maxPerStageDescriptorUpdateAfterBindStorageBuffers,
                      p12.maxDescriptorSetUpdateAfterBindStorageBuffers,
                      p12.maxPerStageUpdateAfterBindResources, kMostBindings})
          : std::min({limits.maxPerStageDescriptorStorageBuffers,
                      limits.maxDescriptorSetStorageBuffers,
                      limits.maxPerStageResources, kMostBindings}));
  can.parameters = static_cast<int>(
      std::min(limits.maxPushConstantsSize / 4, kMostParameters));
  can.software = p12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE ||
                 adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;

  if (!ChooseQueue(vk, adapter)) return "a compute queue";
  if (f12.timelineSemaphore == 0) return "timeline semaphores";
  if (!can.float32_modes.special_values) {
    return "a promise to keep NaN, infinities and signed zeros";
  }
  if (std::min(limits.maxComputeWorkGroupInvocations,
               limits.maxComputeWorkGroupSize[0]) < kGroupSize) {
    return "workgroups of 256 threads";
  }
  return can.bindings < kFewestBindings ? "16 buffers for a shader" : nullptr;
}

// Some drivers give equal cards one UUID, so the bus has the last word.
bool IsSameHardware(const Adapter& a, const Adapter& b) {
  if (!a.bus_address.empty() && !b.bus_address.empty())
    return a.bus_address == b.bus_address;
  return !a.uuid.empty() && a.uuid == b.uuid;
}

}  // namespace

std::vector<Adapter> FindAdapters() {
  const bool allows_software = IsSwitchedOn("TRACEFN_VULKAN_SOFTWARE");
  const Instance& vk = Instance::Get();
  uint32_t count = kMostDevices;
  std::vector<VkPhysicalDevice> handles(count);
  if (vk.EnumeratePhysicalDevices(vk.handle(), &count, handles.data()) < 0) {
    count = 0;
  }
  std::vector<Adapter> adapters;
  std::string unfit;
  for (VkPhysicalDevice handle : std::span(handles).first(count)) {
    Adapter adapter = {handle};
    vk.GetPhysicalDeviceProperties(handle, &adapter.properties);
    if (const char* const lack = Examine(vk, adapter)) {
      unfit += std::string(" ") + adapter.properties.deviceName + " lacks " +
               lack + ".";
    } else if (adapter.capabilities.software && !allows_software) {
      unfit += std::string(" ") + adapter.properties.deviceName +
               " is a software driver, which is far slower than /CPU:0; "
               "TRACEFN_VULKAN_SOFTWARE=1 offers it as a GPU.";
    } else if (std::ranges::none_of(adapters, [&](const Adapter& earlier) {
                 return IsSameHardware(earlier, adapter);
               })) {
      adapters.push_back(adapter);
    }
  }
  if (adapters.empty()) {
    throw sdk::Error(TFN_UNAVAILABLE,
                     "Vulkan has no device that tracefn can use." + unfit +
                         " Install or update your GPU's Vulkan driver.");
  }
  std::ranges::stable_sort(adapters, {}, KindOf);
  return adapters;
}

}  // namespace tfn::vulkan
