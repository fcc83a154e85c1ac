// Arrays that last for one call, and that a steady call gets without malloc.

#ifndef CORE_RUNTIME_RUNNER_SCRATCH_H_
#define CORE_RUNTIME_RUNNER_SCRATCH_H_

#include <cstddef>
#include <new>

#include "absl/container/fixed_array.h"
#include "core/tensor/host_memory.h"

namespace tfn {

template <typename T>
struct BlockAllocator {
  using value_type = T;

  T* allocate(size_t count) {
    void* const block = AllocateHostBlock(count * sizeof(T));
    if (block == nullptr) throw std::bad_alloc();
    return static_cast<T*>(block);
  }
  void deallocate(T* block, size_t count) {
    FreeHostBlock(block, count * sizeof(T));
  }
};

template <typename T>
using Scratch = absl::FixedArray<T, 32, BlockAllocator<T>>;

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_SCRATCH_H_
