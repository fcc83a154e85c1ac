// CONCAT and PAD.

#include <algorithm>

#include "backends/vulkan/kernels/index_space.h"
#include "backends/vulkan/kernels/nodes.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

constexpr size_t kMostPartsInKernel = 8;

// An operand of CONCAT, seen as a matrix.
struct Part {
  Place place;
  int64_t columns;
};

struct PaddedAxis {
  int64_t size, padded, before, step;
};

// Axes with no padding merge.
std::vector<PaddedAxis> AxesOf(const PlacedNode& pad) {
  std::vector<PaddedAxis> axes;
  for (size_t i = 0; i < pad.input(0).dims.size(); ++i) {
    const PaddedAxis axis = {pad.input(0).dims[i], pad.result().dims[i],
                             pad.node.params[3 * i],
                             pad.node.params[3 * i + 2] + 1};
    if (axis.size == axis.padded && !axes.empty() && axes.back().step == 1) {
      axes.back().size *= axis.size;
      axes.back().padded *= axis.size;
      axes.back().before *= axis.size;
    } else {
      axes.push_back(axis);
      if (axis.size <= 1) axes.back().step = 1;
    }
  }
  return axes;
}

}  // namespace

void EmitConcat(Target& target, const PlacedNode& placed) {
  const sdk::Value& result = placed.result();
  const tfn_dtype dtype = RawDType(result.dtype);
  const int64_t rows =
      sdk::Product(std::span(result.dims).first(placed.node.params[0]));
  std::vector<Part> all;
  bool aligned = result.elements() >= kEnoughForVectors;
  for (size_t i = 0; i < placed.inputs.size(); ++i) {
    const int64_t columns = placed.input(i).elements() / rows;
    if (columns > 0) all.push_back({placed.inputs[i], columns});
    aligned &= columns % 4 == 0;
  }
  const int width = aligned ? 4 : 1;

  int64_t first_column = 0;
  for (size_t first = 0; first < all.size(); first += kMostPartsInKernel) {
    const auto parts = std::span(all).subspan(
        first, std::min(kMostPartsInKernel, all.size() - first));
    int64_t columns = 0;
    for (const Part& part : parts) columns += part.columns;
    Kernel k(target, placed.name);
    const Elements out = k.Write(placed.output, dtype, aligned);
    k.ForEachThread(rows * columns / width, [&](Val thread) {
      const Vals at =
          IndexSpace(k, {rows, columns}).Coordinates(thread * width);
      const Val to = at[0] * k.Size(result.elements() / rows) +
                     k.Size(first_column) + at[1];
      Val column = at[1];  // It wraps for the parts after its own.
      for (const Part& part : parts) {
        const Val size = k.Size(part.columns);
        const Elements in = k.Read(part.place, dtype, aligned);
        k.If(column < size,
             [&] { out.Store(to, in.Load(at[0] * size + column, width)); });
        column = column - size;
      }
    });
    first_column += columns;
  }
}

void EmitPad(Target& target, const PlacedNode& placed) {
  const tfn_dtype dtype = RawDType(placed.result().dtype);
  const std::vector<PaddedAxis> axes = AxesOf(placed);
  Sizes sizes;
  for (const PaddedAxis& axis : axes) sizes.push_back(axis.padded);
  Kernel k(target, placed.name);
  const Elements in = k.Read(placed.inputs[0], dtype);
  const Elements fill = k.Read(placed.inputs[1], dtype);
  const Elements out = k.Write(placed.output, dtype);
  k.ForEachThread(placed.result().elements(), [&](Val thread) {
    const Vals at = IndexSpace(k, sizes).Coordinates(thread);
    Val inside = k.FromBits(Type::kBool, 1);
    Val index = k.U32(0);
    for (size_t i = 0; i < axes.size(); ++i) {
      const Val before = k.Size(axes[i].before);
      const Val size = k.Size(axes[i].size);
      const auto [position, between] =
          k.DivisorOf(axes[i].step, axes[i].step == 1).Split(at[i] - before);
      inside = inside & (at[i] >= before) & Eq(between, 0) & (position < size);
      index = index * size + position;
    }
    k.If(
        inside, [&] { out.Store(thread, in.Load(index)); },
        [&] { out.Store(thread, fill.Load(k.U32(0))); });
  });
}

}  // namespace tfn::vulkan
