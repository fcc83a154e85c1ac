// Turns a program into a plan.

#ifndef BACKENDS_VULKAN_COMPILER_H_
#define BACKENDS_VULKAN_COMPILER_H_

#include <cstdint>
#include <span>

#include "backends/vulkan/plan.h"

namespace tfn::vulkan {

// Whether the tables of kernels and of element-wise code list the node.
bool HasKernel(const tracefn::sdk::Node& node);

// See tfn_plugin.compile for `sharing`.
Plan Compile(tracefn::sdk::Program program, std::span<int32_t> sharing,
             const Capabilities& capabilities, Pipelines& pipelines);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_COMPILER_H_
