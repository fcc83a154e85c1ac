#include "backends/common/layout.h"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>
#include <utility>

#include "core/plugin/sdk_program.h"

namespace tfn::fusion {

Layout DenseLayout(std::span<const int64_t> dims) {
  Layout layout(dims.size());
  int64_t stride = tracefn::sdk::Product(dims) == 0 ? 0 : 1;
  for (size_t i = dims.size(); i-- > 0;) {
    layout[i] = {dims[i], stride};
    stride *= dims[i];
  }
  return layout;
}

int64_t ElementCount(std::span<const Axis> layout) {
  uint64_t count = 1;
  for (const Axis& axis : layout) count *= static_cast<uint64_t>(axis.size);
  return static_cast<int64_t>(count);
}

Layout Coalesce(std::span<const Axis> layout) {
  Layout merged;
  for (const Axis& axis : layout) {
    if (axis.size == 1) continue;
    if (!merged.empty() && merged.back().stride == axis.size * axis.stride) {
      merged.back() = {merged.back().size * axis.size, axis.stride};
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

bool IsDense(std::span<const Axis> layout) {
  if (ElementCount(layout) == 0) return true;
  int64_t stride = 1;
  for (size_t i = layout.size(); i-- > 0;) {
    if (layout[i].size != 1 && layout[i].stride != stride) return false;
    stride *= layout[i].size;
  }
  return true;
}

Layout BroadcastTo(std::span<const Axis> layout,
                   std::span<const int64_t> dims) {
  Layout result(dims.size());
  const size_t added = dims.size() - layout.size();
  for (size_t i = 0; i < dims.size(); ++i) {
    const bool repeats = i < added || layout[i - added].size == 1;
    result[i] = {dims[i], repeats ? 0 : layout[i - added].stride};
  }
  return result;
}

std::optional<View> Restride(const View& view, int64_t offset, Layout layout) {
  // The offset and each stride are numbers whose digits index the view's axes.
  // The composition is linear as long as no sum of digits carries.
  const Layout source = Coalesce(view.layout);
  int64_t unit = 1;
  for (size_t d = source.size(); d-- > 0; unit *= source[d].size) {
    const int64_t size = source[d].size;
    int64_t low = offset / unit % size;
    int64_t high = low;
    for (const Axis& axis : layout) {
      if (axis.size == 1) continue;
      const int64_t reach =
          std::abs(axis.stride) / unit % size * (axis.size - 1);
      if (axis.stride < 0) {
        low -= reach;
      } else {
        high += reach;
      }
    }
    if (low < 0 || high >= size) return std::nullopt;
  }
  for (Axis& axis : layout) {
    const int64_t stride =
        axis.size == 1 ? 0 : OffsetAt(source, std::abs(axis.stride));
    axis.stride = axis.stride < 0 ? -stride : stride;
  }
  const int64_t start =
      OffsetAt(source, offset) * tracefn::sdk::DTypeSize(view.dtype);
  return View{view.root, view.dtype, view.byte_offset + start,
              std::move(layout)};
}

}  // namespace tfn::fusion
