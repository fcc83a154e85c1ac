// The one instruction format. A program is a list of steps, and so is the code
// for one tile of a fused loop.

#ifndef BACKENDS_XNNPACK_RUNTIME_STEP_H_
#define BACKENDS_XNNPACK_RUNTIME_STEP_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/xnnpack/simd/element_fn.h"

namespace tfn::cpu {

// An offset from one of the base addresses, or slots, that a run supplies.
struct Address {
  // Slot 0 always holds 0.
  static Address Absolute(const void* pointer) {
    return {0, reinterpret_cast<intptr_t>(pointer)};
  }

  void* Resolve(const intptr_t* slots) const {
    return reinterpret_cast<void*>(slots[slot] + offset);
  }

  bool operator==(const Address&) const = default;

  int32_t slot = 0;
  intptr_t offset = 0;
};

// Calls fn(out, a, b, c, n). If that gives false, the run goes on at the step
// `on_false`, or stops if that is negative.
struct Step {
  Step(ElementFn function, int64_t count, Address out, Address a = {},
       Address b = {}, Address c = {})
      : fn(function),
        offsets{out.offset, a.offset, b.offset, c.offset},
        slots{out.slot, a.slot, b.slot, c.slot},
        n(static_cast<uint32_t>(count)) {}

  Address operand(int i) const { return {slots[i], offsets[i]}; }
  void set_operand(int i, Address address) {
    slots[i] = address.slot;
    offsets[i] = address.offset;
  }

  // Laid out to fill one cache line.
  ElementFn fn;
  std::array<intptr_t, 4> offsets;
  std::array<int32_t, 4> slots;
  uint32_t n;
  int32_t on_false = -1;
};

// Gives the step that stopped the run, or null if it reached the end. A jump
// stops it too unless `may_jump()`.
template <typename MayJump>
const Step* RunSteps(std::span<const Step> steps, const intptr_t* slots,
                     MayJump may_jump) {
  const Step* const end = steps.data() + steps.size();
  for (const Step* step = steps.data(); step != end;) {
    if (step->fn(step->operand(0).Resolve(slots),
                 step->operand(1).Resolve(slots),
                 step->operand(2).Resolve(slots),
                 step->operand(3).Resolve(slots), step->n)) [[likely]] {
      ++step;
    } else if (step->on_false >= 0 && may_jump()) {
      step = steps.data() + step->on_false;
    } else {
      return step;
    }
  }
  return nullptr;
}

inline const Step* RunSteps(std::span<const Step> steps,
                            const intptr_t* slots) {
  return RunSteps(steps, slots, [] { return true; });
}

// Copies fewer than 2^32 bytes, unless the two addresses turn out to be the
// same.
Step CopyStep(Address to, Address from, int64_t bytes);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_RUNTIME_STEP_H_
