#include "core/threads/stack.h"

#include <pthread.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/strings/str_cat.h"

namespace tfn {
namespace {

// Enough for the deepest work that makes no check, such as compiling a kernel.
constexpr size_t kReserve = 128 << 10;

struct Stack {
  uintptr_t lowest = 0;
  size_t bytes = 0;  // Stays 0 if the system cannot tell.
  bool is_measured = false;
};
constinit thread_local Stack stack;

void Measure() {
  stack.is_measured = true;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* lowest = nullptr;
  pthread_attr_getstack(&attributes, &lowest, &stack.bytes);
  pthread_attr_destroy(&attributes);
  stack.lowest = reinterpret_cast<uintptr_t>(lowest);
}

}  // namespace

absl::Status CheckStack() {
  if (!stack.is_measured) Measure();
  // On a fiber, whose stack is elsewhere, this is a large number.
  const uintptr_t left =
      reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - stack.lowest;
  if (left >= std::min(kReserve, stack.bytes / 2)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "calls or values are nested too deeply for this thread's stack of ",
      stack.bytes >> 10,
      " KiB. Look for a recursion without end, or use a larger stack."));
}

}  // namespace tfn
