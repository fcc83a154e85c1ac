// A guard for recursions whose depth the user decides.

#ifndef CORE_THREADS_STACK_H_
#define CORE_THREADS_STACK_H_

#include "absl/status/status.h"

namespace tfn {

// Fails with RESOURCE_EXHAUSTED if little of this thread's stack is left.
absl::Status CheckStack();

}  // namespace tfn

#endif  // CORE_THREADS_STACK_H_
