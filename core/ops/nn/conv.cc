// Convolutions.
//
// A convolution and its two gradients are one three-way product of an image, a
// filter and a result. Each op takes two of them and gives the third, so the
// gradients of all are made of the same three.

#include "core/ops/nn/conv.h"

#include <algorithm>
#include <array>

#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/window.h"

namespace tfn::conv {
namespace {

constexpr std::array<Family, 3> kFamilies = {{
    {.ops = {"Conv2DBackpropInput", "Conv2DBackpropFilter", "Conv2D"},
     .dtypes = kFloats | SetOf(DType::kInt32)},
    {.ops = {"DepthwiseConv2dNativeBackpropInput",
             "DepthwiseConv2dNativeBackpropFilter", "DepthwiseConv2dNative"},
     .depthwise = true},
    {.ops = {"Conv3DBackpropInputV2", "Conv3DBackpropFilterV2", "Conv3D"},
     .rank = 5},
}};

std::string_view SignatureOf(const Family& family, Role role) {
  if (role == kResult) return "input: T, filter: T -> output: T";
  if (role == kFilter)
    return "input: T, filter_sizes: int32, out_backprop: T -> output: T";
  return family.rank == 4
             ? "input_sizes: int32, filter: T, out_backprop: T -> output: T"
             : "input_sizes: Tshape, filter: T, out_backprop: T -> output: T";
}

struct Geometry {
  Window window;
  int64_t groups = kUnknown;
  int64_t out_channels = kUnknown;
};

absl::StatusOr<Geometry> GeometryOf(const Node& node, const Family& family,
                                    const PartialShape& image,
                                    const PartialShape& filter) {
  Geometry geometry;
  TFN_ASSIGN_OR_RETURN(geometry.window, Window::For(node, image, &filter));
  const int64_t in = geometry.window.image().back();
  const int64_t depth = filter.dim(-2);
  const int64_t out = filter.dim(-1);
  const auto misfit = [&] {
    return InvalidArgument("the channels of a filter of shape ", filter,
                           " do not fit an image of shape ", image);
  };
  if (in == 0 || depth == 0) return misfit();
  if (family.depthwise) {
    if (in != kUnknown && depth != kUnknown && in != depth) return misfit();
    geometry.groups = std::max(in, depth);
    if (geometry.groups == kUnknown || out == kUnknown) return geometry;
    TFN_RETURN_IF_ERROR(CheckShape({geometry.groups, out}));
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

// The shape of the image that an op gives. Its sizes may be just a height and a
// width.
absl::StatusOr<PartialShape> WantedImage(InferContext& c, int64_t rank) {
  TFN_ASSIGN_OR_RETURN(const PartialShape result, c.ShapeOfRank(kResult, rank));
  if (rank != 4 || c.shape(kImage).num_elements() != 2) {
    TFN_ASSIGN_OR_RETURN(const PartialShape image,
                         SizesOfRank(c, kImage, rank));
    Dims dims = image.dims();
    if (dims[0] == kUnknown) dims[0] = result.dim(0);
    return PartialShape(std::move(dims));
  }
  TFN_ASSIGN_OR_RETURN(const PartialShape size, SizesOfRank(c, kImage, 2));
  TFN_ASSIGN_OR_RETURN(const PartialShape filter, c.ShapeOfRank(kFilter, 4));
  Dims dims = {result.dim(0), size.dim(0), size.dim(1)};
  const bool first = c.attr<std::string>("data_format") == "NCHW";
  dims.insert(first ? dims.begin() + 1 : dims.end(), filter.dim(2));
  return PartialShape(std::move(dims));
}

absl::Status Infer(InferContext& c, const Family& family, Role role) {
  TFN_ASSIGN_OR_RETURN(const PartialShape image,
                       role == kImage ? WantedImage(c, family.rank)
                                      : c.ShapeOfRank(kImage, family.rank));
  TFN_ASSIGN_OR_RETURN(const PartialShape filter,
                       role == kFilter ? SizesOfRank(c, kFilter, family.rank)
                                       : c.ShapeOfRank(kFilter, family.rank));
  TFN_ASSIGN_OR_RETURN(const Geometry g,
                       GeometryOf(c.node(), family, image, filter));
  const Dims result = g.window.Result(g.out_channels);
  if (role == kResult) return c.Output(g.window.InFormat(result));
  TFN_RETURN_IF_ERROR(g.window.CheckResult(c.shape(kResult), result));
  return c.Output(role == kImage ? image : filter);
}

// A convolution of volumes is one of images: an image for each depth of the
// result, which has the planes under the window side by side as its channels.
// An image is a volume of depth 1, for which all of this comes to nothing.
class Planes {
 public:
  explicit Planes(const Geometry& g)
      : volume_(g.window.image()),
        depth_(volume_.size() == 5 ? g.window.axis(0) : Window::Axis{1, 1}),
        y_(g.window.axis(volume_.size() - 4)),
        x_(g.window.axis(volume_.size() - 3)),
        groups_(g.groups),
        group_(volume_.back() / g.groups),
        filters_(g.out_channels) {}

  absl::Status Check() const {
    return CheckShape(
        {volume_[0], depth_.out, depth_.size, y_.in, x_.in, volume_.back()});
  }

  // The shape that each has in the primitives.
  Dims ShapeOf(Role role) const {
    const int64_t images = volume_[0] * depth_.out;
    const int64_t group = depth_.size * group_;
    if (role == kImage) return {images, y_.in, x_.in, groups_ * group};
    if (role == kFilter) return {y_.size, x_.size, group, filters_};
    return {images, y_.out, x_.out, filters_};
  }

  Term Unfold(Role role, Term x) const {
    if (role == kImage && volume_.size() == 5) {
      x = prim::Reshape(x, {1, volume_[0], depth_.in, plane()});
      x = prim::Pad(
          x, prim::Like(x, 0),
          {0, 0, 0, 0, 0, 0, depth_.before, depth_.after, 0, 0, 0, 0});
      x = prim::Gather(x, Depths(x.builder()));
    }
    if (role != kResult) x = SwapDepth(role, x, true);
    return prim::Reshape(x, ShapeOf(role));
  }

  // The transpose of Unfold, but for the shape.
  Term Fold(Role role, Term x) const {
    if (role != kResult) x = SwapDepth(role, x, false);
    if (role != kImage || volume_.size() != 5) return x;
    const Term zeros = prim::Zeros(
        x.builder(), x.dtype(),
        {1, volume_[0], depth_.before + depth_.in + depth_.after, plane()});
    x = prim::Reshape(x, {1, volume_[0], depth_.out * depth_.size, plane()});
    return prim::SliceAxis(
        prim::Scatter(TFN_OP_ADD, zeros, Depths(x.builder()), x), 2,
        depth_.before, depth_.in);
  }

 private:
  int64_t plane() const { return y_.in * x_.in * volume_.back(); }

  // The padded depth under each place of each window.
  Term Depths(ProgramBuilder& builder) const {
    const auto steps = [&](int64_t count, int64_t step) {
      return prim::Iota(builder, DType::kInt32, count) *
             static_cast<double>(step);
    };
    const Term starts =
        prim::Reshape(steps(depth_.out, depth_.stride), {depth_.out, 1});
    return prim::Reshape(starts + steps(depth_.size, depth_.dilation),
                         {1, depth_.out * depth_.size, 1});
  }

  // Moves the window's depth from before the pixels to behind them, or back.
  Term SwapDepth(Role role, Term x, bool inwards) const {
    if (depth_.size == 1) return x;
    Dims shape = role == kImage ? Dims{volume_[0] * depth_.out, depth_.size,
                                       y_.in * x_.in * groups_, group_}
                                : Dims{1, depth_.size, y_.size * x_.size,
                                       group_ * filters_};
    if (!inwards) std::swap(shape[1], shape[2]);
    return prim::Transpose(prim::Reshape(x, shape), {0, 2, 1, 3});
  }

  const Dims volume_;
  const Window::Axis depth_, y_, x_;
  const int64_t groups_, group_, filters_;
};

// A bilinear `product` of int32 terms, which wraps as integers do. Sums of
// products of their 16-bit halves are exact in float64.
Term InHalves(Term a, Term b, absl::FunctionRef<Term(Term, Term)> product) {
  const auto half = [](Term x, tfn_op op, double operand) {
    return prim::Cast(prim::Binary(op, x, prim::Like(x, operand)),
                      DType::kFloat64);
  };
  const auto low = [&](Term x) { return half(x, TFN_OP_AND, 0xffff); };
  const auto high = [&](Term x) { return half(x, TFN_OP_SHR, 16); };
  const auto part = [&](Term x, Term y) {
    return prim::Cast(product(x, y), DType::kInt64);
  };
  const Term crossed = part(high(a), low(b)) + part(low(a), high(b));
  return prim::Cast(part(low(a), low(b)) + crossed * 0x10000, DType::kInt32);
}

absl::Status Lower(LowerContext& c, const Family& family, Role role) {
  struct Primitive {
    tfn_op op;
    Role a, b;
  };
  static constexpr Primitive kPrimitives[] = {
      {TFN_OP_CONV_INPUT_GRAD, kResult, kFilter},
      {TFN_OP_CONV_FILTER_GRAD, kImage, kResult},
      {TFN_OP_CONV, kImage, kFilter}};
  const Primitive& primitive = kPrimitives[role];

  const auto shape_of = [&](Role each) {
    return each == role ? PartialShape(c.output_shape()) : c.info(each).shape;
  };
  TFN_ASSIGN_OR_RETURN(
      const Geometry g,
      GeometryOf(c.node(), family, shape_of(kImage), shape_of(kFilter)));
  const Window& window = g.window;
  const Planes planes(g);
  TFN_RETURN_IF_ERROR(planes.Check());
  const auto operand = [&](Role each) {
    const Term x = c.input(each);
    return planes.Unfold(each, each == kFilter ? x : window.ToChannelsLast(x));
  };
  const auto product = [&](Term a, Term b) {
    return c.builder().Emit(primitive.op, {a, b}, window.Params(g.groups),
                            {a.dtype(), planes.ShapeOf(role)});
  };
  const Term a = operand(primitive.a);
  const Term b = operand(primitive.b);
  const Term y = planes.Fold(
      role, IsFloat(a.dtype()) ? product(a, b) : InHalves(a, b, product));
  if (role == kFilter) return c.Output(prim::Reshape(y, c.output_shape()));
  return c.Output(window.InFormat(prim::Reshape(
      y, role == kImage ? window.image() : window.Result(g.out_channels))));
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

const Registration kRegistration([] {
  for (const Family& family : kFamilies) {
    for (const Role role : {kImage, kFilter, kResult}) {
      RegisterOp({
          .name = family.ops[role],
          .signature = SignatureOf(family, role),
          .types = {{"T", family.dtypes}, {"Tshape", kIndices}},
          .attrs = Window::ConvAttrs(family.rank),
          .op_class = OpClass::kBilinear,
          .infer = [&family,
                    role](InferContext& c) { return Infer(c, family, role); },
          .lower = [&family,
                    role](LowerContext& c) { return Lower(c, family, role); },
          .gradient = [&family,
                       role](GradientContext& c) { Gradient(c, family, role); },
          .batch = [&family, role](BatchContext& c) { Batch(c, family, role); },
      });
    }
  }
});

}  // namespace

}  // namespace tfn::conv
