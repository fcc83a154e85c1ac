// The one adapter to XNNPACK. It takes float32 products whose weights and bias
// stay the same from run to run; each function gives null for anything else.

#ifndef BACKENDS_XNNPACK_KERNELS_XNN_OPERATORS_H_
#define BACKENDS_XNNPACK_KERNELS_XNN_OPERATORS_H_

#include <memory>

#include "backends/xnnpack/kernels/gemm.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/window.h"
#include "backends/xnnpack/runtime/kernel.h"

namespace tfn::cpu {

std::unique_ptr<Kernel> MakeXnnFullyConnected(const NodeSpec& spec,
                                              const GemmShape& shape);
std::unique_ptr<Kernel> MakeXnnConvolution(const NodeSpec& spec,
                                           const Window& window);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_XNN_OPERATORS_H_
