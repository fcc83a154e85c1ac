// Rounds floats to the values that a few bits can hold, for training a model
// that will be quantized. The gradient passes straight through the rounding.

#include <array>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

// Where an op has its bounds, `min` and `max`.
enum class Bounds : uint8_t { kAttributes, kScalars, kPerChannel };

struct Family {
  Bounds bounds;
  std::string_view op, grad_op;
};

constexpr std::array<Family, 3> kFamilies = {{
    {Bounds::kAttributes, "FakeQuantWithMinMaxArgs",
     "FakeQuantWithMinMaxArgsGradient"},
    {Bounds::kScalars, "FakeQuantWithMinMaxVars",
     "FakeQuantWithMinMaxVarsGradient"},
    {Bounds::kPerChannel, "FakeQuantWithMinMaxVarsPerChannel",
     "FakeQuantWithMinMaxVarsPerChannelGradient"},
}};

// These let one formula serve for terms and for values.
using prim::Equal;
using prim::Less;
using prim::Like;
using prim::Select;
Term Floor(Term x) { return prim::Unary(TFN_OP_FLOOR, x); }
Term LogicalAnd(Term x, Term y) { return prim::And(x, y); }
Term Maximum(Term x, Term y) { return prim::Max(x, y); }
Term Minimum(Term x, Term y) { return prim::Min(x, y); }

// Evenly spaced values over the bounds, moved so that 0 is one of them. The
// order of the arithmetic is TensorFlow's, since it decides how a value that is
// near a half rounds.
template <typename T>
struct Levels {
  template <typename Context>
  Levels(const Context& c, const T& min, const T& max) {
    const double first = c.template attr<bool>("narrow_range") ? 1 : 0;
    const double last = (1 << c.template attr<int64_t>("num_bits")) - 1;
    step = (max - min) / (last - first);
    inverse = (last - first) / (max - min);
    const T place =
        Minimum(Maximum(first - min / step, Like(min, first)), Like(min, last));
    const T whole = Floor(place);
    const T zero =
        Select(Less(place - whole, Like(min, 0.5)), whole, whole + 1);
    low = (first - zero) * step;
    high = (last - zero) * step;
    is_unset = LogicalAnd(Equal(min, Like(min, 0)), Equal(max, Like(max, 0)));
  }

  T Nearest(const T& x, Bounds bounds) const {
    const T above = Maximum(Minimum(x, high), low) - low;
    const T steps = bounds == Bounds::kScalars ? above / step : above * inverse;
    const T zero = Floor(-low * inverse + 0.5);
    return Select(is_unset, Like(x, 0), Floor(steps - zero + 0.5) * step);
  }

  T step, inverse, low, high;
  T is_unset;  // Both bounds are 0, as a variable's may be before training.
};

// `operands` are `x` and then the bounds, unless those are attributes.
template <typename T, typename Context>
Levels<T> LevelsOf(const Context& c, absl::Span<const T> operands) {
  if (operands.size() > 1) return {c, operands[1], operands[2]};
  return {c, Like(operands[0], c.template attr<double>("min")),
          Like(operands[0], c.template attr<double>("max"))};
}

// Gives the shape of `x`, with what the bounds tell of it.
template <typename Context>
absl::StatusOr<PartialShape> Check(const Context& c, Bounds bounds,
                                   absl::Span<const PartialShape> shapes) {
  const int64_t bits = c.template attr<int64_t>("num_bits");
  if (bits < 2 || bits > 16)
    return InvalidArgument("num_bits must be from 2 to 16, but is ", bits);
  const PartialShape& x = shapes[0];
  if (bounds == Bounds::kAttributes) {
    const auto min = static_cast<float>(c.template attr<double>("min"));
    const auto max = static_cast<float>(c.template attr<double>("max"));
    if (min < max) return x;
    return InvalidArgument("min must be below max, but they are ", min, " and ",
                           max);
  }
  const bool per_channel = bounds == Bounds::kPerChannel;
  if (per_channel && x.rank() == 0)
    return InvalidArgument("a scalar has no channels");
  const PartialShape wanted = per_channel ? Dims{x.dim(-1)} : Dims();
  std::optional<PartialShape> both = wanted.Intersect(shapes[1]);
  if (both) both = both->Intersect(shapes[2]);
  if (!both) {
    return InvalidArgument("min and max must have the shape ", wanted,
                           ", but have ", shapes[1], " and ", shapes[2]);
  }
  if (!per_channel || !x.has_rank()) return x;
  Dims dims = x.dims();
  dims.back() = both->dim(0);
  return PartialShape(std::move(dims));
}

absl::Status Infer(InferContext& c, Bounds bounds) {
  std::vector<PartialShape> shapes(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) shapes[i] = c.shape(i);
  TFN_ASSIGN_OR_RETURN(c.output().shape, Check(c, bounds, shapes));
  return absl::OkStatus();
}

absl::Status Lower(LowerContext& c, Bounds bounds) {
  std::vector<Term> operands(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) operands[i] = c.input(i);
  return c.Output(LevelsOf<Term>(c, operands).Nearest(operands[0], bounds));
}

// For each element, which of `x`, `min` and `max` gets its gradient.
std::array<Value, 3> Receivers(const Levels<Value>& levels, const Value& x) {
  const Value is_set = LogicalNot(levels.is_unset);
  return {LogicalOr(levels.is_unset, LogicalAnd(GreaterEqual(x, levels.low),
                                                LessEqual(x, levels.high))),
          LogicalAnd(is_set, Less(x, levels.low)),
          LogicalAnd(is_set, Greater(x, levels.high))};
}

// The inputs are a gradient, and then those of the op that it is for.
Expansion ExpandGradient(const ExpandContext& c, Bounds bounds) {
  const Value& grad = c[0];
  const ValueSpan operands = c.inputs().subspan(1);
  std::vector<PartialShape> shapes;
  for (const Value& each : operands) shapes.push_back(each.shape());
  TFN_ASSIGN_OR_RETURN(const PartialShape shape, Check(c, bounds, shapes));
  if (!shape.Intersect(grad.shape())) {
    return InvalidArgument("the gradient must have shape ", shape, ", but has ",
                           grad.shape());
  }
  const std::array<Value, 3> receivers =
      Receivers(LevelsOf(c, operands), operands[0]);
  std::optional<Aux> axes;
  if (bounds == Bounds::kPerChannel) {
    axes = shape.has_rank() ? IntsConstant(AllAxes(shape.rank() - 1))
                            : Range(0, Rank(grad) - 1, 1);
  }
  Values parts;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value part = Select(receivers[i], grad, Like(grad, 0));
    parts.push_back(i == 0 ? part : ReduceSum(part, axes));
    if (i > 0 && axes && !shape.has_rank())
      parts.back() = EnsureShape(parts.back(), PartialShape::OfRank(1));
  }
  return parts;
}

void Gradient(GradientContext& c, const Family& family) {
  Values inputs = {c.grad()};
  inputs.insert(inputs.end(), c.inputs().begin(), c.inputs().end());
  const absl::StatusOr<Values> parts =
      ApplyN(family.grad_op, inputs, c.attrs());
  if (!parts.ok()) return c.Fail(parts.status());
  for (int i = 0; i < c.num_inputs(); ++i)
    c.Add(i, [&] { return (*parts)[i]; });
}

// No op has bounds for each row and rounds as these do, so this is the formula,
// plus a zero that has the op's gradient.
void Batch(BatchContext& c, Bounds bounds) {
  if (!c.is_batched_from(1)) return BatchLeadingAxes()(c);
  Values operands, fixed;
  for (int i = 0; i < c.num_inputs(); ++i) {
    operands.push_back(c.Aligned(i, c.row_rank(0)));
    fixed.push_back(StopGradient(operands.back()));
  }
  const Levels<Value> levels = LevelsOf<Value>(c, fixed);
  const std::array<Value, 3> receivers = Receivers(levels, fixed[0]);
  const Value zero = Select(
      receivers[1], operands[1] - fixed[1],
      Select(receivers[2], operands[2] - fixed[2], operands[0] - fixed[0]));
  c.SetOutput(levels.Nearest(fixed[0], bounds) +
              Select(IsFinite(zero), zero, Like(zero, 0)));
}

void Define(const Family& family) {
  const Bounds bounds = family.bounds;
  const bool has_inputs = bounds != Bounds::kAttributes;
  std::vector<AttrDef> attrs = {{"num_bits", 8}, {"narrow_range", false}};
  if (!has_inputs) {
    attrs.emplace_back("min", -6.0);
    attrs.emplace_back("max", 6.0);
  }
  RegisterOp({
      .name = family.op,
      .signature = has_inputs ? "inputs: float32, min: float32, max: float32 "
                                "-> outputs: float32"
                              : "inputs: float32 -> outputs: float32",
      .attrs = attrs,
      .infer = [bounds](InferContext& c) { return Infer(c, bounds); },
      .lower = [bounds](LowerContext& c) { return Lower(c, bounds); },
      .gradient = [&family](GradientContext& c) { Gradient(c, family); },
      .batch = [bounds](BatchContext& c) { Batch(c, bounds); },
  });
  RegisterExpansion(
      {.name = family.grad_op,
       .signature =
           has_inputs
               ? "gradients: float32, inputs: float32, min: float32, max: "
                 "float32 -> backprops_wrt_input: float32, backprop_wrt_min: "
                 "float32, backprop_wrt_max: float32"
               : "gradients: float32, inputs: float32 -> backprops: float32",
       .attrs = std::move(attrs)},
      [bounds](const ExpandContext& c) { return ExpandGradient(c, bounds); });
}

// Bare numbers become float32, whatever they look like.
using Floats = const Convertible&;

absl::StatusOr<Values> ApplyToFloats(std::string_view op,
                                     absl::Span<const Convertible> operands,
                                     int64_t num_bits, bool narrow_range,
                                     std::vector<NamedAttr> attrs = {}) {
  Values inputs;
  for (Floats each : operands) inputs.push_back(each.As(DType::kFloat32));
  attrs.push_back({"num_bits", num_bits});
  attrs.push_back({"narrow_range", narrow_range});
  return ApplyN(op, inputs, attrs);
}

Value Only(const absl::StatusOr<Values>& outputs) {
  return outputs.ok() ? outputs->front() : outputs.status();
}

// A file holds them as floats.
std::vector<NamedAttr> BoundAttrs(double min, double max) {
  return {{"min", double{static_cast<float>(min)}},
          {"max", double{static_cast<float>(max)}}};
}

const Registration kRegistration([] {
  for (const Family& family : kFamilies) Define(family);
  RegisterApi(
      {.names = "tf.quantization.fake_quant_with_min_max_args",
       .parameters =
           "inputs, min=-6, max=6, num_bits=8, narrow_range=False, name=None",
       .doc = "Rounds float32 to the nearest of `2 ** num_bits` evenly spaced "
              "values from `min` to `max`, or one fewer with `narrow_range`. "
              "They are first moved so that 0 is among them.\n\nThe gradient "
              "passes through where the input lies within them.",
       .example = "tf.quantization.fake_quant_with_min_max_args([0.4, 1.7, "
                  "9.0], 0, 3, 2) -> [0.0, 2.0, 3.0]"},
      [](Floats x, double min, double max, int64_t bits, bool narrow) {
        return Only(ApplyToFloats(kFamilies[0].op, {x}, bits, narrow,
                                  BoundAttrs(min, max)));
      });
  RegisterApi(
      {.names = "tf.quantization.fake_quant_with_min_max_vars",
       .parameters =
           "inputs, min, max, num_bits=8, narrow_range=False, name=None",
       .doc =
           "As `fake_quant_with_min_max_args`, with scalar tensors for bounds. "
           "Each gets the gradient of the inputs that lie beyond it.\n\nIf "
           "both are 0, so is the result, and the gradient passes through.",
       .example = "tf.quantization.fake_quant_with_min_max_vars([0.4, 1.7, "
                  "9.0], 0.0, 3.0, 2) -> [0.0, 2.0, 3.0]"},
      [](Floats x, Floats min, Floats max, int64_t bits, bool narrow) {
        return Only(
            ApplyToFloats(kFamilies[1].op, {x, min, max}, bits, narrow));
      });
  RegisterApi(
      {.names = "tf.quantization.fake_quant_with_min_max_vars_per_channel",
       .parameters =
           "inputs, min, max, num_bits=8, narrow_range=False, name=None",
       .doc = "As `fake_quant_with_min_max_vars`, with bounds for each index "
              "of the last axis.",
       .example = "tf.quantization.fake_quant_with_min_max_vars_per_channel([2."
                  "6, 2.6], [0.0, 0.0], [3.0, 6.0], 2) -> [3.0, 2.0]"},
      [](Floats x, Floats min, Floats max, int64_t bits, bool narrow) {
        return Only(
            ApplyToFloats(kFamilies[2].op, {x, min, max}, bits, narrow));
      });
  RegisterApi({.names = "tf.quantization.fake_quant_with_min_max_args_gradient",
               .parameters = "gradients, inputs, min=-6, max=6, num_bits=8, "
                             "narrow_range=False, name=None",
               .doc = "The gradient of `fake_quant_with_min_max_args`.",
               .example = "tf.quantization.fake_quant_with_min_max_args_"
                          "gradient([5.0, 5.0], [1.0, 9.0]) -> [5.0, 0.0]"},
              [](Floats grad, Floats x, double min, double max, int64_t bits,
                 bool narrow) {
                return Only(ApplyToFloats(kFamilies[0].grad_op, {grad, x}, bits,
                                          narrow, BoundAttrs(min, max)));
              });
  RegisterApi(
      {.names = "tf.quantization.fake_quant_with_min_max_vars_gradient",
       .parameters = "gradients, inputs, min, max, num_bits=8, "
                     "narrow_range=False, name=None",
       .doc = "The gradients of `fake_quant_with_min_max_vars`.",
       .example = "tf.quantization.fake_quant_with_min_max_vars_gradient(5.0, "
                  "9.0, 0.0, 3.0) -> [0.0, 0.0, 5.0]",
       .results = "FakeQuantWithMinMaxVarsGradient tf::BoundGradients: "
                  "backprops_wrt_input, backprop_wrt_min, backprop_wrt_max"},
      [](Floats grad, Floats x, Floats min, Floats max, int64_t bits,
         bool narrow) {
        return ApplyToFloats(kFamilies[1].grad_op, {grad, x, min, max}, bits,
                             narrow);
      });
  RegisterApi(
      {.names =
           "tf.quantization.fake_quant_with_min_max_vars_per_channel_gradient",
       .parameters = "gradients, inputs, min, max, num_bits=8, "
                     "narrow_range=False, name=None",
       .doc = "The gradients of `fake_quant_with_min_max_vars_per_channel`.",
       .example =
           "tf.quantization.fake_quant_with_min_max_vars_per_channel_gradient(["
           "5.0], [9.0], [0.0], [3.0]) -> [[0.0], [0.0], [5.0]]",
       .results = "FakeQuantWithMinMaxVarsPerChannelGradient "
                  "tf::ChannelBoundGradients: backprops_wrt_input, "
                  "backprop_wrt_min, backprop_wrt_max"},
      [](Floats grad, Floats x, Floats min, Floats max, int64_t bits,
         bool narrow) {
        return ApplyToFloats(kFamilies[2].grad_op, {grad, x, min, max}, bits,
                             narrow);
      });
});

}  // namespace
}  // namespace tfn
