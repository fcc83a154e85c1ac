// Strided maps from a row-major index space to memory.

#ifndef BACKENDS_COMMON_LAYOUT_H_
#define BACKENDS_COMMON_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/plugin/abi.h"

namespace tfn::fusion {

struct Axis {
  int64_t size = 1;
  int64_t stride = 0;  // In elements.

  bool operator==(const Axis&) const = default;
};

// Outermost axis first.
using Layout = std::vector<Axis>;

Layout DenseLayout(std::span<const int64_t> dims);
int64_t ElementCount(std::span<const Axis> layout);

// The same map with the fewest axes. Two layouts of one element count are the
// same map exactly if these are equal.
Layout Coalesce(std::span<const Axis> layout);

// Whether the element at flat index i is at offset i.
bool IsDense(std::span<const Axis> layout);

// The offset of the element at a flat index.
inline int64_t OffsetAt(std::span<const Axis> layout, int64_t index) {
  if (layout.empty()) return 0;
  int64_t offset = 0;
  for (size_t i = layout.size() - 1; i > 0; --i) {
    offset += index % layout[i].size * layout[i].stride;
    index /= layout[i].size;
  }
  return offset + index * layout[0].stride;
}

// NumPy's broadcast of `layout` to `dims`.
Layout BroadcastTo(std::span<const Axis> layout, std::span<const int64_t> dims);

// A tensor that is read out of the dense memory of the value `root`.
struct View {
  int32_t root = -1;
  tfn_dtype dtype = 0;  // May differ from the root's.
  int64_t byte_offset = 0;
  Layout layout;

  bool operator==(const View&) const = default;
};

// TFN_OP_STRIDED of a view, if strides can express the result.
std::optional<View> Restride(const View& view, int64_t offset, Layout layout);

}  // namespace tfn::fusion

#endif  // BACKENDS_COMMON_LAYOUT_H_
