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
  if (capacity <= list.capacity) return;
  const auto owned =
      std::ranges::find(lists, &list, [](OwnedList& o) { return &o.list; });
  if (owned == lists.end()) return call.ReserveList(&list, capacity);
  capacity = std::max(capacity, 2 * list.capacity);
  Memory larger(CheckedSize(capacity, element_bytes));
  if (list.length > 0) {
    std::memcpy(larger.data(), owned->memory.data(),
                list.length * element_bytes);
  }
  owned->memory = std::move(larger);
  list.storage = {owned->memory.data(), 0};
  list.capacity = capacity;
}

}  // namespace tfn::cpu
