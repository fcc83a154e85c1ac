// Kernels for the primitives that are not fused into loops.

#ifndef BACKENDS_VULKAN_KERNELS_NODES_H_
#define BACKENDS_VULKAN_KERNELS_NODES_H_

#include <cstddef>
#include <span>
#include <string>

#include "backends/common/layout.h"
#include "backends/vulkan/kernels/target.h"
#include "core/plugin/sdk_program.h"

namespace tfn::vulkan {

// A node with the places of its operands and of its one result.
struct PlacedNode {
  const tracefn::sdk::Value& input(size_t i) const {
    return program.input(node, i);
  }
  const tracefn::sdk::Value& result() const { return program.output(node); }

  std::string name;
  const tracefn::sdk::Program& program;
  const tracefn::sdk::Node& node;
  std::span<const fusion::View> views;  // Dense, but for a MATMUL's first two.
  std::span<const Place> inputs;
  Place output;
};

// Each of these needs a result that has elements.
void EmitArgReduce(Target& target, const PlacedNode& placed);
void EmitScan(Target& target, const PlacedNode& placed);
void EmitArgSort(Target& target, const PlacedNode& placed);
void EmitConcat(Target& target, const PlacedNode& placed);
void EmitPad(Target& target, const PlacedNode& placed);
void EmitGather(Target& target, const PlacedNode& placed);
// The output must already hold the first operand.
void EmitScatter(Target& target, const PlacedNode& placed);
void EmitRandomBits(Target& target, const PlacedNode& placed);
void EmitMatMul(Target& target, const PlacedNode& placed);
void EmitConvolution(Target& target, const PlacedNode& placed);
void EmitPool(Target& target, const PlacedNode& placed);

// Reports the first index of a GATHER or SCATTER that is out of range. Their
// own kernels only keep clear of it, and so need not wait for this one.
void EmitIndexCheck(Target& target, const PlacedNode& placed);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_KERNELS_NODES_H_
