// The memory in which a run keeps its intermediate values.

#ifndef BACKENDS_XNNPACK_RUNTIME_SHARED_ARENA_H_
#define BACKENDS_XNNPACK_RUNTIME_SHARED_ARENA_H_

#include <cstdint>

#include "backends/xnnpack/runtime/instance_pool.h"
#include "backends/xnnpack/runtime/memory.h"

namespace tfn::cpu {

// An executable's claim to an arena. Those of about one size take turns with
// the same memory, so that a function's many shapes need little more than its
// largest. The memory is freed with the last claim.
class SharedArena {
 public:
  explicit SharedArena(int64_t bytes);
  ~SharedArena();
  SharedArena(const SharedArena&) = delete;
  SharedArena& operator=(const SharedArena&) = delete;

  // For one run. Throws std::bad_alloc.
  InstancePool<Memory>::Lease Take() const;

 private:
  struct SizeClass;
  static SizeClass& ClassOf(int64_t bytes);

  const int64_t bytes_;
  SizeClass& class_;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_RUNTIME_SHARED_ARENA_H_
