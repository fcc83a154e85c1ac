// Emits the instructions of a fused loop at a point, however threads share the
// points out.

#ifndef BACKENDS_VULKAN_KERNELS_LOOP_CODE_H_
#define BACKENDS_VULKAN_KERNELS_LOOP_CODE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "backends/vulkan/kernels/index_space.h"
#include "backends/vulkan/kernels/kernel.h"
#include "backends/vulkan/kernels/loop.h"

namespace tfn::vulkan {

Sizes StridesOf(const fusion::Layout& layout);
class LoopCode {
 public:
  // The results at one row, or at `width` points in a row along the last axis.
  struct Scope {
    std::function<Val(const Sizes& strides)> offset;  // Of the first point.
    // If given, it has the per-row results that are used.
    Scope* row = nullptr;
    Val valid;  // If given, nothing fails unless it holds.
    std::map<int32_t, Vals> results;
  };

  // `width` is 1, or 4 if that divides the last axis.
  LoopCode(Target& target, Kernel& kernel, const PlacedLoop& placed, int width);

  // The strides of a per-point store.
  const Sizes& dense() const { return dense_; }

  // One value for all points of the scope, or one for each.
  const Vals& Get(Scope& scope, int32_t instruction);
  // Computes all that is per-row, or else per-point, and is stored or can fail.
  void Complete(Scope& scope, bool per_row);
  void Store(Scope& scope, bool per_row, Val index);

 private:
  Vals Compute(Scope& scope, int32_t index);
  Vals Load(Scope& scope, const fusion::Instruction& instruction);
  Val Constant(int32_t index);
  Val Apply(const Scope& scope, int32_t index, const Vals& operands);

  Kernel& kernel_;
  const fusion::FusedLoop& loop_;
  const int width_;
  Sizes dense_;
  std::vector<Elements> loads_, stores_;
  std::map<int32_t, Val> constants_;
  std::map<int32_t, uint32_t> checks_;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_KERNELS_LOOP_CODE_H_
