// Sums of products: result[g, m, n] is the sum over k of a[g, m, k] b[g, k, n].
// Matrix products and convolutions differ only in where those elements lie.

#ifndef BACKENDS_VULKAN_KERNELS_CONTRACTION_H_
#define BACKENDS_VULKAN_KERNELS_CONTRACTION_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backends/common/epilogue.h"
#include "backends/vulkan/kernels/kernel.h"
#include "backends/vulkan/kernels/nodes.h"

namespace tfn::vulkan {

struct Address {
  Val index;
  std::optional<Val> inside;  // Where it does not hold, the element is zero.
};

struct Factor {
  // These come in stages, so that each part of an address is computed outside
  // the loops in which it stays the same. `outer` is m or n.
  using Line = std::function<Address(Val k)>;
  using Lines = std::function<Line(Val g, Val outer)>;

  // An axis along which elements lie side by side.
  enum class Axis : uint8_t { kOuter, kInner, kGroup };

  // `count` elements in a row, or zeros.
  static Vals Fetch(const Elements& elements, const Address& address,
                    int count);

  Place place;
  std::function<Lines(Kernel&)> lines;
  Axis contiguous = Axis::kOuter;
  // Along that axis they come in fours, which are aligned and are inside or
  // outside together.
  bool in_fours = false;
};

struct Contraction {
  // Takes the name, the dtype, the output and the epilogue from the node.
  explicit Contraction(const PlacedNode& placed);

  int64_t results() const { return groups * rows * columns; }

  std::string name;
  tfn_dtype dtype;
  int64_t groups = 1, rows = 0, columns = 0, depth = 0;
  Factor a, b;
  // The result is [rows, groups, columns] if set, else [groups, rows, columns].
  bool groups_inside = false;
  // The depth is short and is one of few, so the code may depend on it.
  bool fixed_depth = false;
  // An element of `a` that is outside is no zero: it has no term at all, which
  // differs if its element of `b` is not finite. There is then no epilogue.
  bool skips_outside = false;
  Place output;
  fusion::Epilogue epilogue;
  // Those of fusion::kColumnSteps that the epilogue has, and their numbers.
  std::vector<std::pair<tfn_op, Place>> column_steps;
  std::optional<Place> residual;
};

// A factor with strides. `group_offset` gives the means to find a group's
// start.
Factor StridedFactor(
    Place place, int64_t outer_stride, int64_t inner_stride,
    std::function<std::function<Val(Val g)>(Kernel&)> group_offset);

// Workgroups stage tiles of both factors in shared memory.
void EmitTiled(Target& target, const Contraction& c);
// Each thread reads its own factors, which suits groups of few columns.
void EmitDirect(Target& target, const Contraction& c);

// For `skips_outside`, which EmitTiled ignores: computes its NaNs again. The
// groups must be inside.
void EmitRepair(Target& target, const Contraction& c);

// For the first two: the depth cut into parts, each summed by other threads.
class Parts {
 public:
  // About `wanted` parts, each a multiple of `unit` long.
  Parts(Target& target, const Contraction& c, int64_t wanted, int64_t unit);

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }

  // Gives the means to write some sums in a row, by their index in the result.
  // With one part, that applies the epilogue.
  using Writer = std::function<void(Val part, Val index, Vals sums)>;
  Writer WriterIn(Kernel& k, bool in_fours) const;
  // Adds the parts up, if there are several.
  void Finish() const;

 private:
  Target& target_;
  const Contraction& c_;
  int64_t count_, length_;
  Place partial_;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_KERNELS_CONTRACTION_H_
