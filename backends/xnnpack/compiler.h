// Turns a planned program into steps.

#ifndef BACKENDS_XNNPACK_COMPILER_H_
#define BACKENDS_XNNPACK_COMPILER_H_

#include <cstdint>
#include <span>

#include "backends/common/block_plan.h"
#include "backends/xnnpack/code.h"

namespace tfn::cpu {

// Whether the tables of kernels and of element functions list the node.
bool HasKernel(const tracefn::sdk::Program& program,
               const tracefn::sdk::Node& node);

// `sharing` is as in tfn_plugin.compile. The result points into the plan.
Code Compile(const fusion::BlockPlan& plan, std::span<int32_t> sharing);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_COMPILER_H_
