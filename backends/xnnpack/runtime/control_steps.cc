#include "backends/xnnpack/runtime/control_steps.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/step.h"

namespace tfn::cpu {
namespace {

bool Never(void*, const void*, const void*, const void*, size_t) {
  return false;
}

bool IsTrue(void*, const void* a, const void*, const void*, size_t) {
  return *static_cast<const bool*>(a);
}

bool IsFalse(void*, const void* a, const void*, const void*, size_t) {
  return !*static_cast<const bool*>(a);
}

bool IsDone(void*, const void* a, const void* b, const void*, size_t) {
  return !*static_cast<const bool*>(a) ||
         __atomic_load_n(static_cast<const int32_t*>(b), __ATOMIC_RELAXED) != 0;
}

bool IsDoneOrStopped(void*, const void* a, const void* b, const void*, size_t) {
  return !*static_cast<const bool*>(a) ||
         static_cast<const Context*>(b)->call.MustStop();
}

bool Point(void* out, const void* a, const void*, const void*, size_t) {
  *static_cast<intptr_t*>(out) = reinterpret_cast<intptr_t>(a);
  return true;
}

bool Swap(void* out, const void* a, const void*, const void*, size_t) {
  std::swap(*static_cast<intptr_t*>(out),
            *static_cast<intptr_t*>(const_cast<void*>(a)));
  return true;
}

}  // namespace

Step JumpStep() { return {Never, 1, {}}; }
Step JumpUnlessStep(Address condition) { return {IsTrue, 1, {}, condition}; }
Step RepeatStep(Address condition, Address cancel_flag) {
  return {IsDone, 1, {}, condition, cancel_flag};
}
Step ResumeStep(Address condition, Address context) {
  return {IsDoneOrStopped, 1, {}, condition, context};
}
Step RequireFalseStep(Address condition) { return {IsFalse, 1, {}, condition}; }
Step PointStep(Address slot, Address target) {
  return {Point, 1, slot, target};
}
Step SwapStep(Address slot, Address other) { return {Swap, 1, slot, other}; }

}  // namespace tfn::cpu
