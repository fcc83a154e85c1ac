// A copy that reads along one axis and writes along another goes through a tile
// in shared memory, so that both its reads and its writes coalesce.

#include <algorithm>

#include "backends/vulkan/kernels/loop_code.h"

namespace tfn::vulkan {
namespace {

constexpr int kTile = 32;
// The extra column puts the elements of a column in different banks.
constexpr int kPitch = kTile + 1;

}  // namespace

bool EmitTranspose(Target& target, const PlacedLoop& placed) {
  const fusion::FusedLoop& loop = placed.loop;
  if (loop.code.size() != 1 || loop.loads.size() != 1 ||
      loop.stores.size() != 1 || loop.points() < kEnoughForVectors) {
    return false;
  }
  const fusion::Layout& from = loop.loads[0].layout;
  const size_t last = from.size() - 1;
  const size_t along =
      std::ranges::find(from, 1, &fusion::Axis::stride) - from.begin();
  if (along >= last || from[last].stride == 0 ||
      std::min(from[along].size, from[last].size) < kTile / 2) {
    return false;
  }

  Sizes tiles;
  for (const fusion::Axis& axis : from) tiles.push_back(axis.size);
  const Sizes from_strides = StridesOf(from);
  const Sizes to_strides = StridesOf(fusion::DenseLayout(tiles));
  int64_t groups = 1;
  for (size_t axis = 0; axis <= last; ++axis) {
    if (axis == along || axis == last)
      tiles[axis] = CeilDiv(tiles[axis], kTile);
    groups *= tiles[axis];
  }

  Kernel k(target, placed.name + " in tiles");
  const tfn_dtype dtype = RawDType(loop.loads[0].dtype);
  const Elements in = k.Read(placed.loads[0], dtype);
  const Elements out = k.Write(placed.stores[0], dtype);
  const Array tile = k.Shared(RegisterType(dtype), kTile * kPitch);
  const Val rows = k.Size(from[along].size);
  const Val columns = k.Size(from[last].size);
  k.ForEachGroup(groups, [&](Val group) {
    Vals corner = IndexSpace(k, tiles).Coordinates(group);
    corner[along] = corner[along] * kTile;
    corner[last] = corner[last] * kTile;
    // Neighbouring threads take neighbouring rows if `by_rows`, else columns.
    const auto visit = [&](const Sizes& strides, bool by_rows,
                           const std::function<void(Val, Val)>& move) {
      Vals steps;
      Val start = k.U32(0);
      for (size_t axis = 0; axis <= last; ++axis) {
        start =
            start + corner[axis] * steps.emplace_back(k.Size(strides[axis]));
      }
      for (int first = 0; first < kTile; first += kGroupSize / kTile) {
        const Val fast = k.local_index() % kTile;
        const Val slow = k.local_index() / kTile + first;
        const Val i = by_rows ? fast : slow;
        const Val j = by_rows ? slow : fast;
        k.If((corner[along] + i < rows) & (corner[last] + j < columns), [&] {
          move(start + i * steps[along] + j * steps[last], i * kPitch + j);
        });
      }
    };
    visit(from_strides, true,
          [&](Val at, Val cell) { tile.StoreLane(cell, in.Load(at)); });
    k.Barrier();
    visit(to_strides, false,
          [&](Val at, Val cell) { out.Store(at, tile.LoadLane(cell)); });
  });
  return true;
}

}  // namespace tfn::vulkan
