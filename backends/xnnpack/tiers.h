// Interprets steps until their loops prove hot, and from then on runs native
// code.

#ifndef BACKENDS_XNNPACK_TIERS_H_
#define BACKENDS_XNNPACK_TIERS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include "backends/xnnpack/native_code.h"
#include "backends/xnnpack/runtime/step.h"

namespace tfn::cpu {

// Safe for several runs at once. The steps must outlive it.
class Tiers {
 public:
  explicit Tiers(std::span<const Step> steps);

  // As RunSteps.
  const Step* Run(const intptr_t* slots) const {
    return has_loops_ ? RunLoops(slots) : RunSteps(steps_, slots);
  }

  bool is_native() const { return native_.load() != nullptr; }

 private:
  const Step* RunLoops(const intptr_t* slots) const;
  const NativeCode* TryToGenerate() const;

  const std::span<const Step> steps_;
  bool has_loops_ = false;
  mutable std::atomic<int64_t> jumps_ = 0;  // In the runs so far.
  mutable std::atomic<bool> tried_ = false;
  mutable std::unique_ptr<NativeCode> owner_;  // Set by the run that tried.
  mutable std::atomic<const NativeCode*> native_ = nullptr;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_TIERS_H_
