// Keeps a caller's floating-point mode from changing results.

#ifndef CORE_THREADS_FLOAT_MODE_H_
#define CORE_THREADS_FLOAT_MODE_H_

#include <cstdint>

namespace tfn {

// While one lives, this thread keeps subnormal numbers, rounds to the nearest
// and traps on nothing, and so do the threads that it starts. A program may
// have chosen otherwise unawares, by loading a library built with -ffast-math.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : callers_(__builtin_ia32_stmxcsr()) {
    if (differs()) [[unlikely]]
      __builtin_ia32_ldmxcsr(kDefault);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (differs()) [[unlikely]]
      __builtin_ia32_ldmxcsr(callers_);
  }

 private:
  // Bits of the MXCSR register.
  static constexpr uint32_t kDefault = 0x1f80;
  static constexpr uint32_t kRaisedExceptions = 0x3f;

  bool differs() const { return (callers_ & ~kRaisedExceptions) != kDefault; }

  const uint32_t callers_;
};

}  // namespace tfn

#endif  // CORE_THREADS_FLOAT_MODE_H_
