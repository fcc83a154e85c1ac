#include "backends/xnnpack/runtime/shared_arena.h"

#include <atomic>
#include <bit>
#include <cstdint>

#include "backends/xnnpack/runtime/instance_pool.h"
#include "backends/xnnpack/runtime/memory.h"

namespace tfn::cpu {

struct SharedArena::SizeClass {
  std::atomic<int64_t> claims = 0;
  InstancePool<Memory> idle;
};

// A class spans a factor of four. They are never destroyed, since other threads
// may compute while the process exits.
SharedArena::SizeClass& SharedArena::ClassOf(int64_t bytes) {
  [[clang::no_destroy]] static constinit SizeClass classes[32];
  return classes[std::bit_width(static_cast<uint64_t>(bytes)) / 2];
}

SharedArena::SharedArena(int64_t bytes)
    : bytes_(bytes), class_(ClassOf(bytes)) {
  ++class_.claims;
}

SharedArena::~SharedArena() {
  if (--class_.claims == 0) class_.idle.Clear();
}

InstancePool<Memory>::Lease SharedArena::Take() const {
  InstancePool<Memory>::Lease memory = class_.idle.Take();
  if (memory->size() < bytes_) {
    *memory = Memory();  // So that the two never exist at once.
    *memory = Memory(bytes_);
  }
  return memory;
}

}  // namespace tfn::cpu
