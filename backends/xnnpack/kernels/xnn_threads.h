// XNNPACK runs in parallel by calling pthreadpool's functions. They are defined
// here, on the backend's own pool, which unlike pthreadpool survives a fork,
// takes concurrent callers and stops spinning soon.

#ifndef BACKENDS_XNNPACK_KERNELS_XNN_THREADS_H_
#define BACKENDS_XNNPACK_KERNELS_XNN_THREADS_H_

#include "pthreadpool.h"

namespace tfn::cpu {

// The handle that stands for the process's pool. A null one means the calling
// thread.
pthreadpool_t XnnThreads();

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_XNN_THREADS_H_
