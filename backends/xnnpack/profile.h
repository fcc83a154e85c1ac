// Times the tasks of one run.

#ifndef BACKENDS_XNNPACK_PROFILE_H_
#define BACKENDS_XNNPACK_PROFILE_H_

#include <cstdint>

#include "backends/xnnpack/code.h"
#include "backends/xnnpack/runtime/step.h"
#include "core/plugin/sdk.h"

namespace tfn::cpu {

// As RunSteps, and gives the host a timing each time that a task has run.
const Step* RunProfiled(const Code& code, const intptr_t* slots,
                        const sdk::Call& call);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_PROFILE_H_
