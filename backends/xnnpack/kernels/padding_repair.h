// A convolution's padding is zeros that are multiplied like any pixel, and its
// input gradient has no terms but those of the convolution. For speed, the
// depthwise kernels skip padding and the input gradients add some. That shows
// only where the other factor is an infinity or NaN, and is then put right.

#ifndef BACKENDS_XNNPACK_KERNELS_PADDING_REPAIR_H_
#define BACKENDS_XNNPACK_KERNELS_PADDING_REPAIR_H_

#include <memory>

#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/window.h"
#include "backends/xnnpack/runtime/kernel.h"

namespace tfn::cpu {

// `kernel` is one of those that deviate, for the same node.
std::unique_ptr<Kernel> WithPaddingRepair(const NodeSpec& spec,
                                          const Window& window,
                                          std::unique_ptr<Kernel> kernel);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_PADDING_REPAIR_H_
