#include "backends/xnnpack/runtime/kernel.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "backends/xnnpack/runtime/memory.h"
#include "core/plugin/abi.h"

namespace tfn::cpu {

void Context::Reserve(tfn_list& list, int64_t capacity,
                      int64_t element_bytes) const {
  const auto distance = reinterpret_cast<uintptr_t>(&list) -
                        reinterpret_cast<uintptr_t>(lists.data());
  if (distance >= lists.size_bytes()) {
    if (capacity > list.capacity) call.ReserveList(&list, capacity);
    return;
  }
  // Lists of any type take turns in an owned one, so it goes by its bytes.
  OwnedList& owned = lists[distance / sizeof(OwnedList)];
  const int64_t bytes = CheckedSize(capacity, element_bytes);
  if (bytes <= owned.memory.size() && owned.memory.data() != nullptr) return;
  Memory larger(std::max({bytes, 2 * owned.memory.size(), int64_t{1}}));
  if (list.length > 0) {
    std::memcpy(larger.data(), owned.memory.data(),
                list.length * element_bytes);
  }
  owned.memory = std::move(larger);
  list.storage = {owned.memory.data(), 0};
}

}  // namespace tfn::cpu
