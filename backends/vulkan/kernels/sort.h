// A stable merge sort in which each element has a thread, and finds its own
// place.

#ifndef BACKENDS_VULKAN_KERNELS_SORT_H_
#define BACKENDS_VULKAN_KERNELS_SORT_H_

#include <cstdint>
#include <functional>
#include <string>

#include "backends/vulkan/kernels/kernel.h"

namespace tfn::vulkan {

struct Sort {
  std::string name;
  int64_t lines;
  int64_t length;
  tfn_dtype key_dtype;  // Unsigned.
  // Gives the means to compute the key at a flat index.
  std::function<std::function<Val(Val)>(Kernel&)> keys;
};

// Writes to `order` the int32 positions that sort each line. Gives the place of
// the sorted keys.
Place EmitSort(Target& target, const Sort& sort, Place order);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_KERNELS_SORT_H_
