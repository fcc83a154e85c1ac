// Runs a fused loop tile by tile, on several threads.

#ifndef BACKENDS_XNNPACK_KERNELS_LOOP_KERNEL_H_
#define BACKENDS_XNNPACK_KERNELS_LOOP_KERNEL_H_

#include <cstdint>
#include <memory>
#include <span>

#include "backends/common/fused_loop.h"
#include "backends/xnnpack/kernels/tile_code.h"
#include "backends/xnnpack/runtime/kernel.h"

namespace tfn::cpu {

// Its inputs are the loop's loads and its outputs the stores. The loop must
// outlive it. The order of a sum depends only on the loop, not on the threads.
std::unique_ptr<Kernel> MakeLoopKernel(const fusion::FusedLoop& loop, Tile tile,
                                       std::span<const int32_t> overwritten);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_LOOP_KERNEL_H_
