#include "core/tensor/strided.h"

#include <cstddef>
#include <cstring>

namespace tfn {
namespace {

// Returns the end of what it wrote. Each index of `shape` names `run` elements.
template <size_t kSize>
std::byte* Copy(const std::byte* from, DimsView strides, DimsView shape,
                int64_t run, std::byte* to) {
  if (shape.empty()) {
    std::memcpy(to, from, run * kSize);
    return to + run * kSize;
  }
  const int64_t step = strides[0] * static_cast<int64_t>(kSize);
  const int64_t count = shape[0];
  if (shape.size() == 1 && run == 1) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(to + i * kSize, from + i * step, kSize);
    }
    return to + count * kSize;
  }
  for (int64_t i = 0; i < count; ++i) {
    to = Copy<kSize>(from + i * step, strides.subspan(1), shape.subspan(1), run,
                     to);
  }
  return to;
}

}  // namespace

void CopyStrided(const Tensor& from, int64_t offset, DimsView strides,
                 DimsView shape, Tensor& to) {
  if (to.num_elements() == 0) return;
  int64_t run = 1;
  while (!shape.empty() && (shape.back() == 1 || strides.back() == run)) {
    run *= shape.back();
    shape.remove_suffix(1);
    strides.remove_suffix(1);
  }
  const size_t size = SizeOf(from.dtype());
  const auto copy = size == 4    ? Copy<4>
                    : size == 8  ? Copy<8>
                    : size == 16 ? Copy<16>
                    : size == 2  ? Copy<2>
                                 : Copy<1>;
  copy(static_cast<const std::byte*>(from.raw()) + offset * size, strides,
       shape, run, static_cast<std::byte*>(to.mutable_raw()));
}

}  // namespace tfn
