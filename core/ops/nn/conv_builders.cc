// The functions of tf.nn that convolve.

#include <algorithm>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/window.h"

namespace tfn {
namespace {

bool AreOnes(DimsView numbers) {
  return std::ranges::all_of(numbers, [](int64_t n) { return n == 1; });
}

// Applies a convolution in a form that TensorFlow's CPU kernels can run and
// differentiate, since a trace may be exported: they have no dilations.
Value ApplyPortably(std::string_view op, const Value& images,
                    const Value& filter, NamedAttrs attrs) {
  Value y = Apply(op, {images, filter}, attrs);
  if (!y.is_symbolic()) return y;
  const Dims dilations = y.node().attr<Dims>("dilations");
  const Dims strides = y.node().attr<Dims>("strides");
  if (AreOnes(dilations) || !AreOnes(strides)) return y;
  const std::string padding = y.node().attr<std::string>("padding");
  const Dims counts =
      padding == "EXPLICIT" ? y.node().attr<Dims>("explicit_paddings") : Dims();
  // The unused node has checked the arguments.
  return EnsureShape(
      SlideByPhases(images, Before(Shape(filter), std::ssize(strides) - 2),
                    dilations, {padding, counts},
                    [&](const Value& phases) {
                      return Apply(
                          op, {phases, filter},
                          {{"strides", strides}, {"padding", "VALID"}});
                    }),
      y.shape());
}

// The filter of a sequence is that of an image of height 1.
Value OpFilter(const Value& filter, int64_t spatial_rank) {
  return spatial_rank == 1 ? ExpandDims(filter, 0) : filter;
}

// Any number of axes may come before the spatial ones and the channels.
Value Convolve(const Value& x, const Value& filter, int64_t spatial_rank,
               const WindowArguments& arguments, bool portably = false) {
  if (x.rank() <= spatial_rank + 2) {
    return SlideWindow(
        x, spatial_rank, arguments, [&](const Value& images, NamedAttrs attrs) {
          const std::string_view op = spatial_rank == 3 ? "Conv3D" : "Conv2D";
          const Value weights = OpFilter(filter, spatial_rank);
          return portably ? ApplyPortably(op, images, weights, attrs)
                          : Apply(op, {images, weights}, attrs);
        });
  }
  const auto reshaped = [&](const Value& y, const Value& batch) {
    return Reshape(y, Concat({batch, From(Shape(y), -spatial_rank - 1)}, 0));
  };
  return reshaped(Convolve(reshaped(x, IntsConstant({-1})), filter,
                           spatial_rank, arguments, portably),
                  Before(Shape(x), -spatial_rank - 1));
}

Value ConvolveTransposed(const Value& x, const Value& filter,
                         const Value& output_shape, int64_t spatial_rank,
                         const WindowArguments& arguments) {
  Value sizes = output_shape;
  if (IsInteger(sizes.dtype())) sizes = CountsAsInt32(sizes);
  // Those of an image may be just a height and a width.
  const bool is_whole = spatial_rank != 2 || sizes.shape().num_elements() != 2;
  if (arguments.data_format.starts_with("NC") && is_whole) {
    sizes = Concat(
        {Before(sizes, 1), From(sizes, 2), From(Before(sizes, 2), 1)}, 0);
  }
  if (spatial_rank == 1)
    sizes = Concat({Before(sizes, 1), IntsConstant({1}), From(sizes, 1)}, 0);
  return SlideWindow(
      x, spatial_rank, arguments, [&](const Value& images, NamedAttrs attrs) {
        return Apply(
            spatial_rank == 3 ? "Conv3DBackpropInputV2" : "Conv2DBackpropInput",
            {sizes, OpFilter(filter, spatial_rank), images}, attrs);
      });
}

Value Conv1d(const Value& x, const Value& filter, DimsView stride,
             std::string_view padding, std::string_view data_format,
             DimsView dilations) {
  return Convolve(x, filter, 1,
                  {{}, stride, {padding}, data_format, dilations});
}

Value Conv2d(const Value& x, const Value& filter, DimsView strides,
             WindowPadding padding, std::string_view data_format,
             DimsView dilations) {
  return Convolve(x, filter, 2, {{}, strides, padding, data_format, dilations});
}

Value Conv3d(const Value& x, const Value& filter, DimsView strides,
             std::string_view padding, std::string_view data_format,
             DimsView dilations) {
  return Convolve(x, filter, 3,
                  {{}, strides, {padding}, data_format, dilations}, true);
}

Value Convolution(const Value& x, const Value& filter, DimsView strides,
                  WindowPadding padding, std::string_view data_format,
                  DimsView dilations) {
  TFN_RETURN_IF_ERROR(StatusOf({x, filter}));
  const int64_t rank = filter.shape().has_rank() ? filter.rank() : x.rank();
  if (rank < 3 || rank > 5 || (x.shape().has_rank() && x.rank() < rank - 1)) {
    return ValueError(
        "convolution needs 1, 2 or 3 spatial axes, but got an input of shape ",
        x.shape(), " and filters of shape ", filter.shape());
  }
  if (!AreOnes(strides) && !AreOnes(dilations)) {
    return ValueError("convolution takes strides or dilations, but got both: ",
                      ListText(strides), " and ", ListText(dilations));
  }
  if (std::ranges::any_of(dilations, [](int64_t n) { return n < 1; })) {
    return ValueError("dilations must be positive, but are ",
                      ListText(dilations));
  }
  return Convolve(x, filter, rank - 2,
                  {{}, strides, padding, data_format, dilations}, true);
}

Value AtrousConv2d(const Value& x, const Value& filter, DimsView rate,
                   WindowPadding padding) {
  for (const Value& each : {x, filter}) {
    if (each.shape().Intersect(PartialShape::OfRank(4))) continue;
    return ValueError("atrous_conv2d needs tensors of rank 4, but got the ",
                      "shapes ", x.shape(), " and ", filter.shape());
  }
  return Convolution(x, EnsureShape(filter, PartialShape::OfRank(4)), {1},
                     padding, "NHWC", rate);
}

Value Conv1dTranspose(const Value& x, const Value& filter,
                      const Aux& output_shape, DimsView strides,
                      std::string_view padding, std::string_view data_format,
                      DimsView dilations) {
  return ConvolveTransposed(x, filter, output_shape, 1,
                            {{}, strides, {padding}, data_format, dilations});
}

Value Conv2dTranspose(const Value& x, const Value& filter,
                      const Aux& output_shape, DimsView strides,
                      WindowPadding padding, std::string_view data_format,
                      DimsView dilations) {
  return ConvolveTransposed(x, filter, output_shape, 2,
                            {{}, strides, padding, data_format, dilations});
}

Value Conv3dTranspose(const Value& x, const Value& filter,
                      const Aux& output_shape, DimsView strides,
                      std::string_view padding, std::string_view data_format,
                      DimsView dilations) {
  return ConvolveTransposed(x, filter, output_shape, 3,
                            {{}, strides, {padding}, data_format, dilations});
}

Value ConvTranspose(const Value& x, const Value& filter,
                    const Aux& output_shape, DimsView strides,
                    WindowPadding padding, std::string_view data_format,
                    DimsView dilations) {
  TFN_RETURN_IF_ERROR(StatusOf({x, filter, output_shape}));
  int64_t rank = output_shape.shape().num_elements();
  if (rank == kUnknown) rank = std::max(x.rank(), filter.rank());
  if (rank < 3 || rank > 5) {
    return ValueError("conv_transpose: output_shape must be 3, 4 or 5 sizes, ",
                      "but has the shape ", output_shape.shape());
  }
  return ConvolveTransposed(x, filter, output_shape, rank - 2,
                            {{}, strides, padding, data_format, dilations});
}

Value DepthwiseConv2d(const Value& x, const Value& filter, DimsView strides,
                      WindowPadding padding, std::string_view data_format,
                      DimsView dilations) {
  return SlideWindow(x, 2, {{}, strides, padding, data_format, dilations},
                     [&](const Value& images, NamedAttrs attrs) {
                       return ApplyPortably("DepthwiseConv2dNative", images,
                                            filter, attrs);
                     });
}

Value SeparableConv2d(const Value& x, const Value& depthwise,
                      const Value& pointwise, DimsView strides,
                      WindowPadding padding, std::string_view data_format,
                      DimsView dilations) {
  const PartialShape wanted = PartialShape::Of({1, 1, kUnknown, kUnknown});
  if (!pointwise.shape().Intersect(wanted)) {
    return ValueError("separable_conv2d: pointwise_filter must have the shape ",
                      wanted, ", but has ", pointwise.shape());
  }
  return Conv2d(
      DepthwiseConv2d(x, depthwise, strides, padding, data_format, dilations),
      wanted.Covers(pointwise.shape()) ? pointwise
                                       : EnsureShape(pointwise, wanted),
      {1}, {"VALID"}, data_format, {1});
}

const Registration kRegistration([] {
  RegisterApi(
      {.names = "tf.nn.conv1d",
       .parameters = "input, filters, stride: or_one, padding, "
                     "data_format='NWC', dilations=None or 1, name=None",
       .doc = "Correlates sequences with `filters` of the shape [width, in, "
              "out].\n\nThe window is given as for `conv2d`.",
       .example = "tf.nn.conv1d([[[1.0], [2.0], [4.0]]], tf.ones([2, 1, 1]), "
                  "1, 'VALID') -> [[[3.0], [6.0]]]"},
      Conv1d);
  RegisterApi(
      {.names = "tf.nn.conv2d",
       .parameters =
           "input, filters, strides: or_one, padding: padding_counts, "
           "data_format='NHWC', dilations=None or 1, name=None",
       .doc =
           "Correlates images with `filters` of the shape [height, width, in, "
           "out].\n\nIf the images have a multiple of `in` channels, each "
           "group of them has its share of the filters.\n\nWindow sizes, "
           "strides and dilations are one number, one for each spatial axis, "
           "or one for each axis. `padding` is \"SAME\" or \"VALID\"; 2-D "
           "convolutions and max pools also take a pair of counts for each "
           "axis, which C++ lists flat. `data_format` is \"NWC\", \"NHWC\" or "
           "\"NDHWC\", or one of those with the C second.",
       .example = "tf.nn.conv2d(tf.ones([1, 2, 2, 1]), tf.ones([2, 2, 1, 1]), "
                  "1, 'VALID') -> [[[[4.0]]]]"},
      Conv2d);
  RegisterApi(
      {.names = "tf.nn.conv2d_transpose",
       .parameters = "input, filters, output_shape, strides: or_one, padding: "
                     "padding_counts = 'SAME', data_format='NHWC', "
                     "dilations=None or 1, name=None",
       .doc = "The gradient of `conv2d` for images of `output_shape`. "
              "`filters` is [height, width, out, in].",
       .example = "tf.nn.conv2d_transpose([[[[3.0]]]], tf.ones([1, 2, 1, 1]), "
                  "[1, 1, 2, 1], 1, 'VALID') -> [[[[3.0], [3.0]]]]"},
      Conv2dTranspose);
  RegisterApi(
      {.names = "tf.nn.depthwise_conv2d",
       .parameters =
           "input, filter, strides: or_one, padding: padding_counts, "
           "data_format=None or 'NHWC', dilations=None or 1, name=None",
       .doc = "Correlates each channel by itself with a `filter` of the shape "
              "[height, width, in, multiplier].\n\nThe window is given as for "
              "`conv2d`.",
       .example = "tf.nn.depthwise_conv2d([[[[1.0, 2.0]]]], [[[[3.0], "
                  "[4.0]]]], [1, 1, 1, 1], 'VALID') -> [[[[3.0, 8.0]]]]"},
      DepthwiseConv2d);
  RegisterApi(
      {.names = "tf.nn.conv3d",
       .parameters = "input, filters, strides, padding, data_format='NDHWC', "
                     "dilations=None or 1, name=None",
       .doc = "Correlates volumes with `filters` of the shape [depth, height, "
              "width, in, out].\n\nThe window is given as for `conv2d`.",
       .example = "tf.nn.conv3d(tf.ones([1, 2, 2, 2, 1]), tf.ones([2, 2, 2, 1, "
                  "1]), [1, 1, 1, 1, 1], 'VALID') -> [[[[[8.0]]]]]"},
      Conv3d);
  RegisterApi(
      {.names = "tf.nn.convolution",
       .parameters =
           "input, filters, strides=None or 1, padding: padding_counts = "
           "'VALID', data_format=None or '', dilations=None or 1, name=None",
       .doc = "`conv1d`, `conv2d` or `conv3d`, as the rank of `filters` says. "
              "It takes strides or dilations, but not both.",
       .example = "tf.nn.convolution([[[1.0], [2.0], [4.0]]], tf.ones([2, 1, "
                  "1]), dilations=2) -> [[[5.0]]]"},
      Convolution);
  RegisterApi(
      {.names = "tf.nn.atrous_conv2d",
       .parameters = "value, filters, rate, padding: padding_counts, name=None",
       .doc = "`conv2d` with strides of 1 and the dilation `rate`.",
       .example = "tf.nn.atrous_conv2d(tf.ones([1, 3, 3, 1]), tf.ones([2, 2, "
                  "1, 1]), 2, 'VALID') -> [[[[4.0]]]]"},
      AtrousConv2d);
  RegisterApi(
      {.names = "tf.nn.conv1d_transpose",
       .parameters =
           "input, filters, output_shape, strides: or_one, padding='SAME', "
           "data_format='NWC', dilations=None or 1, name=None",
       .doc = "The gradient of `conv1d` for sequences of `output_shape`. "
              "`filters` is [width, out, in].",
       .example = "tf.nn.conv1d_transpose([[[3.0]]], tf.ones([2, 1, 1]), [1, "
                  "2, 1], 2) -> [[[3.0], [3.0]]]"},
      Conv1dTranspose);
  RegisterApi(
      {.names = "tf.nn.conv3d_transpose",
       .parameters =
           "input, filters, output_shape, strides: or_one, padding='SAME', "
           "data_format='NDHWC', dilations=None or 1, name=None",
       .doc = "The gradient of `conv3d` for volumes of `output_shape`. "
              "`filters` is [depth, height, width, out, in].",
       .example = "tf.nn.conv3d_transpose([[[[[3.0]]]]], tf.ones([1, 1, 2, 1, "
                  "1]), [1, 1, 1, 2, 1], 2) -> [[[[[3.0], [3.0]]]]]"},
      Conv3dTranspose);
  RegisterApi(
      {.names = "tf.nn.conv_transpose",
       .parameters = "input, filters, output_shape, strides: or_one, padding: "
                     "padding_counts = 'SAME', data_format=None or '', "
                     "dilations=None or 1, name=None",
       .doc = "`conv1d_transpose`, `conv2d_transpose` or `conv3d_transpose`, "
              "as the length of `output_shape` says.",
       .example = "tf.nn.conv_transpose([[[3.0]]], tf.ones([2, 1, 1]), [1, 2, "
                  "1], 2) -> [[[3.0], [3.0]]]"},
      ConvTranspose);
  RegisterApi(
      {.names = "tf.nn.separable_conv2d",
       .parameters = "input, depthwise_filter, pointwise_filter, strides: "
                     "or_one, padding: padding_counts, data_format=None or "
                     "'NHWC', dilations=None or 1, name=None",
       .doc = "`depthwise_conv2d`, and then `conv2d` with a `pointwise_filter` "
              "of the shape [1, 1, in * multiplier, out].",
       .example =
           "tf.nn.separable_conv2d([[[[1.0, 2.0]]]], [[[[3.0], [4.0]]]], "
           "tf.ones([1, 1, 2, 1]), [1, 1, 1, 1], 'VALID') -> [[[[11.0]]]]"},
      SeparableConv2d);
});

}  // namespace
}  // namespace tfn
