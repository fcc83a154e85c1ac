// What kernels are generated for, and into. Nothing here calls Vulkan.

#ifndef BACKENDS_VULKAN_KERNELS_TARGET_H_
#define BACKENDS_VULKAN_KERNELS_TARGET_H_

#include <cstdint>
#include <string>
#include <vector>

#include "backends/common/rounding.h"
#include "backends/vulkan/spirv/shader.h"

namespace tfn::vulkan {

// The threads of the largest workgroup.
inline constexpr int kGroupSize = 256;

struct Capabilities {
  bool int64 = false;
  bool float64 = false;
  bool storage8 = false;
  bool storage16 = false;
  FloatModes float32_modes, float64_modes;
  int64_t buffer_bytes = 0;  // That one binding can span.
  int64_t shared_bytes = 0;
  int bindings = 0;    // Of one shader.
  int parameters = 0;  // Words of push constants.
  // A CPU stands in for the GPU. Unrolling then costs more in compiling than it
  // gains, and lavapipe ends a thread's loops after 65,535 iterations in all.
  bool software = false;
};

// The iterations that a thread's main loop may have on a software device.
inline constexpr int64_t kMostSoftwareIterations = 1 << 14;

// Some bytes into one of a program's buffers.
struct Place {
  int32_t buffer = -1;
  int64_t offset = 0;

  bool operator==(const Place&) const = default;
};

struct Binding {
  int32_t buffer = -1;
  bool writes = false;
};

// A shader that has been generated, and what to run it on.
struct Launch {
  std::string name;
  Words code;
  Words parameters;
  std::vector<Binding> bindings;
  int64_t groups = 0;
};

// Workgroups lie in rows of this many, as Vulkan limits each axis.
inline constexpr int64_t kGroupsInRow = 1 << 15;

// A way in which a kernel can fail on its data.
struct Check {
  int32_t origin = -1;  // The node.
  std::string message;
  // In place of a message: the bounds of the indices, which repeat.
  std::vector<int64_t> bounds;
};

// The words of the buffer in which kernels report the first failure of a run.
// They start as zeros.
enum StatusWord : uint8_t {
  kStatusOwner,     // A check of the first kernel that failed.
  kStatusCheck,     // The complement of the first of its checks that did.
  kStatusPosition,  // Of an index that is out of range.
  kStatusIndexLow,
  kStatusIndexHigh,
  kStatusWords,
};

class Target {
 public:
  virtual ~Target() = default;

  virtual const Capabilities& capabilities() const = 0;
  virtual Place Scratch(int64_t bytes) = 0;
  virtual Place status() const = 0;
  // Gives its number, which is positive and rises.
  virtual uint32_t AddCheck(Check check) = 0;
  // Launches run as if in this order.
  virtual void Add(Launch launch) = 0;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_KERNELS_TARGET_H_
