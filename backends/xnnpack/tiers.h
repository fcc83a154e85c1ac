// Interprets steps until their loops prove hot, and from then on runs native
// code.

#ifndef BACKENDS_XNNPACK_TIERS_H_
#define BACKENDS_XNNPACK_TIERS_H_

#include <atomic>
#include <cstdint>
#include <span>

#include "backends/xnnpack/code.h"
#include "backends/xnnpack/native/chain.h"
#include "backends/xnnpack/native/native_code.h"
#include "backends/xnnpack/runtime/step.h"

namespace tfn::cpu {

// Safe for several runs at once. The code must outlive it.
class Tiers {
 public:
  explicit Tiers(const Code& code);

  // As RunSteps.
  const Step* Run(const intptr_t* slots) const {
    return has_loops_ ? RunLoops(slots) : RunSteps(steps_, slots);
  }

  bool is_native() const { return native_.get() != nullptr; }

 private:
  const Step* RunLoops(const intptr_t* slots) const;

  const std::span<const Step> steps_;
  const std::span<const Chain> chains_;
  bool has_loops_ = false;
  mutable std::atomic<int64_t> jumps_ = 0;  // In the runs so far.
  LazyNativeCode native_;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_TIERS_H_
