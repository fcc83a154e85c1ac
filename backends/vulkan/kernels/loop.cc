#include "backends/vulkan/kernels/loop.h"

#include <algorithm>
#include <utility>

#include "backends/vulkan/kernels/loop_code.h"
#include "core/plugin/sdk_program.h"

namespace tfn::vulkan {
namespace {

// A thread for each point, or for each four.
void EmitMap(Target& target, const PlacedLoop& placed) {
  const fusion::FusedLoop& loop = placed.loop;
  const int width =
      loop.points() >= kEnoughForVectors && loop.dims.back().size % 4 == 0 ? 4
                                                                           : 1;
  Kernel k(target, placed.name, kGroupSize, /*may_alias=*/true);
  LoopCode code(target, k, placed, width);
  Sizes sizes;
  for (const auto& dim : loop.dims) sizes.push_back(dim.size);
  IndexSpace space(k, sizes);
  k.ForEachThread(loop.points() / width, [&](Val thread) {
    const Val flat = thread * width;
    Point point(space, flat);
    LoopCode::Scope scope = {
        [&](const Sizes& strides) { return point.Offset(strides); }};
    code.Complete(scope, /*per_row=*/false);
    code.Store(scope, /*per_row=*/false, flat);
  });
}

}  // namespace

int32_t PlacedLoop::Add(const fusion::Instruction& instruction) {
  loop.code.push_back(instruction);
  return static_cast<int32_t>(loop.code.size() - 1);
}

int32_t PlacedLoop::AddLoad(Place place, tfn_dtype dtype, fusion::Layout layout,
                            bool per_row) {
  loads.push_back(place);
  loop.loads.push_back({.dtype = dtype, .layout = std::move(layout)});
  return Add({.op = fusion::kLoad,
              .dtype = dtype,
              .immediate = std::ssize(loads) - 1,
              .per_row = per_row});
}

void PlacedLoop::AddStore(int32_t instruction, Place place) {
  stores.push_back(place);
  loop.stores.push_back({instruction});
}

void EmitLoop(Target& target, const PlacedLoop& placed) {
  if (std::ranges::any_of(placed.loop.dims, &fusion::FusedLoop::Dim::reduced)) {
    EmitReduction(target, placed);
  } else if (!EmitTranspose(target, placed)) {
    EmitMap(target, placed);
  }
}

void EmitCopy(Target& target, Place from, Place to, int64_t bytes) {
  if (bytes == 0) return;
  const tfn_dtype dtype =
      (from.offset | to.offset | bytes) % 4 == 0 ? TFN_UINT32 : TFN_UINT8;
  const int64_t count = bytes / tracefn::sdk::DTypeSize(dtype);
  PlacedLoop copy = {"copy", {.dims = {{count}}}};
  copy.AddStore(copy.AddLoad(from, dtype, {{count, 1}}), to);
  EmitMap(target, copy);
}

}  // namespace tfn::vulkan
