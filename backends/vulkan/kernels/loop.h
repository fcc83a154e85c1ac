// Kernels for the fused-loop IR.

#ifndef BACKENDS_VULKAN_KERNELS_LOOP_H_
#define BACKENDS_VULKAN_KERNELS_LOOP_H_

#include <cstdint>
#include <string>
#include <vector>

#include "backends/common/fused_loop.h"
#include "backends/vulkan/kernels/target.h"

namespace tfn::vulkan {

// A loop with the places of its loads and stores, which stand for the roots and
// offsets that the loop itself names. Beyond what the IR allows, a per-row
// instruction may follow any reduction, if no per-point one uses it.
struct PlacedLoop {
  std::string name;
  fusion::FusedLoop loop;
  std::vector<Place> loads;
  std::vector<Place> stores;

  // These give the index of the instruction.
  int32_t Add(const fusion::Instruction& instruction);
  int32_t AddLoad(Place place, tfn_dtype dtype, fusion::Layout layout,
                  bool per_row = false);
  void AddStore(int32_t instruction, Place place);
};

void EmitLoop(Target& target, const PlacedLoop& placed);

// The two may not overlap.
void EmitCopy(Target& target, Place from, Place to, int64_t bytes);

// The kinds of loop that EmitLoop chooses between. The first gives false if the
// loop is not a large transpose.
bool EmitTranspose(Target& target, const PlacedLoop& placed);
void EmitReduction(Target& target, const PlacedLoop& placed);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_KERNELS_LOOP_H_
