// Max and average pools.

#include <array>
#include <cmath>
#include <limits>

#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/window.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

// The ops for images, or for volumes.
struct Family {
  int64_t rank;
  std::string_view max, max_grad, max_grad_grad, average, average_grad;
};

constexpr std::array<Family, 2> kFamilies = {{
    {4, "MaxPool", "MaxPoolGrad", "MaxPoolGradGrad", "AvgPool", "AvgPoolGrad"},
    {5, "MaxPool3D", "MaxPool3DGrad", "MaxPool3DGradGrad", "AvgPool3D",
     "AvgPool3DGrad"},
}};

// The window over an image that is the first input.
absl::StatusOr<Window> InferWindow(InferContext& c, int64_t rank) {
  TFN_ASSIGN_OR_RETURN(const PartialShape image, c.ShapeOfRank(0, rank));
  return Window::For(c.node(), image);
}

absl::Status InferPool(InferContext& c, int64_t rank) {
  TFN_ASSIGN_OR_RETURN(const Window window, InferWindow(c, rank));
  return c.Output(window.InFormat(window.Pooled()));
}

// The inputs are the image, its maxima and a gradient of one of the two.
absl::Status InferMaxPoolGrad(InferContext& c, int64_t rank, bool gives_image) {
  TFN_ASSIGN_OR_RETURN(const Window window, InferWindow(c, rank));
  TFN_RETURN_IF_ERROR(window.CheckResult(c.shape(1), window.Pooled()));
  if (!c.shape(2).Intersect(c.shape(gives_image ? 1 : 0))) {
    return InvalidArgument("the gradient must have shape ",
                           c.shape(gives_image ? 1 : 0), ", but has ",
                           c.shape(2));
  }
  return c.Output(
      window.InFormat(gives_image ? window.image() : window.Pooled()));
}

absl::Status InferAvgPoolGrad(InferContext& c, int64_t rank) {
  TFN_ASSIGN_OR_RETURN(const PartialShape image, SizesOfRank(c, 0, rank));
  TFN_ASSIGN_OR_RETURN(const Window window, Window::For(c.node(), image));
  TFN_RETURN_IF_ERROR(window.CheckResult(c.shape(1), window.Pooled()));
  return c.Output(image);
}

Term Pool(tfn_op op, const Window& stage, Term x) {
  return x.builder().Emit(op, {prim::Reshape(x, stage.image())}, stage.Params(),
                          {x.dtype(), stage.Pooled()});
}

absl::Status LowerPool(LowerContext& c, tfn_op op) {
  TFN_ASSIGN_OR_RETURN(const Window window,
                       Window::For(c.node(), c.info(0).shape));
  Term x = window.ToChannelsLast(c.input(0));
  for (const Window& stage : window.Stages()) {
    if (IsFloat(x.dtype())) {
      x = Pool(op, stage, x);
      continue;
    }
    const int bits = static_cast<int>(8 * SizeOf(x.dtype()));
    const double least =
        IsIn(x.dtype(), kSigned) ? -std::ldexp(1.0, bits - 1) : 0;
    TFN_ASSIGN_OR_RETURN(x,
                         stage.Patches(prim::Reshape(x, stage.image()), least));
    x = prim::Reduce(TFN_OP_MAX, x, {3});
  }
  return c.Output(window.InFormat(prim::Reshape(x, window.Pooled())));
}

absl::Status LowerPoolGrad(LowerContext& c, tfn_op op) {
  TFN_ASSIGN_OR_RETURN(const Window window,
                       Window::For(c.node(), c.output_shape()));
  const std::vector<Window> stages = window.Stages();
  Term grad = window.ToChannelsLast(c.input(c.num_inputs() - 1));
  for (size_t i = stages.size(); i-- > 0;) {
    std::vector<Term> inputs;
    if (op == TFN_OP_MAX_POOL_GRAD) {
      Term x = prim::Cast(window.ToChannelsLast(c.input(0)), grad.dtype());
      for (size_t j = 0; j < i; ++j) x = Pool(TFN_OP_MAX_POOL, stages[j], x);
      inputs.push_back(prim::Reshape(x, stages[i].image()));
    }
    inputs.push_back(prim::Reshape(grad, stages[i].Pooled()));
    grad = c.builder().Emit(op, inputs, stages[i].Params(),
                            {grad.dtype(), stages[i].image()});
  }
  return c.Output(window.InFormat(prim::Reshape(grad, window.image())));
}

// Takes from `grad` at the first maximum of each window of the image.
absl::Status LowerMaxPoolGradGrad(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Window window,
                       Window::For(c.node(), c.info(0).shape));
  Term x = window.ToChannelsLast(c.input(0));
  Term grad = window.ToChannelsLast(c.input(2));
  for (const Window& stage : window.Stages()) {
    const Term image = prim::Reshape(x, stage.image());
    TFN_ASSIGN_OR_RETURN(
        const Term values,
        stage.Patches(image, std::numeric_limits<double>::quiet_NaN()));
    // A NaN is the maximum, unless it is padding.
    TFN_ASSIGN_OR_RETURN(const Term padded_by_zeros, stage.Patches(image, 0));
    const Term is_nan =
        prim::Binary(TFN_OP_NE, padded_by_zeros, padded_by_zeros);
    TFN_ASSIGN_OR_RETURN(const Term grads,
                         stage.Patches(prim::Reshape(grad, stage.image()), 0));
    const int64_t count = values.dim(3);
    Dims pooled = values.shape();
    pooled[3] = 1;
    x = prim::Reshape(Pool(TFN_OP_MAX_POOL, stage, x), pooled);
    const Term places = prim::Reshape(
        prim::Iota(c.builder(), DType::kInt32, count), {count, 1});
    const Term first = prim::Reduce(
        TFN_OP_MIN,
        prim::Select(prim::Binary(TFN_OP_OR, prim::Equal(values, x), is_nan),
                     places, prim::Like(places, static_cast<double>(count))),
        {3});
    grad = prim::Reduce(
        TFN_OP_ADD,
        prim::Select(prim::Equal(places, first), grads, prim::Like(grads, 0)),
        {3});
  }
  return c.Output(window.InFormat(prim::Reshape(grad, window.Pooled())));
}

// MaxPoolGradGrad has no explicit paddings in TensorFlow, so they are made
// first.
Value MaxPoolGradGradient(GradientContext& c, const Family& family) {
  Value image = c.input(0);
  Value grad = c.grad();
  std::vector<NamedAttr> attrs;
  for (const NamedAttr& attr : c.attrs()) {
    if (attr.name == "padding" && attr.value.as<std::string>() == "EXPLICIT") {
      const Value counts = Constant(TensorOfInts(
          DType::kInt32, {4, 2}, c.attr<Dims>("explicit_paddings")));
      image = Pad(image, counts,
                  Like(image, -std::numeric_limits<double>::infinity()));
      grad = Pad(grad, counts);
      attrs.push_back({attr.name, "VALID"});
    } else if (attr.name != "explicit_paddings") {
      attrs.push_back(attr);
    }
  }
  return Apply(family.max_grad_grad, {image, c.input(1), grad}, attrs);
}

void DefineMaxPool(const Family& family) {
  const int64_t rank = family.rank;
  RegisterOp({
      .name = family.max,
      .signature = "input: T -> output: T",
      .types = {{"T", rank == 4 ? kNumbers : kFloats}},
      .attrs = Window::PoolAttrs(rank, rank == 4),
      .infer = [rank](InferContext& c) { return InferPool(c, rank); },
      .lower = [](LowerContext& c) { return LowerPool(c, TFN_OP_MAX_POOL); },
      .gradient =
          [&family](GradientContext& c) {
            c.Add(0, [&] {
              return Apply(family.max_grad, {c.input(0), c.output(), c.grad()},
                           c.attrs());
            });
          },
  });
  // These two are linear in `grad`, and each is the other's transpose.
  constexpr std::string_view kGradSignature =
      "orig_input: T, orig_output: T, grad: T -> output: T";
  RegisterOp({
      .name = family.max_grad,
      .signature =
          rank == 4
              ? kGradSignature
              : "orig_input: TInput, orig_output: TInput, grad: T -> output: T",
      .types = {{"T", kFloats}, {"TInput", kFloats}},
      .attrs = Window::PoolAttrs(rank, rank == 4),
      .infer =
          [rank](InferContext& c) { return InferMaxPoolGrad(c, rank, true); },
      .lower =
          [](LowerContext& c) {
            return LowerPoolGrad(c, TFN_OP_MAX_POOL_GRAD);
          },
      .gradient =
          [&family](GradientContext& c) {
            c.Add(2, [&] { return MaxPoolGradGradient(c, family); });
            AddZeros(c, 0);
          },
  });
  RegisterOp({
      .name = family.max_grad_grad,
      .signature = kGradSignature,
      .types = {{"T", kFloats}},
      .attrs = Window::PoolAttrs(rank, false),
      .infer =
          [rank](InferContext& c) { return InferMaxPoolGrad(c, rank, false); },
      .lower = LowerMaxPoolGradGrad,
      .gradient =
          [&family](GradientContext& c) {
            c.Add(2, [&] {
              return Apply(family.max_grad, {c.input(0), c.input(1), c.grad()},
                           c.attrs());
            });
            AddZeros(c, 0);
          },
  });
}

void DefineAvgPool(const Family& family) {
  const int64_t rank = family.rank;
  RegisterOp({
      .name = family.average,
      .signature =
          rank == 4 ? "value: T -> output: T" : "input: T -> output: T",
      .types = {{"T", kFloats}},
      .attrs = Window::PoolAttrs(rank, false),
      .op_class = OpClass::kLinear,
      .infer = [rank](InferContext& c) { return InferPool(c, rank); },
      .lower = [](LowerContext& c) { return LowerPool(c, TFN_OP_AVG_POOL); },
      .gradient =
          [&family](GradientContext& c) {
            c.Add(0, [&] {
              return Apply(family.average_grad, {c.InputShape(0), c.grad()},
                           c.attrs());
            });
          },
  });
  RegisterOp({
      .name = family.average_grad,
      .signature = "orig_input_shape: int32, grad: T -> output: T",
      .types = {{"T", kFloats}},
      .attrs = Window::PoolAttrs(rank, false),
      .op_class = OpClass::kLinear,
      .infer = [rank](InferContext& c) { return InferAvgPoolGrad(c, rank); },
      .lower =
          [](LowerContext& c) {
            return LowerPoolGrad(c, TFN_OP_AVG_POOL_GRAD);
          },
      .gradient =
          [&family](GradientContext& c) {
            c.Add(1,
                  [&] { return Apply(family.average, {c.grad()}, c.attrs()); });
          },
  });
}

Value ApplyPool(std::string_view Family::* op, const Value& x, int64_t rank,
                const WindowArguments& arguments) {
  TFN_RETURN_IF_ERROR(x.status());
  if (rank == kUnknown) rank = std::ssize(arguments.data_format);
  if (rank < 3 || rank > 5) {
    return ValueError(
        "a pool needs an input of rank 3, 4 or 5, or a data_format that tells "
        "the rank, but got the shape ",
        x.shape());
  }
  return SlideWindow(
      x, rank - 2, arguments, [&](const Value& images, NamedAttrs attrs) {
        return Apply(kFamilies[rank == 5 ? 1 : 0].*op, {images}, attrs);
      });
}

Value MaxPool(const Value& x, DimsView ksize, DimsView strides,
              WindowPadding padding, std::string_view data_format) {
  return ApplyPool(&Family::max, x, x.rank(),
                   {ksize, strides, padding, data_format});
}

Value MaxPool2d(const Value& x, DimsView ksize, DimsView strides,
                WindowPadding padding, std::string_view data_format) {
  return ApplyPool(&Family::max, x, 4, {ksize, strides, padding, data_format});
}

Value AvgPool(const Value& x, DimsView ksize, DimsView strides,
              std::string_view padding, std::string_view data_format) {
  return ApplyPool(&Family::average, x, x.rank(),
                   {ksize, strides, {padding}, data_format});
}

Value AvgPool2d(const Value& x, DimsView ksize, DimsView strides,
                std::string_view padding, std::string_view data_format) {
  return ApplyPool(&Family::average, x, 4,
                   {ksize, strides, {padding}, data_format});
}

// These have the window's size and strides as their last two inputs.
Expansion PoolWithInputs(std::string_view op, const ExpandContext& c) {
  const size_t count = c.inputs().size() - 2;
  const Tensor size = c[count].static_value();
  const Tensor strides = c[count + 1].static_value();
  if (!size || !strides)
    return Unimplemented("a pool's ksize and strides must be constants");
  return ApplyN(op, c.inputs().first(count),
                {{"ksize", IntsOf(size)},
                 {"strides", IntsOf(strides)},
                 {"padding", c.attr<std::string>("padding")},
                 {"data_format", c.attr<std::string>("data_format")}});
}

void DefinePoolOp(std::string_view name, std::string_view signature,
                  Expansion (*apply)(const ExpandContext&)) {
  RegisterExpansion(
      {.name = name,
       .signature = signature,
       .types = {{"T", kNumbers}},
       .attrs = {{"padding", AttrKind::kString}, {"data_format", "NHWC"}}},
      apply);
}

const Registration kRegistration([] {
  for (const Family& family : kFamilies) {
    DefineMaxPool(family);
    DefineAvgPool(family);
  }
  constexpr std::string_view kPoolGradient =
      "orig_input: T, orig_output: T, grad: T, ksize: int32, strides: int32 -> "
      "output: T";
  DefinePoolOp(
      "MaxPoolV2", "input: T, ksize: int32, strides: int32 -> output: T",
      [](const ExpandContext& c) { return PoolWithInputs("MaxPool", c); });
  DefinePoolOp("MaxPoolGradV2", kPoolGradient, [](const ExpandContext& c) {
    return PoolWithInputs("MaxPoolGrad", c);
  });
  DefinePoolOp("MaxPoolGradGradV2", kPoolGradient, [](const ExpandContext& c) {
    return PoolWithInputs("MaxPoolGradGrad", c);
  });
  RegisterApi(
      {.names = "tf.nn.max_pool",
       .parameters = "input, ksize: or_one, strides: or_one, padding: "
                     "padding_counts, data_format=None or '', name=None",
       .doc = "The greatest element of each window, over 1, 2 or 3 spatial "
              "axes.\n\nThe window is given as for `conv2d`.",
       .example = "tf.nn.max_pool(tf.constant([[[1.0], [4.0]]]), 2, 2, "
                  "'VALID') -> [[[4.0]]]"},
      MaxPool);
  RegisterApi({.names = "tf.nn.max_pool2d",
               .parameters = "input, ksize: or_one, strides: or_one, padding: "
                             "padding_counts, data_format='NHWC', name=None",
               .doc = "The greatest element of each window.\n\nThe window is "
                      "given as for `conv2d`.",
               .example = "tf.nn.max_pool2d([[[[1.0], [4.0]]]], [1, 2], 1, "
                          "'VALID') -> [[[[4.0]]]]"},
              MaxPool2d);
  RegisterApi(
      {.names = "tf.nn.avg_pool",
       .parameters = "input, ksize: or_one, strides: or_one, padding, "
                     "data_format=None or '', name=None",
       .doc = "The mean of each window without its padding, over 1, 2 or 3 "
              "spatial axes.\n\nThe window is given as for `conv2d`.",
       .example = "tf.nn.avg_pool(tf.constant([[[1.0], [4.0]]]), 2, 2, "
                  "'VALID') -> [[[2.5]]]"},
      AvgPool);
  RegisterApi({.names = "tf.nn.avg_pool2d",
               .parameters = "input, ksize: or_one, strides: or_one, padding, "
                             "data_format='NHWC', name=None",
               .doc = "The mean of each window, without its padding.\n\nThe "
                      "window is given as for `conv2d`.",
               .example = "tf.nn.avg_pool2d([[[[1.0], [4.0]]]], [1, 2], 1, "
                          "'VALID') -> [[[[2.5]]]]"},
              AvgPool2d);
});

}  // namespace

}  // namespace tfn
