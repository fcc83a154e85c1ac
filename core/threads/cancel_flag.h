// What a running kernel polls.

#ifndef CORE_THREADS_CANCEL_FLAG_H_
#define CORE_THREADS_CANCEL_FLAG_H_

#include <atomic>
#include <cstdint>

namespace tfn {

// Not zero once a call should stop. Safe to set from a signal handler.
using CancelFlag = std::atomic<int32_t>;

}  // namespace tfn

#endif  // CORE_THREADS_CANCEL_FLAG_H_
