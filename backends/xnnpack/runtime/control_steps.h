// The steps of branches and loops. One that jumps does so by giving false.

#ifndef BACKENDS_XNNPACK_RUNTIME_CONTROL_STEPS_H_
#define BACKENDS_XNNPACK_RUNTIME_CONTROL_STEPS_H_

#include "backends/xnnpack/runtime/step.h"

namespace tfn::cpu {

Step JumpStep();
Step JumpUnlessStep(Address condition);
// Jumps if the condition holds and the run is not interrupted.
Step RepeatStep(Address condition, Address cancel_flag);
// After that: jumps if the condition holds and the interrupt passes.
Step ResumeStep(Address condition, Address context);
Step RequireFalseStep(Address condition);

// These change slots, and take the addresses of the slots themselves.
Step PointStep(Address slot, Address target);
Step SwapStep(Address slot, Address other);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_RUNTIME_CONTROL_STEPS_H_
