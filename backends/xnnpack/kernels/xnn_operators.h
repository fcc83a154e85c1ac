// The one adapter to XNNPACK. It takes float32 convolutions whose weights and
// bias stay the same from run to run, and gives null for anything else.

#ifndef BACKENDS_XNNPACK_KERNELS_XNN_OPERATORS_H_
#define BACKENDS_XNNPACK_KERNELS_XNN_OPERATORS_H_

#include <memory>

#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/window.h"
#include "backends/xnnpack/runtime/kernel.h"

namespace tfn::cpu {

std::unique_ptr<Kernel> MakeXnnConvolution(const NodeSpec& spec,
                                           const Window& window);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_XNN_OPERATORS_H_
