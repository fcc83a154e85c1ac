// Tensors on the host, read as rows of `width` elements.

#ifndef CORE_OPS_LOOKUP_ROWS_H_
#define CORE_OPS_LOOKUP_ROWS_H_

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

#include "core/tensor/tensor.h"

namespace tfn::lookup {

inline void CopyRow(const Tensor& from, int64_t i, Tensor& to, int64_t j,
                    int64_t width) {
  if (from.dtype() == DType::kString) {
    std::copy_n(from.elements<std::string>().data() + i * width, width,
                to.mutable_elements<std::string>().data() + j * width);
    return;
  }
  const size_t bytes = width * SizeOf(from.dtype());
  char* const out = static_cast<char*>(to.mutable_raw()) + j * bytes;
  const char* const in = static_cast<const char*>(from.raw()) + i * bytes;
  // A size that the compiler knows saves a call for each id.
  bytes == 8 ? std::memcpy(out, in, 8) : std::memcpy(out, in, bytes);
}

inline bool SameRow(const Tensor& a, int64_t i, const Tensor& b, int64_t j,
                    int64_t width) {
  if (a.dtype() == DType::kString) {
    return a.elements<std::string>().subspan(i * width, width) ==
           b.elements<std::string>().subspan(j * width, width);
  }
  const size_t bytes = width * SizeOf(a.dtype());
  return std::memcmp(static_cast<const char*>(a.raw()) + i * bytes,
                     static_cast<const char*>(b.raw()) + j * bytes, bytes) == 0;
}

// The shape of a tensor that has an `item` at each place of `places`.
inline Dims ShapeOfMany(Dims places, DimsView item) {
  places.insert(places.end(), item.begin(), item.end());
  return places;
}

}  // namespace tfn::lookup

#endif  // CORE_OPS_LOOKUP_ROWS_H_
