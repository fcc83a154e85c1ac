// Takes a plan's steps, once.

#ifndef BACKENDS_VULKAN_RUN_H_
#define BACKENDS_VULKAN_RUN_H_

#include <span>

#include "backends/vulkan/frame.h"

namespace tfn::vulkan {

// The frame is bound to `locations`. Gives the run's ticket, and waits for it
// only if a check on the device may have failed.
Ticket RunPlan(Gpu& gpu, const Plan& plan, const Frame& frame,
               std::span<const Location> locations,
               const tracefn::sdk::Call& call);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_RUN_H_
