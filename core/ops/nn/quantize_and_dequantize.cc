// Rounds floats to the multiples of a step that integers of a few bits can
// hold. Unlike in fake_quant.cc, 0 is always the integer 0.

#include <limits>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

// For an attribute that only some versions of the op have.
template <typename T>
T AttrOr(C c, std::string_view name, T fallback) {
  return c.op().FindAttr(name) < 0 ? fallback : c.attr<T>(name);
}

// The bounds are scalars, or have one number for each place along an axis.
class Channels {
 public:
  Channels(C c, Value x)
      : x_(std::move(x)), axis_(AttrOr<int64_t>(c, "axis", -1)) {}

  Value Spread(const Value& bound) const {
    return axis_ == -1 ? Reshape(bound, Dims()) : AlongAxis(bound, axis_, x_);
  }
  // One number for each channel of a tensor like `x`.
  Value Reduce(decltype(&ReduceSum) reduce, const Value& all) const {
    if (axis_ == -1) return reduce(all, {}, false);
    return reduce(SwapAxes(all, axis_, 0), Range(1, Rank(all), 1), false);
  }

 private:
  Value x_;
  int64_t axis_;
};

Value Within(const Value& x, const Value& min, const Value& max) {
  return LogicalAnd(GreaterEqual(x, min), LessEqual(x, max));
}

Expansion QuantizeAndDequantize(C c) {
  const bool is_signed = c.attr<bool>("signed_input");
  const bool is_given = c.attr<bool>("range_given");
  const int64_t fixed_bits = AttrOr<int64_t>(c, "num_bits", 8);
  const std::string mode = AttrOr<std::string>(c, "round_mode", "HALF_TO_EVEN");
  if (fixed_bits < 1 || fixed_bits > 62)
    return InvalidArgument("num_bits must be in [1, 62], but is ", fixed_bits);
  if (mode != "HALF_TO_EVEN" && mode != "HALF_UP")
    return InvalidArgument("there is no round_mode ", mode);

  const Value x = StopGradient(c[0]);
  const Channels channels(c, x);
  const auto bound = [&](int input, decltype(&ReduceSum) reduce) {
    return channels.Spread(is_given ? StopGradient(c[input])
                                    : channels.Reduce(reduce, x));
  };
  const Value min = bound(1, ReduceMin), max = bound(2, ReduceMax);
  const Value bits = c.inputs().size() == 4
                         ? Cast(c[3], DType::kInt64)
                         : Constant(Tensor::Scalar(fixed_bits));
  const Value count =
      Apply("LeftShift", {Like(bits, 1), bits - (is_signed ? 1 : 0)});
  const Value last = Cast(count - 1, x.dtype());
  const Value first =
      is_signed
          ? Cast((c.attr<bool>("narrow_range") ? 1 : 0) - count, x.dtype())
          : Like(x, 0);

  // The bound that needs the larger step decides, and the other is moved.
  const auto scale_for = [&](const Value& level, const Value& limit) {
    return Select(Greater(level * limit, Like(x, 0)), level / limit,
                  std::numeric_limits<double>::infinity());
  };
  const Value by_min = scale_for(first, min), by_max = scale_for(last, max);
  const Value min_decides = Less(by_min, by_max);
  const Value scale = Minimum(by_min, by_max);
  const Value step = Select(min_decides, min / first, max / last);
  const Value inside =
      is_given ? Maximum(Minimum(x, Select(min_decides, last * step, max)),
                         Select(min_decides, min, first * step))
               : x;
  const Value scaled = inside * Select(IsInf(scale), Like(x, 0), scale);
  const Value rounded =
      (mode == "HALF_UP" ? Floor(scaled + 0.5) : Apply("Rint", {scaled})) *
      step;

  // The gradient passes straight through, and in V4 only within the bounds.
  const bool is_masked = is_given && c.op().name.ends_with("V4");
  return rounded +
         Select(is_masked ? Within(x, min, max) : IsFinite(x), c[0] - x, 0);
}

Expansion GradientWithinBounds(C c) {
  const Value &grad = c[0], &x = c[1];
  const Channels channels(c, x);
  const Value min = channels.Spread(c[2]), max = channels.Spread(c[3]);
  return Values{Select(Within(x, min, max), grad, 0), ZerosLike(c[2]),
                ZerosLike(c[3])};
}

const Registration kRegistration([] {
  const AttrDef is_signed = {"signed_input", true};
  const AttrDef narrow = {"narrow_range", false};
  const AttrDef axis = {"axis", -1};
  for (const char* name :
       {"QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"}) {
    RegisterExpansion(
        {.name = name,
         .signature = "input: T, input_min: T, input_max: T -> output: T",
         .types = {{"T", kFloats}},
         .attrs = {is_signed,
                   narrow,
                   axis,
                   {"range_given", false},
                   {"num_bits", 8},
                   {"round_mode", "HALF_TO_EVEN"}}},
        QuantizeAndDequantize);
  }
  RegisterExpansion({.name = "QuantizeAndDequantizeV3",
                     .signature = "input: T, input_min: T, input_max: T, "
                                  "num_bits: int32 -> output: T",
                     .types = {{"T", kFloats}},
                     .attrs = {is_signed, narrow, axis, {"range_given", true}}},
                    QuantizeAndDequantize);
  RegisterExpansion(
      {.name = "QuantizeAndDequantizeV4Grad",
       .signature = "gradients: T, input: T, input_min: T, input_max: T -> "
                    "input_backprop: T, input_min_backprop: T, "
                    "input_max_backprop: T",
       .types = {{"T", kFloats}},
       .attrs = {axis}},
      GradientWithinBounds);
});

}  // namespace
}  // namespace tfn
