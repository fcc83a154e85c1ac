// Runs batches with a timestamp before and after each kernel.

#ifndef BACKENDS_VULKAN_PROFILER_H_
#define BACKENDS_VULKAN_PROFILER_H_

#include <cstdint>
#include <optional>

#include "backends/vulkan/frame.h"

namespace tfn::vulkan {

// For one run. Its kernels do not overlap, and each batch is waited for.
class Profiler {
 public:
  Profiler(Gpu& gpu, const Plan& plan, const tracefn::sdk::Call& call)
      : gpu_(gpu), plan_(plan), call_(call) {}

  void Run(const Frame& frame, const Batch& batch);

 private:
  Gpu& gpu_;
  const Plan& plan_;
  const tracefn::sdk::Call& call_;
  std::optional<uint64_t> origin_;  // The first timestamp.
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_PROFILER_H_
