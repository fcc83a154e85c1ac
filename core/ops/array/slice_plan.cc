#include "core/ops/array/slice_plan.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "core/graph/infer.h"

namespace tfn {

SlicePlan::Axis SliceOfAxis(std::optional<int64_t> begin,
                            std::optional<int64_t> end, int64_t step,
                            int64_t size) {
  step = std::max(step, kNoValue + 1);
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = step > 0 ? size : size - 1;
  const auto place = [&](std::optional<int64_t> bound, int64_t fallback) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, low, high)
                 : fallback;
  };
  const int64_t first = place(begin, step > 0 ? low : high);
  const int64_t stop = place(end, step > 0 ? high : low);
  const int64_t span = step > 0 ? stop - first : first - stop;
  return {first, span <= 0 ? 0 : (span - 1) / std::abs(step) + 1, step};
}

absl::StatusOr<SlicePlan> PlanSlice(const Node& node, const PartialShape& input,
                                    const ValueInfo& begin,
                                    const ValueInfo& end,
                                    const ValueInfo& strides) {
  std::optional<PartialShape> layout = PartialShape::OfRank(1);
  for (const ValueInfo* bound : {&begin, &end, &strides}) {
    if (layout) layout = layout->Intersect(bound->shape);
  }
  if (!layout || layout->dim(0) > kMaxRank) {
    return InvalidArgument(
        "begin, end and strides must be short vectors of one length, but have "
        "shapes ",
        begin.shape, ", ", end.shape, " and ", strides.shape);
  }
  const int64_t count = layout->dim(0);
  if (count == kUnknown || !input.has_rank()) return SlicePlan();
  const std::array<Dims, 3> bounds = {
      PartialIntsOf(begin).value_or(Dims(count, kNoValue)),
      PartialIntsOf(end).value_or(Dims(count, kNoValue)),
      PartialIntsOf(strides).value_or(Dims(count, kNoValue))};
  const auto has = [&](std::string_view mask, int64_t i) {
    return (static_cast<uint64_t>(node.attr<int64_t>(mask)) >> i & 1) != 0;
  };

  int64_t indexed = 0;
  int64_t ellipses = 0;
  for (int64_t i = 0; i < count; ++i) {
    ellipses += has("ellipsis_mask", i) ? 1 : 0;
    indexed += has("ellipsis_mask", i) || has("new_axis_mask", i) ? 0 : 1;
  }
  if (ellipses > 1)
    return InvalidArgument("a subscript can have only one ellipsis");
  if (indexed > input.rank()) {
    return InvalidArgument("too many indices (", indexed, ") for shape ",
                           input);
  }

  SlicePlan plan;
  Dims result;
  const auto take_whole = [&](int64_t axes) {
    for (; axes > 0; --axes) {
      result.push_back(input.dim(std::ssize(plan.axes)));
      plan.axes.push_back({.size = result.back()});
    }
  };
  for (int64_t i = 0; i < count; ++i) {
    if (has("ellipsis_mask", i)) {
      take_whole(input.rank() - indexed);
      continue;
    }
    if (has("new_axis_mask", i)) {
      result.push_back(1);
      continue;
    }
    const int64_t size = input.dim(std::ssize(plan.axes));
    const int64_t first = bounds[SlicePlan::kBegin][i];
    const int64_t step = bounds[SlicePlan::kStrides][i];
    if (step == 0) return InvalidArgument("a slice's step cannot be 0");
    if (has("shrink_axis_mask", i)) {
      if (first != kNoValue && size != kUnknown &&
          (first < -size || first >= size)) {
        return InvalidArgument("slice index ", first, " of axis ",
                               plan.axes.size(), " is out of bounds for shape ",
                               input);
      }
      plan.axes.push_back(
          first == kNoValue
              ? SlicePlan::Axis{.size = 1, .index_at = i}
              : SlicePlan::Axis{first < 0 ? first + size : first, 1});
      continue;
    }
    std::optional<int64_t> from;
    std::optional<int64_t> to;
    if (!has("begin_mask", i)) from = first;
    if (!has("end_mask", i)) to = bounds[SlicePlan::kEnd][i];
    // In an int64 constant, the least number is a bound like any other.
    SlicePlan::Bound missing = SlicePlan::kNone;
    if (to == kNoValue && !end.constant) missing = SlicePlan::kEnd;
    if (from == kNoValue && !begin.constant) missing = SlicePlan::kBegin;
    if (step == kNoValue && !strides.constant) missing = SlicePlan::kStrides;
    if (missing != SlicePlan::kNone) plan.missing = missing;
    plan.axes.push_back(missing == SlicePlan::kNone && size != kUnknown
                            ? SliceOfAxis(from, to, step, size)
                            : SlicePlan::Axis());
    if (missing != SlicePlan::kNone && from && to && step == 1) {
      plan.axes.back().window_at = i;
    }
    result.push_back(plan.axes.back().size);
  }
  take_whole(input.rank() - std::ssize(plan.axes));
  plan.result = std::move(result);
  return plan;
}

absl::StatusOr<PartialShape> ShapeToBroadcast(const PartialShape& value,
                                              const PartialShape& slice) {
  if (!value.has_rank() || !slice.has_rank()) return PartialShape();
  for (int64_t i = 1; i <= value.rank(); ++i) {
    const int64_t size = value.dim(-i);
    const int64_t wanted = i <= slice.rank() ? slice.dim(-i) : 1;
    if (size == 1 || size == wanted || size == kUnknown || wanted == kUnknown)
      continue;
    return ValueError("the slice has shape ", slice, ", but the value has ",
                      value, ", which cannot be broadcast to it");
  }
  return PartialShape(
      DimsView(value.dims()).last(std::min(value.rank(), slice.rank())));
}

}  // namespace tfn
