// Turns a program into a plan.

#ifndef BACKENDS_VULKAN_COMPILER_H_
#define BACKENDS_VULKAN_COMPILER_H_

#include <cstdint>
#include <span>

#include "backends/vulkan/plan.h"

namespace tfn::vulkan {

// See tfn_plugin.compile for `sharing`.
Plan Compile(tracefn::sdk::Program program, std::span<int32_t> sharing,
             const Capabilities& capabilities, Pipelines& pipelines);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_COMPILER_H_
