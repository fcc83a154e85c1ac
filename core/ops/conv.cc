// Convolutions.
//
// A convolution and its two gradients are one three-way product of an image, a
// filter and a result. Each op takes two of them and gives the third, so the
// gradients of all are made of the same three.

#include <array>

#include "core/ops/nn.h"
#include "core/ops/op_kit.h"
#include "core/ops/window.h"

namespace tfn {
namespace {

// Also the place of each among the inputs. Where an op gives the image or the
// filter, that input is its shape.
enum Role : uint8_t { kImage, kFilter, kResult };

struct Family {
  std::array<std::string_view, 3> ops;  // By what they give.
  bool depthwise;
};

constexpr std::array<Family, 2> kFamilies = {{
    {{"Conv2DBackpropInput", "Conv2DBackpropFilter", "Conv2D"}, false},
    {{"DepthwiseConv2dNativeBackpropInput",
      "DepthwiseConv2dNativeBackpropFilter", "DepthwiseConv2dNative"},
     true},
}};

constexpr std::array<std::string_view, 3> kSignatures = {
    "input_sizes: int32, filter: T, out_backprop: T -> output: T",
    "input: T, filter_sizes: int32, out_backprop: T -> output: T",
    "input: T, filter: T -> output: T",
};

struct Geometry {
  Window window;
  int64_t groups = kUnknown;
  int64_t out_channels = kUnknown;
};

absl::StatusOr<Geometry> GeometryOf(const Node& node, bool depthwise,
                                    const PartialShape& image,
                                    const PartialShape& filter) {
  Geometry geometry;
  TFN_ASSIGN_OR_RETURN(geometry.window, Window::For(node, image, &filter));
  const int64_t in = geometry.window.image()[3];
  const int64_t depth = filter.dim(2);
  const int64_t out = filter.dim(3);
  const auto misfit = [&] {
    return InvalidArgument("the channels of a filter of shape ", filter,
                           " do not fit an image of shape ", image);
  };
  if (in == 0 || depth == 0) return misfit();
  if (depthwise) {
    if (in != kUnknown && depth != kUnknown && in != depth) return misfit();
    geometry.groups = std::max(in, depth);
    if (geometry.groups != kUnknown && out != kUnknown)
      geometry.out_channels = geometry.groups * out;
    return geometry;
  }
  geometry.out_channels = out;
  if (in == kUnknown || depth == kUnknown) return geometry;
  geometry.groups = in / depth;
  if (in % depth != 0 || (out != kUnknown && out % geometry.groups != 0))
    return misfit();
  return geometry;
}

absl::Status Infer(InferContext& c, bool depthwise, Role role) {
  std::array<PartialShape, 2> shapes;
  for (const Role each : {kImage, kFilter}) {
    if (each != role) {
      TFN_ASSIGN_OR_RETURN(shapes[each], c.ShapeOfRank(each, 4));
      continue;
    }
    TFN_ASSIGN_OR_RETURN(const PartialShape given, c.AsShape(each));
    const std::optional<PartialShape> shape =
        given.Intersect(PartialShape::OfRank(4));
    if (!shape)
      return InvalidArgument("the sizes must be four numbers, but are ", given);
    shapes[each] = *shape;
  }
  TFN_ASSIGN_OR_RETURN(
      const Geometry g,
      GeometryOf(c.node(), depthwise, shapes[kImage], shapes[kFilter]));
  if (role == kResult)
    return c.Output(g.window.InFormat(g.window.Result(g.out_channels)));
  TFN_RETURN_IF_ERROR(g.window.CheckResult(c.shape(kResult), g.out_channels));
  return c.Output(shapes[role]);
}

absl::Status Lower(LowerContext& c, bool depthwise, Role role) {
  const auto shape_of = [&](Role each) {
    return each == role ? PartialShape(c.output_shape()) : c.info(each).shape;
  };
  TFN_ASSIGN_OR_RETURN(
      const Geometry g,
      GeometryOf(c.node(), depthwise, shape_of(kImage), shape_of(kFilter)));
  const Window& window = g.window;
  const Dims params = window.Params(g.groups);
  const Dims filter_shape = {params[TFN_WINDOW_HEIGHT],
                             params[TFN_WINDOW_WIDTH],
                             window.image()[3] / g.groups, g.out_channels};
  const auto term = [&](Role each) {
    return each == kFilter ? prim::Reshape(c.input(each), filter_shape)
                           : window.ToNhwc(c.input(each));
  };
  const auto emit = [&](tfn_op op, Role a, Role b, Dims shape) {
    return c.builder().Emit(op, {term(a), term(b)}, params,
                            {c.output_dtype(), std::move(shape)});
  };
  if (role == kFilter) {
    return c.Output(prim::Reshape(
        emit(TFN_OP_CONV_FILTER_GRAD, kImage, kResult, filter_shape),
        c.output_shape()));
  }
  return c.Output(window.InFormat(
      role == kImage
          ? emit(TFN_OP_CONV_INPUT_GRAD, kResult, kFilter, window.image())
          : emit(TFN_OP_CONV, kImage, kFilter, window.Result(g.out_channels))));
}

void Gradient(GradientContext& c, const Family& family, Role role) {
  for (const Role wanted : {kImage, kFilter, kResult}) {
    if (wanted == role) continue;
    c.Add(wanted, [&] {
      Values inputs;
      for (const Role each : {kImage, kFilter, kResult}) {
        if (each != wanted) {
          inputs.push_back(each == role ? c.grad() : c.input(each));
        } else if (each != kResult) {
          inputs.push_back(c.InputShape(each));
        }
      }
      return Apply(family.ops[wanted], inputs, c.attrs());
    });
  }
}

Value Convolve(std::string_view op, const Value& x, const Value& filter,
               DimsView strides, std::string_view padding,
               DimsView explicit_paddings, std::string_view data_format,
               DimsView dilations) {
  return Apply(op, {x, filter},
               {{"strides", FourSizes(strides, data_format)},
                {"padding", padding},
                {"explicit_paddings",
                 Dims(explicit_paddings.begin(), explicit_paddings.end())},
                {"data_format", data_format},
                {"dilations", FourSizes(dilations, data_format)}});
}

const Registration kRegistration([] {
  for (const Family& family : kFamilies) {
    for (const Role role : {kImage, kFilter, kResult}) {
      RegisterOp({
          .name = family.ops[role],
          .signature = kSignatures[role],
          .types = {{"T", kFloats}},
          .attrs = Window::ConvAttrs(),
          .infer =
              [&family, role](InferContext& c) {
                return Infer(c, family.depthwise, role);
              },
          .lower =
              [&family, role](LowerContext& c) {
                return Lower(c, family.depthwise, role);
              },
          .gradient = [&family,
                       role](GradientContext& c) { Gradient(c, family, role); },
      });
    }
  }
  RegisterBuilder("conv2d", Conv2d);
  RegisterBuilder("depthwise_conv2d", DepthwiseConv2d);
});

}  // namespace

Value Conv2d(const Value& x, const Value& filter, DimsView strides,
             std::string_view padding, DimsView explicit_paddings,
             std::string_view data_format, DimsView dilations) {
  return Convolve("Conv2D", x, filter, strides, padding, explicit_paddings,
                  data_format, dilations);
}

Value DepthwiseConv2d(const Value& x, const Value& filter, DimsView strides,
                      std::string_view padding, DimsView explicit_paddings,
                      std::string_view data_format, DimsView dilations) {
  return Convolve("DepthwiseConv2dNative", x, filter, strides, padding,
                  explicit_paddings, data_format, dilations);
}

}  // namespace tfn
