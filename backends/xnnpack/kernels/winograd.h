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

// The transforms spread the rounding errors of a whole patch over its tile. So
// a tile is computed directly unless each of its windows holds a pixel about as
// large as any in the patch, and all tiles are unless the filter's taps are of
// like size too. An output's error then follows only what the output reads.
std::unique_ptr<Kernel> MakeWinograd(const NodeSpec& spec,
                                     const Window& window);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_WINOGRAD_H_
