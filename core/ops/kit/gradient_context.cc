#include "core/ops/kit/gradient_context.h"

#include <optional>

#include "core/ops/array/array.h"
#include "core/ops/math/math.h"

namespace tfn {
namespace {

// The axes of `whole` along which `part` was broadcast, if static shapes tell.
std::optional<Dims> BroadcastAxes(const PartialShape& part,
                                  const PartialShape& whole) {
  if (!part.has_rank() || !whole.has_rank()) return std::nullopt;
  Dims axes;
  for (int64_t axis = 0; axis < whole.rank(); ++axis) {
    const int64_t from_end = axis - whole.rank();
    const int64_t size = -from_end > part.rank() ? 1 : part.dim(from_end);
    if (size == kUnknown && whole.dim(axis) != 1) return std::nullopt;
    if (size == 1 && whole.dim(axis) != 1) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

void GradientContext::AddBroadcast(int i, absl::FunctionRef<Value()> part) {
  Add(i, [&]() -> Value {
    Value whole = part();
    const PartialShape shape = input(i).shape();
    if (const std::optional<Dims> axes = BroadcastAxes(shape, whole.shape())) {
      if (!axes->empty()) whole = ReduceSum(whole, *axes, true);
      return whole.rank() == shape.rank() ? whole
                                          : Reshape(whole, InputShape(i));
    }
    const Value sizes = InputShape(i);
    const Value axes = Apply("BroadcastGradientArgs", {sizes, Shape(whole)});
    return Reshape(ReduceSum(whole, axes, true), sizes);
  });
}

void PassGradient(GradientContext& c) {
  c.Add(0, [&] { return c.grad(); });
}

}  // namespace tfn
