// Resizes of images. Each is linear, and its gradient is its transpose.

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_join.h"
#include "core/ops/image/image.h"
#include "core/ops/image/resampling.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/window.h"
#include "core/tensor/memory_limit.h"

namespace tfn {
namespace {

struct Family {
  std::string_view op, signature;
  std::string_view grad_op, grad_signature;  // Empty if TensorFlow has none.
  // Null for the op that has a kernel, and a scale and a translation as inputs.
  Resampling (*resampling)(int64_t in, int64_t out, Grid grid);

  // The other ops give float32, and their gradients take an image for its size.
  bool only_moves() const { return resampling == NearestResampling; }
};

constexpr std::string_view kResize =
    "images: T, size: int32 -> resized_images: float32";
constexpr std::string_view kResizeGrad =
    "grads: float32, original_image: T -> output: T";

constexpr Family kFamilies[] = {
    {"ResizeNearestNeighbor", "images: T, size: int32 -> resized_images: T",
     "ResizeNearestNeighborGrad", "grads: T, size: int32 -> output: T",
     NearestResampling},
    {"ResizeBilinear", kResize, "ResizeBilinearGrad", kResizeGrad,
     LinearResampling},
    {"ResizeBicubic", kResize, "ResizeBicubicGrad", kResizeGrad,
     CubicResampling},
    {"ResizeArea", kResize, "", "", AreaResampling},
    {"ScaleAndTranslate",
     "images: T, size: int32, scale: float32, translation: float32 -> "
     "resized_images: float32",
     "ScaleAndTranslateGrad",
     "grads: T, original_image: T, scale: float32, translation: float32 -> "
     "output: T",
     nullptr},
};

Grid GridOf(const Node& node) {
  const auto flag = [&](std::string_view name) {
    return node.op->FindAttr(name) >= 0 && node.attr<bool>(name);
  };
  return {flag("align_corners"), flag("half_pixel_centers")};
}

absl::Status Infer(InferContext& c, const Family& family, bool transposed) {
  if (const Grid grid = GridOf(c.node());
      grid.align_corners && grid.half_pixel_centers) {
    return InvalidArgument(
        "align_corners and half_pixel_centers cannot both be set");
  }
  if (family.resampling == nullptr) {
    TFN_RETURN_IF_ERROR(
        SamplingKernel::Named(c.attr<std::string>("kernel_type")).status());
    for (const int i : {2, 3}) {
      if (c.shape(i).Intersect(Dims{2})) continue;
      return InvalidArgument("`", c.node().op->inputs[i].name,
                             "` must be 2 numbers, but has shape ", c.shape(i));
    }
  }
  TFN_ASSIGN_OR_RETURN(const PartialShape from, c.ShapeOfRank(0, 4));
  PartialShape to = PartialShape::Of({from.dim(0), -1, -1, from.dim(3)});
  if (transposed && !family.only_moves()) {
    const std::optional<PartialShape> both = to.Intersect(c.shape(1));
    if (!both) {
      return InvalidArgument("a gradient of shape ", from,
                             " does not fit an image of shape ", c.shape(1));
    }
    to = *both;
  } else {
    TFN_ASSIGN_OR_RETURN(const PartialShape size, SizesOfRank(c, 1, 2));
    to = PartialShape::Of({from.dim(0), size.dim(0), size.dim(1), from.dim(3)});
  }
  for (const int64_t size : {from.dim(1), from.dim(2), to.dim(1), to.dim(2)}) {
    if (size != 0 && size <= Resampling::kLargest && from.dim(3) != 0) continue;
    return InvalidArgument("cannot resize ", from, " to ", to,
                           ": images need a channel, and from 1 to ",
                           Resampling::kLargest, " rows and columns");
  }
  return c.Output(std::move(to));
}

// The forward map of the rows (axis 0) or of the columns.
absl::StatusOr<Resampling> ResamplingOf(const LowerContext& c,
                                        const Family& family, int64_t axis,
                                        int64_t in, int64_t out) {
  // For up to a dozen taps, and the tables that are made of them.
  constexpr size_t kBytesPerPosition = 512;
  if (!HasRoomFor(std::max(in, out) * kBytesPerPosition)) {
    return OutOfMemory(
        absl::StrCat("the weights of a resize from ", in, " to ", out));
  }
  if (family.resampling != nullptr)
    return family.resampling(in, out, GridOf(c.node()));
  TFN_ASSIGN_OR_RETURN(
      const SamplingKernel kernel,
      SamplingKernel::Named(c.attr<std::string>("kernel_type")));
  TFN_ASSIGN_OR_RETURN(const Tensor scales, c.Static(2));
  TFN_ASSIGN_OR_RETURN(const Tensor translations, c.Static(3));
  const float scale = scales.elements<float>()[axis];
  if (!(scale > 0))
    return InvalidArgument("a scale must be positive, but is ", scale);
  return KernelResampling(in, out, scale, translations.elements<float>()[axis],
                          kernel, c.attr<bool>("antialias"));
}

absl::Status Lower(LowerContext& c, const Family& family, bool transposed) {
  const DType dtype = c.output_dtype();
  if (c.output_shape()[0] == 0)
    return c.Output(prim::Zeros(c.builder(), dtype, c.output_shape()));
  std::array<Resampling, 2> maps;
  for (const int64_t axis : {0, 1}) {
    int64_t in = c.info(0).shape.dim(axis + 1);
    int64_t out = c.output_shape()[axis + 1];
    if (transposed) std::swap(in, out);
    TFN_ASSIGN_OR_RETURN(maps[axis], ResamplingOf(c, family, axis, in, out));
    if (transposed) maps[axis] = maps[axis].Transposed();
  }
  const bool keeps_dtype =
      family.only_moves() &&
      !(transposed && IsFloat(dtype) && SizeOf(dtype) == 2);
  TFN_ASSIGN_OR_RETURN(const Term result,
                       Resample(c.input(0), maps[0], maps[1],
                                keeps_dtype ? dtype : DType::kFloat32));
  return c.Output(prim::Cast(result, dtype));
}

Value HeightAndWidth(const Value& shape) {
  return GetItem(shape, {Subscript{.start = int64_t{1}, .stop = int64_t{3}}});
}

// TensorFlow has no op for this, so it is made of ops that it has: to resize an
// identity matrix gives the weights of an axis. Each pixel takes only from the
// few results that read it, so that a NaN reaches no other.
Value AreaGradient(GradientContext& c) {
  const Value one = Constant(DType::kFloat32, 1);
  Value grad = c.grad();
  for (const int axis : {1, 2}) {
    const Value in = GetItem(c.InputShape(0), IntConstant(axis));
    const Value out = SizeAlong(c.grad(), axis);
    const Value identity = OneHot(Range(0, in, 1), in, one, Like(one, 0), -1);
    const Value weights =  // [in, out]
        Transpose(Squeeze(Apply("ResizeArea",
                                {ExpandDims(ExpandDims(identity, 1), 0),
                                 Stack({out, IntConstant(1)})},
                                c.attrs()),
                          {0, 2}));
    // A pixel's readers are neighbours, and at most this many, on any grid.
    const Value gaps = Maximum(in - 1, IntConstant(1));
    const Value most = Minimum(FloorDiv(out, gaps) + 3, out);
    const Value first = Argmax(Sign(weights), 1, DType::kInt32);
    const Value readers =  // [in, most]
        ExpandDims(Minimum(first, out - most), 1) + Range(0, most, 1);
    Value shares = ExpandDims(Gather(weights, readers, 1, 1), -1);
    if (axis == 1) shares = ExpandDims(shares, -1);
    grad = ReduceSum(Select(Greater(shares, Like(shares, 0)),
                            Gather(grad, readers, axis) * shares, 0),
                     axis + 1);
  }
  return grad;
}

Value Gradient(GradientContext& c, const Family& family, bool transposed) {
  if (family.grad_op.empty()) return AreaGradient(c);
  const Value shape = c.InputShape(0);
  Values inputs = {c.grad(), transposed || family.only_moves()
                                 ? HeightAndWidth(shape)
                                 : Zeros(shape, DType::kFloat32)};
  for (int i = 2; i < c.num_inputs(); ++i) inputs.push_back(c.input(i));
  return Apply(transposed ? family.op : family.grad_op, inputs, c.attrs());
}

void Define(const Family& family, bool transposed) {
  std::vector<AttrDef> attrs = {{"align_corners", false}};
  if (!family.grad_op.empty()) attrs.emplace_back("half_pixel_centers", false);
  if (family.resampling == nullptr)
    attrs = {{"kernel_type", "lanczos3"}, {"antialias", true}};
  RegisterOp({
      .name = transposed ? family.grad_op : family.op,
      .signature = transposed ? family.grad_signature : family.signature,
      .types = {{"T", transposed && !family.only_moves() ? kFloats : kNumbers}},
      .attrs = std::move(attrs),
      .infer = [&family, transposed](
                   InferContext& c) { return Infer(c, family, transposed); },
      .lower = [&family, transposed](
                   LowerContext& c) { return Lower(c, family, transposed); },
      .gradient =
          [&family, transposed](GradientContext& c) {
            c.Add(0, [&] {
              return Cast(Gradient(c, family, transposed), c.input(0).dtype());
            });
          },
      // The weights are worked out on the host, from a scale that rows share.
      .batch = BatchFirstAxis(transposed && !family.only_moves() ? 2 : 1),
  });
}

// A method of tf.image.resize. It uses its kernel if it has no op, or to
// antialias.
struct Method {
  std::string_view name, op, kernel;
};

constexpr Method kMethods[] = {
    {"bilinear", "ResizeBilinear", "triangle"},
    {"nearest", "ResizeNearestNeighbor", ""},
    {"bicubic", "ResizeBicubic", "keyscubic"},
    {"area", "ResizeArea", ""},
    {"lanczos3", "", "lanczos3"},
    {"lanczos5", "", "lanczos5"},
    {"gaussian", "", "gaussian"},
    {"mitchellcubic", "", "mitchellcubic"},
};

// The greatest size within `bounds` that has the proportions of `current`. It
// is a constant if both are, so that a trace knows the result's shape.
Value Proportional(const Value& current, const Value& bounds) {
  const Tensor sizes = current.static_value();
  const Tensor limits = bounds.static_value();
  if (!sizes || !limits || NumElements(IntsOf(sizes)) == 0) {
    const Value now = Cast(current, DType::kFloat32);
    const Value scale = ReduceMin(Cast(bounds, DType::kFloat32) / now);
    return Cast(Apply("Round", {scale * now}), DType::kInt32);
  }
  const auto at = [](const Tensor& pair, int i) {
    return static_cast<float>(IntAt(pair, i));
  };
  const float scale =
      std::min(at(limits, 0) / at(sizes, 0), at(limits, 1) / at(sizes, 1));
  return IntsConstant(
      {std::lrint(scale * at(sizes, 0)), std::lrint(scale * at(sizes, 1))});
}

Value ResizeOf(const Value& images, const Convertible& size,
               std::string_view method, bool preserve_aspect_ratio,
               bool antialias) {
  const Value sizes = size.TensorOr(DType::kInt32);
  if (!sizes.ok())
    return ValueError("resize: `size` must be two integers: ",
                      sizes.status().message());
  return Resize(images, sizes, method, preserve_aspect_ratio, antialias);
}

const Registration kRegistration([] {
  for (const Family& family : kFamilies) {
    Define(family, false);
    if (!family.grad_op.empty()) Define(family, true);
  }
  RegisterApi(
      {.names = "tf.image.resize",
       .parameters = "images, size, method: text = 'bilinear', "
                     "preserve_aspect_ratio=False, antialias=False, name=None",
       .doc = "Resamples images, or one image, to a height and a width. "
              "`method` is \"bilinear\", \"nearest\", \"bicubic\", \"area\", "
              "\"lanczos3\", \"lanczos5\", \"gaussian\" or "
              "\"mitchellcubic\".\n\nThe result is float32, except that "
              "\"nearest\" keeps the dtype. With `preserve_aspect_ratio` it is "
              "the largest that fits in `size`. `antialias` blurs an image "
              "that shrinks; \"nearest\" and \"area\" are the same with it.",
       .example = "tf.image.resize([[[0], [8]]], [1, 4]) -> [[[0.0], [2.0], "
                  "[6.0], [8.0]]]"},
      ResizeOf);
});

}  // namespace

Value Resize(const Value& images, const Aux& size, std::string_view method,
             bool preserve_aspect_ratio, bool antialias) {
  TFN_RETURN_IF_ERROR(StatusOf({images, size}));
  if (images.rank() == 3) {
    return Squeeze(Resize(ExpandDims(images, 0), size, method,
                          preserve_aspect_ratio, antialias),
                   {0});
  }
  if (images.rank() != 4) {
    return ValueError("resize: images need a known rank of 3 or 4, but have ",
                      "shape ", images.shape());
  }
  if (size.dtype() != DType::kInt32 || !size.shape().Intersect(Dims{2})) {
    return ValueError("resize: size must be an int32 height and width, but is ",
                      size.spec().ToString());
  }
  const auto* const found = std::ranges::find(kMethods, method, &Method::name);
  if (found == std::end(kMethods)) {
    const auto list = [](std::string* out, const Method& each) {
      absl::StrAppend(out, each.name);
    };
    return ValueError("resize: method must be one of ",
                      absl::StrJoin(kMethods, ", ", list), ", but is ", method);
  }

  const auto current = [&] { return HeightAndWidth(Shape(images)); };
  const Value wanted =
      preserve_aspect_ratio ? Proportional(current(), size) : Value(size);
  if (found->op.empty() || (antialias && !found->kernel.empty())) {
    const Value scale =
        Cast(wanted, DType::kFloat32) / Cast(current(), DType::kFloat32);
    return Apply(
        "ScaleAndTranslate",
        {images, wanted, scale, Constant(Tensor::Vector<float>({0, 0}))},
        {{"kernel_type", found->kernel}, {"antialias", antialias}});
  }
  if (method == "area") return Apply(found->op, {images, wanted});
  return Apply(found->op, {images, wanted}, {{"half_pixel_centers", true}});
}

}  // namespace tfn
