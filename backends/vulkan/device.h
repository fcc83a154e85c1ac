#ifndef BACKENDS_VULKAN_DEVICE_H_
#define BACKENDS_VULKAN_DEVICE_H_

#include "core/plugin/sdk.h"

namespace tfn::vulkan {

// The best first. None is opened until it is used.
tracefn::sdk::Devices MakeDevices();

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_DEVICE_H_
