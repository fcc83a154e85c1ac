// Finds the host's buffers and a call's arguments.

#ifndef BACKENDS_VULKAN_ARGUMENTS_H_
#define BACKENDS_VULKAN_ARGUMENTS_H_

#include <cstddef>
#include <cstdint>

#include "backends/vulkan/plan.h"
#include "backends/vulkan/runtime/transfers.h"
#include "core/plugin/sdk.h"

namespace tfn::vulkan {

inline Location LocationOf(tfn_buffer buffer) {
  return {static_cast<Buffer*>(buffer.handle),
          static_cast<int64_t>(buffer.offset)};
}

// `index` counts the inputs and then the outputs.
inline const tfn_argument& ArgumentOf(const Plan& plan,
                                      const tracefn::sdk::Call& call,
                                      size_t index) {
  return index < plan.input_count ? call.input(index)
                                  : call.output(index - plan.input_count);
}

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_ARGUMENTS_H_
