// A run's lists. Their lengths are the host's, and their elements the device's.

#ifndef BACKENDS_VULKAN_LISTS_H_
#define BACKENDS_VULKAN_LISTS_H_

#include <cstdint>
#include <vector>

#include "backends/vulkan/arguments.h"
#include "backends/vulkan/plan.h"
#include "backends/vulkan/runtime/gpu.h"

namespace tfn::vulkan {

class Lists {
 public:
  Lists(Gpu& gpu, const Plan& plan, const tracefn::sdk::Call& call)
      : gpu_(gpu), plan_(plan), call_(call), own_(plan.own_lists) {}

  int64_t Length(Place list) { return At(list).length; }
  Location Element(Place list, int64_t index, int64_t element_bytes) {
    return LocationOf(At(list).storage) + index * element_bytes;
  }

  // Makes `to` the first `length` elements of `from`, if that is given, with
  // zeros after its end. The two may be one list.
  void Assign(Place from, Place to, int64_t length, int64_t element_bytes);

 private:
  struct OwnList {
    tfn_list list{};
    Memory::Lease storage;
  };

  tfn_list& At(Place list);
  void Reserve(Place list, int64_t capacity, int64_t element_bytes);

  Gpu& gpu_;
  const Plan& plan_;
  const tracefn::sdk::Call& call_;
  std::vector<OwnList> own_;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_LISTS_H_
