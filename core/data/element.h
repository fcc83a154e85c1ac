// What a dataset is a sequence of.

#ifndef CORE_DATA_ELEMENT_H_
#define CORE_DATA_ELEMENT_H_

#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "core/tensor/tensor.h"

namespace tfn::data {

// Host tensors and handles of datasets. Their structure is the frontend's.
using Element = absl::InlinedVector<Tensor, 3>;

// With the text of its strings.
inline int64_t BytesOf(const Element& element) {
  int64_t bytes = 0;
  for (const Tensor& tensor : element) {
    bytes += static_cast<int64_t>(tensor.bytes());
    if (tensor.dtype() != DType::kString) continue;
    for (const std::string& text : tensor.elements<std::string>())
      bytes += std::ssize(text);
  }
  return bytes;
}

// Cardinalities that are no count, with TensorFlow's values.
inline constexpr int64_t kInfiniteCardinality = -1;
inline constexpr int64_t kUnknownCardinality = -2;

// In place of a buffer's size or a count of threads: tracefn chooses.
inline constexpr int64_t kAutotune = -1;

}  // namespace tfn::data

#endif  // CORE_DATA_ELEMENT_H_
