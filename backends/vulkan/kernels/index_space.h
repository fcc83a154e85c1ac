// Turns the number of a point into its coordinates, and those into offsets.

#ifndef BACKENDS_VULKAN_KERNELS_INDEX_SPACE_H_
#define BACKENDS_VULKAN_KERNELS_INDEX_SPACE_H_

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "backends/vulkan/kernels/kernel.h"

namespace tfn::vulkan {

using Sizes = std::vector<int64_t>;

// Row-major. Its push constants are shared by all of its points.
class IndexSpace {
 public:
  IndexSpace(Kernel& kernel, Sizes sizes)
      : kernel_(kernel), sizes_(std::move(sizes)) {}

  Vals Coordinates(Val flat);

 private:
  friend class Point;

  Kernel& kernel_;
  const Sizes sizes_;
  std::vector<Divisor> divisors_;
  std::map<std::pair<Sizes, size_t>, Val> strides_;
};

// It keeps what it has computed, so it must stay in one block of the shader.
class Point {
 public:
  Point(IndexSpace& space, Val flat) : space_(space), flat_(flat) {}

  // Negative strides wrap. No division is needed if the strides are dense.
  Val Offset(const Sizes& strides);

 private:
  Val Scaled(Val coordinate, const Sizes& strides, size_t axis);

  IndexSpace& space_;
  const Val flat_;
  Vals coordinates_;
  std::map<Sizes, Val> offsets_;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_KERNELS_INDEX_SPACE_H_
