// Strided copies on the host, where starting a kernel would cost more.

#ifndef CORE_TENSOR_STRIDED_H_
#define CORE_TENSOR_STRIDED_H_

#include <cstdint>

#include "core/tensor/tensor.h"

namespace tfn {

// Fills `to`, read as of `shape`, with from[offset + i * strides[0] + ...].
// Both are plain host tensors of one dtype.
void CopyStrided(const Tensor& from, int64_t offset, DimsView strides,
                 DimsView shape, Tensor& to);

}  // namespace tfn

#endif  // CORE_TENSOR_STRIDED_H_
