// Max and average pools.

#include <limits>

#include "core/ops/nn.h"
#include "core/ops/op_kit.h"
#include "core/ops/window.h"

namespace tfn {
namespace {

// The window over an image that is the first input.
absl::StatusOr<Window> InferWindow(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const PartialShape image, c.ShapeOfRank(0, 4));
  return Window::For(c.node(), image);
}

absl::Status InferPool(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const Window window, InferWindow(c));
  return c.Output(window.InFormat(window.Result(window.image()[3])));
}

// Emits a primitive on some inputs, in the format of the image.
absl::Status Emit(LowerContext& c, tfn_op op, const Dims& image,
                  std::initializer_list<int> inputs, bool gives_image) {
  TFN_ASSIGN_OR_RETURN(const Window window, Window::For(c.node(), image));
  std::vector<Term> terms;
  for (const int i : inputs) terms.push_back(window.ToNhwc(c.input(i)));
  const Dims shape =
      gives_image ? window.image() : window.Result(window.image()[3]);
  return c.Output(window.InFormat(
      c.builder().Emit(op, terms, window.Params(), {c.output_dtype(), shape})));
}

// Takes from `grad` at the first maximum of each window of the image.
absl::Status LowerMaxPoolGradGrad(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Window window,
                       Window::For(c.node(), c.info(0).shape));
  const Dims p = window.Params();
  const Dims padding = {0,
                        0,
                        0,
                        p[TFN_WINDOW_PAD_TOP],
                        p[TFN_WINDOW_PAD_BOTTOM],
                        0,
                        p[TFN_WINDOW_PAD_LEFT],
                        p[TFN_WINDOW_PAD_RIGHT],
                        0,
                        0,
                        0,
                        0};
  const Term maxima = window.ToNhwc(c.input(1));
  const Term outside =
      prim::Like(maxima, std::numeric_limits<double>::quiet_NaN());
  const Term image = prim::Pad(window.ToNhwc(c.input(0)), outside, padding);
  const Term grad = prim::Pad(window.ToNhwc(c.input(2)), outside, padding);
  Term result = prim::Like(maxima, 0);
  for (int64_t i = p[TFN_WINDOW_HEIGHT] * p[TFN_WINDOW_WIDTH]; i-- > 0;) {
    const auto at_offset = [&](Term x) {
      return prim::Slice(
          x, {0, i / p[TFN_WINDOW_WIDTH], i % p[TFN_WINDOW_WIDTH], 0},
          maxima.shape(),
          {1, p[TFN_WINDOW_STRIDE_H], p[TFN_WINDOW_STRIDE_W], 1});
    };
    result = prim::Select(prim::Equal(at_offset(image), maxima),
                          at_offset(grad), result);
  }
  return c.Output(window.InFormat(result));
}

// The inputs are the image, its maxima and a gradient of one of the two.
absl::Status InferMaxPoolGrad(InferContext& c, bool gives_image) {
  TFN_ASSIGN_OR_RETURN(const Window window, InferWindow(c));
  TFN_RETURN_IF_ERROR(window.CheckResult(c.shape(1), window.image()[3]));
  if (!c.shape(2).Intersect(c.shape(gives_image ? 1 : 0))) {
    return InvalidArgument("the gradient must have shape ",
                           c.shape(gives_image ? 1 : 0), ", but has ",
                           c.shape(2));
  }
  return gives_image ? InferSameShape(c) : InferPool(c);
}

// MaxPoolGradGrad has no explicit paddings in TensorFlow.
std::vector<NamedAttr> WithoutEmptyPaddings(NamedAttrs attrs) {
  std::vector<NamedAttr> kept(attrs.begin(), attrs.end());
  std::erase_if(kept, [](const NamedAttr& attr) {
    return attr.name == "explicit_paddings" && attr.value.as<Dims>().empty();
  });
  return kept;
}

void DefineMaxPool() {
  RegisterOp({
      .name = "MaxPool",
      .signature = "input: T -> output: T",
      .types = {{"T", kFloats}},
      .attrs = Window::PoolAttrs(true),
      .infer = InferPool,
      .lower =
          [](LowerContext& c) {
            return Emit(c, TFN_OP_MAX_POOL, c.info(0).shape.dims(), {0}, false);
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return Apply("MaxPoolGrad", {c.input(0), c.output(), c.grad()},
                           c.attrs());
            });
          },
  });
  // The two are linear in `grad`, and each is the other's transpose.
  for (const bool gives_image : {true, false}) {
    RegisterOp({
        .name = gives_image ? "MaxPoolGrad" : "MaxPoolGradGrad",
        .signature = "orig_input: T, orig_output: T, grad: T -> output: T",
        .types = {{"T", kFloats}},
        .attrs = Window::PoolAttrs(gives_image),
        .infer =
            [=](InferContext& c) { return InferMaxPoolGrad(c, gives_image); },
        .lower =
            [=](LowerContext& c) {
              return gives_image ? Emit(c, TFN_OP_MAX_POOL_GRAD,
                                        c.output_shape(), {0, 2}, true)
                                 : LowerMaxPoolGradGrad(c);
            },
        .gradient =
            [=](GradientContext& c) {
              c.Add(2, [&] {
                return Apply(gives_image ? "MaxPoolGradGrad" : "MaxPoolGrad",
                             {c.input(0), c.input(1), c.grad()},
                             WithoutEmptyPaddings(c.attrs()));
              });
            },
    });
  }
}

absl::Status InferAvgPoolGrad(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const PartialShape given, c.AsShape(0));
  const std::optional<PartialShape> image =
      given.Intersect(PartialShape::OfRank(4));
  if (!image)
    return InvalidArgument("the sizes must be four numbers, but are ", given);
  TFN_ASSIGN_OR_RETURN(const Window window, Window::For(c.node(), *image));
  TFN_RETURN_IF_ERROR(window.CheckResult(c.shape(1), window.image()[3]));
  return c.Output(*image);
}

const Registration kRegistration([] {
  DefineMaxPool();
  RegisterOp({
      .name = "AvgPool",
      .signature = "value: T -> output: T",
      .types = {{"T", kFloats}},
      .attrs = Window::PoolAttrs(false),
      .infer = InferPool,
      .lower =
          [](LowerContext& c) {
            return Emit(c, TFN_OP_AVG_POOL, c.info(0).shape.dims(), {0}, false);
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return Apply("AvgPoolGrad", {c.InputShape(0), c.grad()},
                           c.attrs());
            });
          },
  });
  RegisterOp({
      .name = "AvgPoolGrad",
      .signature = "orig_input_shape: int32, grad: T -> output: T",
      .types = {{"T", kFloats}},
      .attrs = Window::PoolAttrs(false),
      .infer = InferAvgPoolGrad,
      .lower =
          [](LowerContext& c) {
            return Emit(c, TFN_OP_AVG_POOL_GRAD, c.output_shape(), {1}, true);
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(1, [&] { return Apply("AvgPool", {c.grad()}, c.attrs()); });
          },
  });
  RegisterBuilder("max_pool2d", MaxPool2d);
  RegisterBuilder("avg_pool2d", AvgPool2d);
});

}  // namespace

Value MaxPool2d(const Value& x, DimsView ksize, DimsView strides,
                std::string_view padding, DimsView explicit_paddings,
                std::string_view data_format) {
  return Apply("MaxPool", {x},
               {{"ksize", FourSizes(ksize, data_format)},
                {"strides", FourSizes(strides, data_format)},
                {"padding", padding},
                {"explicit_paddings",
                 Dims(explicit_paddings.begin(), explicit_paddings.end())},
                {"data_format", data_format}});
}

Value AvgPool2d(const Value& x, DimsView ksize, DimsView strides,
                std::string_view padding, std::string_view data_format) {
  return Apply("AvgPool", {x},
               {{"ksize", FourSizes(ksize, data_format)},
                {"strides", FourSizes(strides, data_format)},
                {"padding", padding},
                {"data_format", data_format}});
}

}  // namespace tfn
