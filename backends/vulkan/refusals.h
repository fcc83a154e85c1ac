// What a device cannot run, and leaves to the host.

#ifndef BACKENDS_VULKAN_REFUSALS_H_
#define BACKENDS_VULKAN_REFUSALS_H_

#include "backends/vulkan/kernels/target.h"
#include "core/plugin/sdk_program.h"

namespace tfn::vulkan {

// Null if Compile can take the node, or else the reason.
const char* RefusalOf(const Capabilities& capabilities,
                      const tracefn::sdk::Program& program,
                      const tracefn::sdk::Node& node);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_REFUSALS_H_
