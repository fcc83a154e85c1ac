// Tells an error of an interrupt's handler, which may have any code, from one
// of the work that it stopped.

#ifndef CORE_THREADS_INTERRUPTED_H_
#define CORE_THREADS_INTERRUPTED_H_

#include "absl/status/status.h"

namespace tfn {

bool CameFromInterrupt(const absl::Status& status);

}  // namespace tfn

#endif  // CORE_THREADS_INTERRUPTED_H_
