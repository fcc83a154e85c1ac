#include "core/ops/image/formulas.h"

#include <algorithm>
#include <vector>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/trace.h"

namespace tfn::image {

absl::Status CheckImages(std::string_view function, const Value& images) {
  if (images.rank() == kUnknown || images.rank() >= 3) return images.status();
  return ValueError(function, ": an image needs the axes [height, width, ",
                    "channels], but has shape ", images.shape());
}

Value SliceFromEnd(const Value& x, int64_t axis, std::optional<int64_t> start,
                   std::optional<int64_t> stop, int64_t step) {
  std::vector<Subscript> subscripts(1 - axis);
  subscripts[0].kind = Subscript::Kind::kEllipsis;
  if (start) subscripts[1].start = *start;
  if (stop) subscripts[1].stop = *stop;
  subscripts[1].step = step;
  return GetItem(x, subscripts);
}

std::optional<double> KnownNumber(const Value& x) {
  if (x.rank() != 0 || !IsIn(x.dtype(), kReals)) return std::nullopt;
  const Tensor known = x.static_value();
  return known ? std::optional(DoubleAt(known, 0)) : std::nullopt;
}

Value Folded(ValueSpan inputs, absl::FunctionRef<Value(ValueSpan)> formula) {
  Values known;
  for (const Value& input : inputs) {
    Tensor value = input.static_value();
    if (!value) return formula(inputs);
    known.emplace_back(std::move(value));
  }
  TFN_ASSIGN_OR_RETURN(Tensor result, [&] {
    const Trace::Scope at_once(nullptr);
    return formula(known).ToHost();
  }());
  return Constant(std::move(result));
}

absl::Status Expect(const Value& holds, const absl::Status& error) {
  TFN_RETURN_IF_ERROR(holds.status());
  const Tensor known = holds.static_value();
  if (!known) return Require(holds, error.message());
  return std::ranges::count(known.elements<bool>(), false) == 0
             ? absl::OkStatus()
             : error;
}

Value PixelsAt(const Value& images, const Value& y, const Value& x,
               const Value& fill) {
  const Value batch = SizeAlong(images, 0);
  const Value height = SizeAlong(images, 1);
  const Value width = SizeAlong(images, 2);
  const auto within = [](const Value& at, const Value& size) {
    return LogicalAnd(GreaterEqual(at, Like(at, 0)),
                      Less(at, Cast(size, at.dtype())));
  };
  const Value inside = LogicalAnd(within(y, height), within(x, width));
  const auto index = [&](const Value& at) {
    return Cast(Select(inside, at, 0), DType::kInt32);
  };
  const Value places = index(y) * width + index(x);
  const Value pixels = Gather(
      Reshape(images, Stack({batch, height * width, SizeAlong(images, 3)})),
      BroadcastTo(places,
                  Stack({batch, SizeAlong(places, 1), SizeAlong(places, 2)})),
      1, 1);
  return Select(ExpandDims(inside, -1), pixels, fill);
}

}  // namespace tfn::image
