#include "backends/vulkan/kernels/index_space.h"

#include <tuple>

namespace tfn::vulkan {

Vals IndexSpace::Coordinates(Val flat) {
  while (divisors_.size() + 1 < sizes_.size()) {
    divisors_.push_back(kernel_.DivisorOf(sizes_[divisors_.size() + 1]));
  }
  Vals coordinates(sizes_.size(), flat);
  for (size_t axis = divisors_.size(); axis > 0; --axis) {
    std::tie(coordinates[0], coordinates[axis]) =
        divisors_[axis - 1].Split(coordinates[0]);
  }
  return coordinates;
}

Val Point::Scaled(Val coordinate, const Sizes& strides, size_t axis) {
  if (strides[axis] == 0) return space_.kernel_.U32(0);
  if (strides[axis] == 1) return coordinate;
  const auto [entry, is_new] = space_.strides_.try_emplace({strides, axis});
  if (is_new) entry->second = space_.kernel_.Size(strides[axis]);
  return coordinate * entry->second;
}

Val Point::Offset(const Sizes& strides) {
  const auto [entry, is_new] =
      offsets_.try_emplace(strides, space_.kernel_.U32(0));
  Val& offset = entry->second;
  if (!is_new || strides.empty()) return offset;
  bool dense = true;
  for (size_t axis = 1; axis < strides.size(); ++axis) {
    dense &= strides[axis - 1] == strides[axis] * space_.sizes_[axis];
  }
  if (dense) return offset = Scaled(flat_, strides, strides.size() - 1);
  if (coordinates_.empty()) coordinates_ = space_.Coordinates(flat_);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    offset = offset + Scaled(coordinates_[axis], strides, axis);
  }
  return offset;
}

}  // namespace tfn::vulkan
