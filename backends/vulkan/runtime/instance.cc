#include "backends/vulkan/runtime/instance.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "core/plugin/sdk.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

constexpr const char* kLayer = "VK_LAYER_KHRONOS_validation";

PFN_vkGetInstanceProcAddr OpenLoader() {
  std::string path = Setting("TRACEFN_VULKAN_LOADER");
  if (path.empty()) {
    path = "libvulkan.so.1";
  } else if (!path.starts_with('/')) {
    throw sdk::Error(
        TFN_INVALID_ARGUMENT,
        "TRACEFN_VULKAN_LOADER must be an absolute path, not \"" + path + "\"");
  }
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry =
      library != nullptr ? dlsym(library, "vkGetInstanceProcAddr") : nullptr;
  if (entry == nullptr) {
    throw sdk::Error(
        TFN_UNAVAILABLE,
        // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc's is for each thread.
        std::string("there is no Vulkan loader (") + dlerror() +
            "). Install it (libvulkan1 or vulkan-loader) and your GPU's Vulkan "
            "driver, or name it in TRACEFN_VULKAN_LOADER.");
  }
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
}

}  // namespace

std::string Setting(const char* name) {
  const char* const value = secure_getenv(name);
  return value != nullptr ? value : "";
}

bool IsSwitchedOn(const char* name) {
  const std::string value = Setting(name);
  if (value.empty() || value == "0" || value == "1") return value == "1";
  throw sdk::Error(
      TFN_INVALID_ARGUMENT,
      std::string(name) + " must be 0 or 1, not \"" + value + "\"");
}

std::string ResultName(VkResult result) {
#define TFN_NAME(result) \
  {                      \
    result, #result      \
  }
  constexpr std::pair<VkResult, const char*> kNames[] = {
      TFN_NAME(VK_ERROR_OUT_OF_HOST_MEMORY),
      TFN_NAME(VK_ERROR_OUT_OF_DEVICE_MEMORY),
      TFN_NAME(VK_ERROR_INITIALIZATION_FAILED),
      TFN_NAME(VK_ERROR_DEVICE_LOST),
      TFN_NAME(VK_ERROR_MEMORY_MAP_FAILED),
      TFN_NAME(VK_ERROR_LAYER_NOT_PRESENT),
      TFN_NAME(VK_ERROR_EXTENSION_NOT_PRESENT),
      TFN_NAME(VK_ERROR_FEATURE_NOT_PRESENT),
      TFN_NAME(VK_ERROR_INCOMPATIBLE_DRIVER),
      TFN_NAME(VK_ERROR_TOO_MANY_OBJECTS),
      TFN_NAME(VK_ERROR_OUT_OF_POOL_MEMORY),
      TFN_NAME(VK_ERROR_FRAGMENTED_POOL),
      TFN_NAME(VK_ERROR_FRAGMENTATION),
      TFN_NAME(VK_ERROR_UNKNOWN)};
#undef TFN_NAME
  for (const auto& [known, name] : kNames) {
    if (known == result) return name;
  }
  return "VkResult " + std::to_string(result);
}

bool IsExhaustion(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_MEMORY_MAP_FAILED:
    case VK_ERROR_TOO_MANY_OBJECTS:
    case VK_ERROR_OUT_OF_POOL_MEMORY:
    case VK_ERROR_FRAGMENTED_POOL:
    case VK_ERROR_FRAGMENTATION:
      return true;
    default:
      return false;
  }
}

Instance& Instance::Get() {
  static auto* const instance = new Instance;
  return *instance;
}

Instance::Instance() : GetInstanceProcAddr(OpenLoader()) {
  Create(IsSwitchedOn("TRACEFN_VULKAN_VALIDATE"));
#define TFN_LOAD(name) name = Find<PFN_vk##name>("vk" #name);
  TFN_INSTANCE_FUNCTIONS(TFN_LOAD)
#undef TFN_LOAD
}

void Instance::Create(bool validate) {
  const VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
      .pEngineName = "tracefn",
      .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};

  // Without the second setting, the layer sees no hazard between shaders.
  const VkBool32 on = VK_TRUE;
  const VkBool32 off = VK_FALSE;
  constexpr auto kBool = VK_LAYER_SETTING_TYPE_BOOL32_EXT;
  const VkLayerSettingEXT settings[] = {
      {kLayer, "validate_sync", kBool, 1, &on},
      {kLayer, "syncval_shader_accesses_heuristic", kBool, 1, &on},
      {kLayer, "check_shaders_caching", kBool, 1, &off},
      {kLayer, "enable_message_limit", kBool, 1, &off}};
  const VkLayerSettingsCreateInfoEXT layer = {
      .sType = VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT,
      .settingCount = std::size(settings),
      .pSettings = settings};
  const char* const extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                    VK_EXT_LAYER_SETTINGS_EXTENSION_NAME};
  if (validate) {
    info.pNext = &layer;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &kLayer;
    info.enabledExtensionCount = std::size(extensions);
    info.ppEnabledExtensionNames = extensions;
  }

  VkResult result =
      Find<PFN_vkCreateInstance>("vkCreateInstance")(&info, nullptr, &handle_);
  if (result == VK_SUCCESS && validate) {
    const VkDebugUtilsMessengerCreateInfoEXT listener = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                           VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        .pfnUserCallback = Complain,
        .pUserData = this};
    VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
    result = Find<PFN_vkCreateDebugUtilsMessengerEXT>(
        "vkCreateDebugUtilsMessengerEXT")(handle_, &listener, nullptr,
                                          &messenger);
  }
  if (result == VK_SUCCESS) return;
  const bool lacks_layer = result == VK_ERROR_LAYER_NOT_PRESENT && validate;
  throw sdk::Error(
      TFN_UNAVAILABLE,
      lacks_layer
          ? std::string("TRACEFN_VULKAN_VALIDATE needs the layer ") + kLayer +
                ". Install it, or name its folder in VK_LAYER_PATH."
          : "the Vulkan loader found no working driver (" + ResultName(result) +
                "). Install your GPU's Vulkan driver.");
}

VkBool32 Instance::Complain(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                            VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                            const VkDebugUtilsMessengerCallbackDataEXT* data,
                            void* self) {
  auto& instance = *static_cast<Instance*>(self);
  std::fprintf(stderr, "tracefn: Vulkan validation: %s\n", data->pMessage);
  const std::scoped_lock lock(instance.mutex_);
  if (!instance.has_complaint_.exchange(true)) {
    instance.complaint_ = data->pMessage;
  }
  return VK_FALSE;
}

void Instance::ThrowComplaints() {
  if (!has_complaint_.load(std::memory_order_relaxed)) return;
  const std::scoped_lock lock(mutex_);
  has_complaint_ = false;
  throw sdk::Error(TFN_INTERNAL, "Vulkan validation: " + complaint_);
}

}  // namespace tfn::vulkan
