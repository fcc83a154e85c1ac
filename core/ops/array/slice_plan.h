// What the bounds and masks of a StridedSlice select on each axis.

#ifndef CORE_OPS_ARRAY_SLICE_PLAN_H_
#define CORE_OPS_ARRAY_SLICE_PLAN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/graph/graph.h"

namespace tfn {

struct SlicePlan {
  // Which of the three bounds.
  enum Bound : int8_t { kNone = -1, kBegin, kEnd, kStrides };

  struct Axis {
    int64_t start = 0;
    int64_t size = kUnknown;
    int64_t step = 1;
    // For a single index that is known only at run time, its place in `begin`.
    int64_t index_at = -1;
    // Likewise for steps of 1 between two bounds that are not both known.
    int64_t window_at = -1;
  };

  // One for each axis of the input, if the plan has a rank.
  std::vector<Axis> axes;
  PartialShape result;
  // A bound with an unknown element that more than a single index depends on.
  Bound missing = kNone;
};

// As Python slices a sequence of length `size`. A bound may be left out.
SlicePlan::Axis SliceOfAxis(std::optional<int64_t> begin,
                            std::optional<int64_t> end, int64_t step,
                            int64_t size);

absl::StatusOr<SlicePlan> PlanSlice(const Node& node, const PartialShape& input,
                                    const ValueInfo& begin,
                                    const ValueInfo& end,
                                    const ValueInfo& strides);

// The shape from which a `value` is broadcast to a `slice` that it is assigned
// to: its own, without the leading axes of size 1 that the slice lacks.
absl::StatusOr<PartialShape> ShapeToBroadcast(const PartialShape& value,
                                              const PartialShape& slice);

}  // namespace tfn

#endif  // CORE_OPS_ARRAY_SLICE_PLAN_H_
