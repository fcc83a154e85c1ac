// 3x3 convolutions and their input gradients with a quarter of the
// multiplications.

#ifndef BACKENDS_XNNPACK_KERNELS_WINOGRAD_H_
#define BACKENDS_XNNPACK_KERNELS_WINOGRAD_H_

#include <memory>

#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/window.h"
#include "backends/xnnpack/runtime/kernel.h"

namespace tfn::cpu {

// Whether the method applies to the node and saves time.
bool SuitsWinograd(const NodeSpec& spec, const Window& window);

// The transforms would spread an infinity or NaN over its whole tile, so a run
// that meets one is done again by `direct`, a kernel for the same node that
// allocates nothing.
std::unique_ptr<Kernel> MakeWinograd(const NodeSpec& spec, const Window& window,
                                     std::unique_ptr<Kernel> direct);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_WINOGRAD_H_
