// Python's subscripts, as the bounds and masks of the strided ops.

#include <limits>
#include <utility>

#include "core/ops/array/slice_host.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"

namespace tfn {
namespace {

// A huge uint64 is clamped, as a cast would make it count from the end.
Value AsBound(const Value& bound, DType dtype) {
  if (bound.dtype() != DType::kUInt64) return Cast(bound, dtype);
  const Tensor most =
      Tensor::Scalar<uint64_t>(std::numeric_limits<int64_t>::max());
  return Cast(Minimum(bound, Constant(most)), dtype);
}

// One of the three vectors of a subscript's bounds.
Value BoundsOf(absl::Span<const Subscript> subscripts,
               Subscript::Bound Subscript::* which, int64_t fallback,
               DType dtype) {
  Dims numbers;
  bool has_tensor = false;
  for (const Subscript& subscript : subscripts) {
    const auto* const number = std::get_if<int64_t>(&(subscript.*which));
    numbers.push_back(number != nullptr ? *number : fallback);
    has_tensor |= std::holds_alternative<Value>(subscript.*which);
  }
  if (!has_tensor)
    return Constant(TensorOfInts(dtype, {std::ssize(numbers)}, numbers));
  Values parts;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const auto* const tensor = std::get_if<Value>(&(subscripts[i].*which));
    parts.push_back(tensor != nullptr
                        ? AsBound(*tensor, dtype)
                        : Constant(TensorOfInts(dtype, {}, {numbers[i]})));
  }
  return Stack(parts);
}

// Applies a strided op to `x`, the subscripts' bounds, and `value` if given.
Value ApplyStrided(std::string_view op, const Value& x,
                   absl::Span<const Subscript> subscripts,
                   const Value& value = {}) {
  if (subscripts.size() >= 32)
    return ValueError("a subscript has too many parts");
  DType dtype = DType::kInt32;
  for (const Subscript& subscript : subscripts) {
    for (const Subscript::Bound* bound :
         {&subscript.start, &subscript.stop, &subscript.step}) {
      const auto* const number = std::get_if<int64_t>(bound);
      if (number != nullptr && !std::in_range<int32_t>(*number))
        dtype = DType::kInt64;
      const auto* const tensor = std::get_if<Value>(bound);
      if (tensor == nullptr) continue;
      TFN_RETURN_IF_ERROR(tensor->status());
      if (!IsInteger(tensor->dtype()) || tensor->rank() > 0) {
        return TypeError(
            "an index must be an integer scalar, a slice, an ellipsis or None, "
            "but is ",
            tensor->spec().ToString(), ". For many indices, use gather.");
      }
      if (SizeOf(tensor->dtype()) == 8 || tensor->dtype() == DType::kUInt32)
        dtype = DType::kInt64;
    }
  }
  const auto mask = [&](auto holds) {
    int64_t bits = 0;
    for (size_t i = 0; i < subscripts.size(); ++i)
      bits |= int64_t{holds(subscripts[i])} << i;
    return bits;
  };
  using enum Subscript::Kind;
  Values inputs = {x, BoundsOf(subscripts, &Subscript::start, 0, dtype),
                   BoundsOf(subscripts, &Subscript::stop, 0, dtype),
                   BoundsOf(subscripts, &Subscript::step, 1, dtype)};
  if (!value.is_null()) inputs.push_back(value);
  const auto of_kind = [&](Subscript::Kind kind) {
    return mask([&](const Subscript& s) { return s.kind == kind; });
  };
  const auto without = [&](Subscript::Bound Subscript::* bound) {
    return of_kind(kSlice) &
           mask([&](const Subscript& s) { return (s.*bound).index() == 0; });
  };
  return Apply(op, inputs,
               {{"begin_mask", without(&Subscript::start)},
                {"end_mask", without(&Subscript::stop)},
                {"ellipsis_mask", of_kind(kEllipsis)},
                {"new_axis_mask", of_kind(kNewAxis)},
                {"shrink_axis_mask", of_kind(kIndex)}});
}

// The boolean mask that is the whole subscript, or null.
const Value* MaskOf(absl::Span<const Subscript> subscripts) {
  if (subscripts.size() != 1 || subscripts[0].kind != Subscript::Kind::kIndex)
    return nullptr;
  const auto* const index = std::get_if<Value>(&subscripts[0].start);
  return index != nullptr && index->dtype() == DType::kBool ? index : nullptr;
}

}  // namespace

Value GetItem(const Value& x, absl::Span<const Subscript> subscripts) {
  if (const Value* mask = MaskOf(subscripts)) return BooleanMask(x, *mask);
  if (Tensor part = SubscriptAtOnce(x.tensor(), subscripts)) return part;
  return ApplyStrided("StridedSlice", x, subscripts);
}

Value GetItem(const Value& x, const Value& index) {
  return GetItem(x, {Subscript{Subscript::Kind::kIndex, index}});
}

Value AssignItem(const Value& handle, absl::Span<const Subscript> subscripts,
                 const Value& value) {
  if (const Value* mask = MaskOf(subscripts)) {
    const Value shape =
        Shape(BooleanMask(ReadVariable(handle), *mask), DType::kInt64);
    return ScatterNdUpdateVariable(handle, Where(*mask),
                                   BroadcastTo(value, shape));
  }
  return ApplyStrided("ResourceStridedSliceAssign", handle, subscripts, value);
}

}  // namespace tfn
