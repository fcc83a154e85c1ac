// Aligned host memory, with freed blocks kept for the next call.

#ifndef CORE_TENSOR_HOST_MEMORY_H_
#define CORE_TENSOR_HOST_MEMORY_H_

#include <cstddef>

namespace tfn {

inline constexpr size_t kHostAlignment = 64;

// Null if there is no memory. Freed blocks are reused, because a fresh large
// block costs more in page faults than most kernels take to fill it.
void* AllocateHostBlock(size_t bytes);
void FreeHostBlock(void* block, size_t bytes);

}  // namespace tfn

#endif  // CORE_TENSOR_HOST_MEMORY_H_
