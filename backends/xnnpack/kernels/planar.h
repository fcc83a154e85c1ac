// Convolutions with so few filters that their channels would leave most of a
// vector empty, such as image filters. They are vectorised along the rows.

#ifndef BACKENDS_XNNPACK_KERNELS_PLANAR_H_
#define BACKENDS_XNNPACK_KERNELS_PLANAR_H_

#include <memory>

#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/window.h"
#include "backends/xnnpack/runtime/kernel.h"

namespace tfn::cpu {

// Null unless the node is a convolution that the method suits.
std::unique_ptr<Kernel> MakePlanar(const NodeSpec& spec, const Window& window);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_PLANAR_H_
