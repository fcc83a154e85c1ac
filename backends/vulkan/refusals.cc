#include "backends/vulkan/refusals.h"

#include <algorithm>

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

// Shaders index with 32 bits, and divide only numbers below 2^31.
constexpr int64_t kMostElements = (int64_t{1} << 31) - (1 << 24);
constexpr int64_t kLargestWindowParam = 1 << 24;

// What an element of one of the node's values may take, in the value or in the
// kernel's scratch space.
int64_t RoomFor(const sdk::Node& node, tfn_dtype dtype) {
  const bool moves =
      sdk::Is(node.op, sdk::kCast | sdk::kSelect | sdk::kView | sdk::kMovement);
  return sdk::IsHalf(dtype) && !moves ? 4 : sdk::DTypeSize(dtype);
}

const char* RefusalOf(const Capabilities& can, const sdk::Node& node,
                      const sdk::Value& value) {
  if (value.is_list()) return nullptr;  // Lists are only copied.
  if (value.dtype == TFN_FLOAT64 && !can.float64) {
    return "the device has no float64";
  }
  if (sdk::DTypeSize(value.dtype) == 8 && !can.int64) {
    return "the device has no 64-bit integers";
  }
  if (value.elements() >
      std::min(kMostElements, can.buffer_bytes / RoomFor(node, value.dtype))) {
    return "a tensor is beyond the range of the device's buffers";
  }
  return nullptr;
}

}  // namespace

const char* RefusalOf(const Capabilities& capabilities,
                      const sdk::Program& program, const sdk::Node& node) {
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const int32_t value : *values) {
      const char* const reason =
          RefusalOf(capabilities, node, program.values[value]);
      if (reason != nullptr) return reason;
    }
  }
  if (!sdk::Is(node.op, sdk::kConvolution | sdk::kPool)) return nullptr;
  if (std::ranges::max(node.params) > kLargestWindowParam) {
    return "a stride, dilation or padding is too large for 32-bit indices";
  }
  const int64_t taps =
      node.params[TFN_WINDOW_HEIGHT] * (node.params[TFN_WINDOW_WIDTH] + 2);
  if (sdk::Is(node.op, sdk::kPool) && capabilities.software &&
      taps > 3 * kMostSoftwareIterations) {
    return "the window is too large for a software device";
  }
  return nullptr;
}

}  // namespace tfn::vulkan
