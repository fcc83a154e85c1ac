#include "core/ops/nn/sizes.h"

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

// Sees `x` as [first, second, rest], and swaps the first two.
Value SwapParts(const Value& x, const Value& first, const Value& second,
                const Value& rest) {
  for (const Value& size : {first, second}) {
    const Tensor known = size.static_value();
    if (known && IntAt(known, 0) == 1) return x;
  }
  return Transpose(Reshape(x, Stack({first, second, rest})), Dims{1, 0, 2});
}

// How many elements of a row of these sizes lie in each step before the place,
// and behind it.
std::pair<Value, Value> Around(ValueSpan sizes, const RowPlace& place) {
  return {SizeProduct({SizeProduct(sizes.first(place.axis)), place.groups}),
          SizeProduct({SizeQuotient(sizes[place.axis], place.groups),
                       SizeProduct(sizes.subspan(place.axis + 1))})};
}

}  // namespace

Values SizesOf(const Value& x) {
  Values sizes;
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    sizes.push_back(SizeAlong(x, axis));
  return sizes;
}

Value SizeProduct(ValueSpan sizes) {
  Dims known;
  Value product;
  for (const Value& size : sizes) {
    if (const Tensor number = size.static_value()) {
      known.push_back(IntAt(number, 0));
    } else {
      product = product.is_null() ? size : product * size;
    }
  }
  TFN_RETURN_IF_ERROR(CheckShape(known));
  Value factor = CountsAsInt32(IntConstant(NumElements(known)));
  if (product.is_null()) return factor;
  return NumElements(known) == 1 ? product : product * factor;
}

Value SizeQuotient(const Value& size, const Value& divisor) {
  const Tensor above = size.static_value();
  const Tensor below = divisor.static_value();
  if (below && IntAt(below, 0) == 1) return size;
  if (above && below && IntAt(below, 0) != 0)
    return IntConstant(IntAt(above, 0) / IntAt(below, 0));
  return FloorDiv(size, divisor);
}

Value RowsIntoAxis(const Value& x, const RowPlace& place) {
  TFN_RETURN_IF_ERROR(x.status());
  if (x.rank() < place.axis + 2)
    return InvalidArgument("rows of ", x.shape(), " have no axis ", place.axis);
  Values sizes = SizesOf(x);
  const Value rows = sizes[0];
  sizes.erase(sizes.begin());
  const auto [before, behind] = Around(sizes, place);
  sizes[place.axis] = SizeProduct({rows, sizes[place.axis]});
  return Reshape(SwapParts(x, rows, before, behind), Stack(sizes));
}

Value RowsOutOfAxis(const Value& x, const RowPlace& place, const Value& rows,
                    const Value& n) {
  TFN_RETURN_IF_ERROR(x.status());
  if (x.rank() <= place.axis)
    return InvalidArgument("the shape ", x.shape(), " has no axis ",
                           place.axis);
  Values sizes = SizesOf(x);
  sizes[place.axis] = n;
  const auto [before, behind] = Around(sizes, place);
  sizes.insert(sizes.begin(), rows);
  return Reshape(SwapParts(x, before, rows, behind), Stack(sizes));
}

}  // namespace tfn
