#ifndef BACKENDS_VULKAN_EXECUTABLE_H_
#define BACKENDS_VULKAN_EXECUTABLE_H_

#include <memory>

#include "backends/vulkan/plan.h"
#include "backends/vulkan/runtime/gpu.h"
#include "core/plugin/sdk.h"

namespace tfn::vulkan {

// Uploads the plan's constants.
std::unique_ptr<tracefn::sdk::Executable> MakeExecutable(Gpu& gpu, Plan plan);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_EXECUTABLE_H_
