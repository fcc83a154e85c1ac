// The hot tier: steps as x86-64 machine code.

#ifndef BACKENDS_XNNPACK_NATIVE_CODE_H_
#define BACKENDS_XNNPACK_NATIVE_CODE_H_

#include <cstdint>
#include <memory>
#include <span>

#include "backends/xnnpack/runtime/step.h"

namespace tfn::cpu {

// Jumps and arithmetic on single numbers become instructions, and any other
// step a direct call. Each step still leaves its result in memory, so the bits
// are the interpreter's, and a run can change over to this code at any jump.
class NativeCode {
 public:
  // Null if the system gives no executable memory. The steps must outlive the
  // result, and what they read at absolute addresses must not change.
  // `fixed_slot` is the busiest of the slots that no step sets.
  static std::unique_ptr<NativeCode> Generate(std::span<const Step> steps,
                                              int32_t fixed_slot);

  virtual ~NativeCode() = default;

  // As RunSteps, from `first`, which is 0 or the target of a jump.
  virtual const Step* Run(int32_t first, const intptr_t* slots) const = 0;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_NATIVE_CODE_H_
