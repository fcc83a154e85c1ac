#include "backends/vulkan/lists.h"

#include <algorithm>
#include <utility>

namespace tfn::vulkan {

tfn_list& Lists::At(Place list) {
  const BufferSpec& spec = plan_.buffers[list.buffer];
  return spec.kind == BufferSpec::Kind::kOwnList
             ? own_[spec.index].list
             : *ArgumentOf(plan_, call_, spec.index).list;
}

void Lists::Reserve(Place list, int64_t capacity, int64_t element_bytes) {
  tfn_list& state = At(list);
  if (capacity <= state.capacity) return;
  const BufferSpec& spec = plan_.buffers[list.buffer];
  if (spec.kind != BufferSpec::Kind::kOwnList) {
    return call_.ReserveList(&state, capacity);
  }
  capacity = std::max(capacity, 2 * state.capacity);
  int64_t bytes = 0;
  if (__builtin_mul_overflow(capacity, element_bytes, &bytes))
    bytes = INT64_MAX;
  Memory::Lease storage = gpu_.memory.Take(bytes);
  gpu_.transfers.Copy(LocationOf(state.storage), {storage.get()},
                      state.length * element_bytes);
  state.storage = {storage.get(), 0};
  state.capacity = capacity;
  own_[spec.index].storage = std::move(storage);
}

void Lists::Assign(Place from, Place to, int64_t length,
                   int64_t element_bytes) {
  const int64_t kept = from.buffer >= 0 ? std::min(Length(from), length) : 0;
  const bool in_place = from.buffer >= 0 && &At(from) == &At(to);
  At(to).length = in_place ? kept : 0;
  Reserve(to, length, element_bytes);
  if (!in_place && kept > 0) {
    gpu_.transfers.Copy(Element(from, 0, 0), Element(to, 0, 0),
                        kept * element_bytes);
  }
  gpu_.transfers.Clear(Element(to, kept, element_bytes),
                       (length - kept) * element_bytes);
  At(to).length = length;
}

}  // namespace tfn::vulkan
