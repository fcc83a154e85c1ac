#include "core/ops/array/slice_host.h"

#include <array>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "core/ops/array/slice_plan.h"
#include "core/ops/state/effects.h"
#include "core/tensor/elements.h"
#include "core/tensor/strided.h"
#include "core/tensor/variable.h"
#include "core/threads/long_work.h"
#include "core/trace/recorder.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

using Axes = absl::Span<const SlicePlan::Axis>;

constexpr size_t kLongCopyBytes = 128 << 10;

bool IsOnHost(const Tensor& x) {
  return IsPlain(x.dtype()) && x.memory() == nullptr;
}

absl::StatusOr<Tensor> CopySlice(const Tensor& x, Axes axes, DimsView shape) {
  TFN_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(x.dtype(), shape));
  LongWork work;
  if (result.bytes() > kLongCopyBytes) work.Begin();
  std::array<int64_t, kMaxRank> sizes;
  std::array<int64_t, kMaxRank> strides;
  int64_t offset = 0;
  int64_t stride = 1;
  for (size_t i = axes.size(); i-- > 0; stride *= x.shape()[i]) {
    sizes[i] = axes[i].size;
    strides[i] = sizes[i] > 1 ? stride * axes[i].step : 0;
    offset += stride * axes[i].start;
  }
  CopyStrided(x, offset, {strides.data(), axes.size()},
              {sizes.data(), axes.size()}, result);
  return result;
}

// The indices are data, so what is compiled depends only on the sizes.
absl::StatusOr<Tensor> GatherSlice(const Tensor& x, Axes axes, DimsView shape) {
  if (NumElements(shape) == 0) return x.View(x.dtype(), shape);
  const UnrecordedScope unrecorded;
  Value part = x;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    if (axes[i].size == x.shape()[i] && axes[i].step == 1) continue;
    Dims indices(axes[i].size);
    for (int64_t k = 0; k < axes[i].size; ++k) {
      indices[k] = axes[i].start + k * axes[i].step;
    }
    part = Gather(part, indices, i);
  }
  TFN_RETURN_IF_ERROR(part.status());
  return part.tensor().View(x.dtype(), shape);
}

// Returns false for a bound that is neither left out nor a number at hand.
bool ReadBound(const Subscript::Bound& bound, std::optional<int64_t>& number) {
  if (const auto* given = std::get_if<int64_t>(&bound)) {
    number = *given;
  } else if (const auto* value = std::get_if<Value>(&bound)) {
    const Tensor& tensor = value->tensor();
    if (!tensor || !IsIn(tensor.dtype(), kIndices) || tensor.rank() != 0 ||
        tensor.memory() != nullptr) {
      return false;
    }
    number = IntAt(tensor, 0);
  }
  return true;
}

// The plan of a strided op, whose bounds are inputs 1 to 3.
absl::StatusOr<SlicePlan> PlanOnHost(HostContext& c, DimsView whole) {
  std::array<ValueInfo, 3> bounds;
  for (int i = 0; i < 3; ++i) {
    TFN_ASSIGN_OR_RETURN(const Tensor bound, c.OnHost(1 + i));
    bounds[i] = {TensorSpec::Of(bound), bound};
  }
  TFN_ASSIGN_OR_RETURN(SlicePlan plan, PlanSlice(c.node(), whole, bounds[0],
                                                 bounds[1], bounds[2]));
  for (const SlicePlan::Axis& axis : plan.axes) {
    if (axis.index_at < 0) continue;
    return InvalidArgument("slice index ", kNoValue,
                           " is out of bounds for shape ", ShapeText(whole));
  }
  TFN_RETURN_IF_ERROR(CheckShape(plan.result.dims()));
  return plan;
}

// One row of coordinates for each of the `count` places that `axes` select.
absl::StatusOr<Tensor> CoordinatesOf(Axes axes, int64_t count) {
  const int64_t depth = std::ssize(axes);
  TFN_ASSIGN_OR_RETURN(Tensor all,
                       Tensor::Allocate(DType::kInt64, {count, depth}));
  int64_t* out = all.mutable_elements<int64_t>().data();
  Dims at(depth, 0);
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t i = 0; i < depth; ++i)
      *out++ = axes[i].start + at[i] * axes[i].step;
    for (int64_t i = depth; i-- > 0 && ++at[i] == axes[i].size;) at[i] = 0;
  }
  return all;
}

// Only the shape: a value that is held elsewhere would be copied to be written.
absl::StatusOr<Dims> ShapeOfVariable(const Tensor& handle) {
  TFN_ASSIGN_OR_RETURN(const Variable* variable,
                       handle.checked_object<Variable>());
  TFN_ASSIGN_OR_RETURN(const Tensor value, variable->Read());
  return value.shape();
}

}  // namespace

absl::Status RunStridedSlice(HostContext& c) {
  const Tensor& x = c.input(0);
  TFN_ASSIGN_OR_RETURN(const SlicePlan plan, PlanOnHost(c, x.shape()));
  return c.Output((IsOnHost(x) ? CopySlice : GatherSlice)(x, plan.axes,
                                                          plan.result.dims()));
}

// As a scatter, whose indices are data, so that what is compiled depends only
// on the sizes.
absl::Status RunSliceAssignment(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dims whole, ShapeOfVariable(c.input(0)));
  TFN_ASSIGN_OR_RETURN(const SlicePlan plan, PlanOnHost(c, whole));
  const Tensor& given = c.input(4);
  TFN_ASSIGN_OR_RETURN(const PartialShape shape,
                       ShapeToBroadcast(given.shape(), plan.result));
  if (plan.result.num_elements() == 0) return absl::OkStatus();

  // The last axes that are taken whole need no coordinates.
  Axes axes = plan.axes;
  while (!axes.empty() && axes.back().step == 1 &&
         axes.back().size == whole[axes.size() - 1]) {
    axes.remove_suffix(1);
  }
  Dims rows(whole.begin() + axes.size(), whole.end());
  rows.insert(rows.begin(), plan.result.num_elements() / NumElements(rows));
  TFN_ASSIGN_OR_RETURN(const Tensor coordinates, CoordinatesOf(axes, rows[0]));

  const UnrecordedScope unrecorded;
  Value value = given.View(given.dtype(), shape.dims());
  if (given.num_elements() != plan.result.num_elements())
    value = BroadcastTo(value, plan.result.dims());
  TFN_RETURN_IF_ERROR(value.status());
  return ScatterNdUpdateVariable(Value(c.input(0)), Value(coordinates),
                                 value.tensor().View(given.dtype(), rows))
      .status();
}

Tensor SubscriptAtOnce(const Tensor& x,
                       absl::Span<const Subscript> subscripts) {
  using enum Subscript::Kind;
  if (!x || !IsOnHost(x) || Trace::Current() != nullptr ||
      Recorder::Current() != nullptr) {
    return {};
  }
  int64_t unnamed = x.rank();  // The axes that an ellipsis stands for.
  int ellipses = 0;
  for (const Subscript& subscript : subscripts) {
    if (subscript.kind == kIndex || subscript.kind == kSlice) --unnamed;
    if (subscript.kind == kEllipsis) ++ellipses;
  }
  if (unnamed < 0 || ellipses > 1 || subscripts.size() >= 32) return {};

  absl::InlinedVector<SlicePlan::Axis, 6> axes;
  Dims shape;
  const auto take_unnamed = [&] {
    for (; unnamed > 0; --unnamed) {
      shape.push_back(x.shape()[axes.size()]);
      axes.push_back({.size = shape.back()});
    }
  };
  for (const Subscript& subscript : subscripts) {
    if (subscript.kind == kEllipsis) take_unnamed();
    if (subscript.kind == kNewAxis) shape.push_back(1);
    if (subscript.kind == kEllipsis || subscript.kind == kNewAxis) continue;
    std::optional<int64_t> start;
    std::optional<int64_t> stop;
    std::optional<int64_t> step;
    if (!ReadBound(subscript.start, start) ||
        !ReadBound(subscript.stop, stop) || !ReadBound(subscript.step, step) ||
        step == 0) {
      return {};
    }
    const int64_t size = x.shape()[axes.size()];
    if (subscript.kind == kSlice) {
      axes.push_back(SliceOfAxis(start, stop, step.value_or(1), size));
      shape.push_back(axes.back().size);
    } else if (start && *start >= -size && *start < size) {
      axes.push_back({*start < 0 ? *start + size : *start, 1});
    } else {
      return {};
    }
  }
  take_unnamed();
  return CopySlice(x, axes, shape).value_or(Tensor());
}

}  // namespace tfn
