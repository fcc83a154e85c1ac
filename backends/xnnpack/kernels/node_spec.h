// What a kernel for one node is made from.

#ifndef BACKENDS_XNNPACK_KERNELS_NODE_SPEC_H_
#define BACKENDS_XNNPACK_KERNELS_NODE_SPEC_H_

#include <cstddef>
#include <span>

#include "backends/common/layout.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/weight_cache.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {

// Valid while the kernel is being made.
struct NodeSpec {
  const sdk::Value& input(size_t i) const { return program.input(node, i); }
  const sdk::Value& output() const { return program.output(node); }

  const sdk::Program& program;
  const sdk::Node& node;
  // For each input:
  std::span<const fusion::View> views;
  std::span<const WeightSource> sources;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_NODE_SPEC_H_
