#include "backends/xnnpack/runtime/step.h"

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tfn::cpu {
namespace {

template <size_t kBytes>
bool CopyFixed(void* out, const void* a, const void*, const void*, size_t) {
  std::memmove(out, a, kBytes);
  return true;
}

bool CopyBytes(void* out, const void* a, const void*, const void*, size_t n) {
  if (out != a) std::memcpy(out, a, n);
  return true;
}

}  // namespace

Step CopyStep(Address to, Address from, int64_t bytes) {
  return {bytes == 4   ? CopyFixed<4>
          : bytes == 8 ? CopyFixed<8>
                       : CopyBytes,
          bytes, to, from};
}

}  // namespace tfn::cpu
