// Samples a grid in each of some boxes. The boxes are data, so the positions
// and the weights are worked out in the program.

#include <array>
#include <cmath>
#include <utility>

#include "core/ops/image/image.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/sizes.h"
#include "core/ops/nn/window.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

// The shape of the crops. The boxes and their images' indices are two inputs,
// from `first`.
absl::StatusOr<PartialShape> CropsShape(InferContext& c, int first,
                                        const PartialShape& image,
                                        int64_t height, int64_t width) {
  const auto& method = c.attr<std::string>("method");
  if (method != "bilinear" && method != "nearest")
    return InvalidArgument("method must be bilinear or nearest, not ", method);
  TFN_ASSIGN_OR_RETURN(const PartialShape boxes, c.ShapeOfRank(first, 2));
  TFN_ASSIGN_OR_RETURN(const PartialShape indices, c.ShapeOfRank(first + 1, 1));
  const std::optional<PartialShape> both =
      boxes.Intersect(Dims{indices.dim(0), 4});
  if (!both) {
    return InvalidArgument("each box needs 4 numbers and an index, but the ",
                           "shapes are ", boxes, " and ", indices);
  }
  PartialShape crops = Dims{both->dim(0), height, width, image.dim(3)};
  if (image.dim(1) == 0 || image.dim(2) == 0 || height == 0 || width == 0) {
    return InvalidArgument("images and crops need a row and a column, but ",
                           "their shapes are ", image, " and ", crops);
  }
  return crops;
}

// The first input is the gradient of crops from `image`.
absl::StatusOr<PartialShape> GradientShape(InferContext& c, int first,
                                           const PartialShape& image) {
  TFN_ASSIGN_OR_RETURN(const PartialShape grads, c.ShapeOfRank(0, 4));
  TFN_ASSIGN_OR_RETURN(const PartialShape crops,
                       CropsShape(c, first, image, grads.dim(1), grads.dim(2)));
  if (const auto both = crops.Intersect(grads)) return *both;
  return InvalidArgument("the gradient must have shape ", crops, ", but has ",
                         grads);
}

// Where the samples of all crops lie. Terms broadcast to [boxes, height, width,
// channels].
class Samples {
 public:
  struct Axis {
    Term low, high;  // The pixels on each side.
    Term fraction;   // How far it is from the one to the other.
    Term inside;

    Term Nearest() const {
      return prim::Select(prim::Less(fraction, prim::Like(fraction, 0.5)), low,
                          high);
    }
  };

  Samples(Term boxes, Term indices, Dims image, Dims crops)
      : image_(std::move(image)),
        crops_(std::move(crops)),
        index_type_(std::in_range<int32_t>(pixels()) ? DType::kInt32
                                                     : DType::kInt64),
        y_(Along(boxes, 0)),
        x_(Along(boxes, 1)) {
    // The gather fails for a box whose image does not exist.
    const Term numbers = prim::Iota(boxes.builder(), index_type_, image_[0]);
    first_rows_ =
        prim::Reshape(prim::Gather(prim::Reshape(numbers, {1, 1, image_[0], 1}),
                                   prim::Reshape(indices, {1, crops_[0], 1})),
                      {crops_[0], 1, 1, 1}) *
        static_cast<double>(image_[1]);
  }

  const Axis& y() const { return y_; }
  const Axis& x() const { return x_; }

  Term InsideOr(Term values, double outside) const {
    return prim::Select(prim::And(y_.inside, x_.inside), values,
                        prim::Like(values, outside));
  }

  Term Read(Term image, Term y, Term x) const {
    return prim::Cast(
        prim::Reshape(prim::Gather(AsPixels(image), Indices(y, x)), crops_),
        DType::kFloat32);
  }

  // The pixels around each sample, by row and then by column.
  std::array<Term, 4> Corners(Term image) const {
    return {Read(image, y_.low, x_.low), Read(image, y_.low, x_.high),
            Read(image, y_.high, x_.low), Read(image, y_.high, x_.high)};
  }

  Term AddTo(Term image, Term y, Term x, Term values) const {
    const Term indices = Indices(y, x);
    values = prim::Reshape(prim::Cast(values, image.dtype()),
                           {1, 1, indices.dim(1), image_[3]});
    return prim::Reshape(
        prim::Scatter(TFN_OP_ADD, AsPixels(image), indices, values), image_);
  }

 private:
  int64_t pixels() const { return image_[0] * image_[1] * image_[2]; }
  Term AsPixels(Term image) const {
    return prim::Reshape(image, {1, 1, pixels(), image_[3]});
  }
  Term Indices(Term y, Term x) const {
    const Term all = (first_rows_ + y) * static_cast<double>(image_[2]) + x;
    return prim::Reshape(all, {1, all.num_elements(), 1});
  }

  // The order of the arithmetic is TensorFlow's, since its rounding decides
  // whether a sample on the image's edge is inside.
  Axis Along(Term boxes, int64_t axis) const {
    const int64_t count = crops_[axis + 1];
    const auto gaps = static_cast<double>(count - 1);
    const auto last = static_cast<double>(image_[axis + 1] - 1);
    const auto edge = [&](int64_t i) {
      return prim::Reshape(prim::SliceAxis(boxes, 1, i, 1),
                           {crops_[0], 1, 1, 1});
    };
    const Term start = edge(axis);
    const Term end = edge(axis + 2);
    const Term steps = prim::Reshape(
        prim::Cast(prim::Iota(boxes.builder(), DType::kInt32, count),
                   DType::kFloat32),
        axis == 0 ? Dims{count, 1, 1} : Dims{count, 1});
    Term at = count > 1 ? start * last + steps * ((end - start) * last / gaps)
                        : (start + end) * 0.5 * last;
    const Term zero = prim::Like(at, 0);
    const Term inside = prim::And(prim::LessEqual(zero, at),
                                  prim::LessEqual(at, prim::Like(at, last)));
    at = prim::Select(inside, at, zero);
    const Term low = prim::Unary(TFN_OP_FLOOR, at);
    return {.low = prim::Cast(low, index_type_),
            .high = prim::Cast(prim::Unary(TFN_OP_CEIL, at), index_type_),
            .fraction = at - low,
            .inside = inside};
  }

  const Dims image_, crops_;
  const DType index_type_;
  const Axis y_, x_;
  Term first_rows_;
};

Term Between(Term a, Term b, Term fraction) { return a + (b - a) * fraction; }

bool IsNearest(const LowerContext& c) {
  return c.attr<std::string>("method") == "nearest";
}

// A box that is not finite has the index -1, so that the program fails.
Term IndicesOfFiniteBoxes(Term boxes, Term indices) {
  const Term is_finite =
      prim::Less(prim::Unary(TFN_OP_ABS, boxes), prim::Like(boxes, INFINITY));
  return prim::Select(
      prim::Reshape(prim::Reduce(TFN_OP_AND, is_finite, {1}), indices.shape()),
      indices, prim::Like(indices, -1));
}

absl::Status LowerCrops(LowerContext& c) {
  const Term image = c.input(0);
  const Samples s(c.input(1), IndicesOfFiniteBoxes(c.input(1), c.input(2)),
                  image.shape(), c.output_shape());
  Term crops;
  if (IsNearest(c)) {
    crops = s.Read(image, s.y().Nearest(), s.x().Nearest());
  } else {
    const std::array<Term, 4> p = s.Corners(image);
    crops = Between(Between(p[0], p[1], s.x().fraction),
                    Between(p[2], p[3], s.x().fraction), s.y().fraction);
  }
  return c.Output(s.InsideOr(crops, c.attr<double>("extrapolation_value")));
}

absl::Status LowerImageGradient(LowerContext& c) {
  const Samples s(c.input(1), c.input(2), c.output_shape(), c.input(0).shape());
  const Term grads = s.InsideOr(c.input(0), 0);
  Term total = prim::Zeros(c.builder(), DType::kFloat32, c.output_shape());
  if (IsNearest(c)) {
    total = s.AddTo(total, s.y().Nearest(), s.x().Nearest(), grads);
  } else {
    const auto sides = [](const Samples::Axis& axis) {
      return std::array{std::pair(axis.low, 1 - axis.fraction),
                        std::pair(axis.high, axis.fraction)};
    };
    for (const auto& [y, y_weight] : sides(s.y())) {
      for (const auto& [x, x_weight] : sides(s.x()))
        total = s.AddTo(total, y, x, grads * y_weight * x_weight);
    }
  }
  return c.Output(prim::Cast(total, c.output_dtype()));
}

// One axis of Samples, in ops. Each is [boxes, samples along the axis].
struct SampleAxis {
  SampleAxis(const Value& boxes, int64_t axis, const Value& samples,
             const Value& pixels)
      : last(Cast(pixels - 1, DType::kFloat32)) {
    const Value start = Gather(boxes, Dims{axis}, 1);
    const Value end = Gather(boxes, Dims{axis + 2}, 1);
    const Value is_single = Equal(samples, IntConstant(1));
    const Value gaps =
        Cast(Maximum(samples - 1, IntConstant(1)), DType::kFloat32);
    const Value steps = Cast(Range(0, samples, 1), DType::kFloat32);
    Value at = Select(is_single, (start + end) * 0.5 * last,
                      start * last + steps * ((end - start) * last / gaps));
    inside = LogicalAnd(GreaterEqual(at, Like(at, 0)), LessEqual(at, last));
    at = Select(inside, at, 0);
    low = Cast(Floor(at), DType::kInt32);
    high = Cast(Apply("Ceil", {at}), DType::kInt32);
    fraction = at - Floor(StopGradient(at));
    share = Select(is_single, Like(at, 0.5), steps / gaps);
  }

  Value last, inside, low, high, fraction, share;
};

// It is made of other ops, so that it has derivatives of its own.
Expansion BoxGradient(const ExpandContext& c) {
  if (const auto& method = c.attr<std::string>("method"); method != "bilinear")
    return InvalidArgument("method must be bilinear, not ", method);
  const Value grads = EnsureShape(c[0], PartialShape::OfRank(4));
  const Value image = EnsureShape(c[1], PartialShape::OfRank(4));
  const Value boxes = EnsureShape(c[2], Dims{grads.shape().dim(0), 4});
  const Value indices = EnsureShape(c[3], Dims{grads.shape().dim(0)});
  const SampleAxis y(boxes, 0, SizeAlong(grads, 1), SizeAlong(image, 1));
  const SampleAxis x(boxes, 1, SizeAlong(grads, 2), SizeAlong(image, 2));
  // These broadcast to [boxes, height, width].
  const auto down = [](const Value& each) { return ExpandDims(each, 2); };
  const auto across = [](const Value& each) { return ExpandDims(each, 1); };
  const auto read = [&](const Value& row, const Value& column) {
    Values place = {down(across(indices)), down(row), across(column)};
    for (Value& each : place) each = BroadcastTo(each, Before(Shape(grads), 3));
    return Cast(GatherNd(image, Stack(place, 3)), DType::kFloat32);
  };
  const std::array<Value, 4> p = {read(y.low, x.low), read(y.low, x.high),
                                  read(y.high, x.low), read(y.high, x.high)};
  const auto between = [](const Value& a, const Value& b, const Value& part) {
    return a + (b - a) * ExpandDims(part, 3);
  };
  const std::array<Value, 2> slopes = {
      between(p[2] - p[0], p[3] - p[1], across(x.fraction)),
      between(p[1] - p[0], p[3] - p[2], down(y.fraction))};
  const Value inside =
      ExpandDims(LogicalAnd(down(y.inside), across(x.inside)), 3);
  Values edges(4);
  for (const int i : {0, 1}) {
    const SampleAxis& axis = i == 0 ? y : x;
    const Value pull =
        ReduceSum(Select(inside, slopes[i] * grads, 0), Dims{2 - i, 3}) *
        axis.last;
    edges[i] = ReduceSum(pull * (1 - axis.share), 1);
    edges[i + 2] = ReduceSum(pull * axis.share, 1);
  }
  return Stack(edges, 1);
}

// As in TensorFlow, boxes have the bilinear method's gradient for both methods.
void CropsGradient(GradientContext& c) {
  c.Add(0, [&] {
    return Cast(Apply("CropAndResizeGradImage",
                      {c.grad(), c.input(1), c.input(2), c.InputShape(0)},
                      {{"T", DType::kFloat32},
                       {"method", c.attr<std::string>("method")}}),
                c.input(0).dtype());
  });
  c.Add(1, [&] {
    return Apply("CropAndResizeGradBoxes",
                 {c.grad(), c.input(0), c.input(1), c.input(2)});
  });
}

void ImageGradientGradient(GradientContext& c) {
  const auto& method = c.attr<std::string>("method");
  c.Add(0, [&] {
    const Value size = GetItem(
        c.InputShape(0), {Subscript{.start = int64_t{1}, .stop = int64_t{3}}});
    return Apply("CropAndResize", {c.grad(), c.input(1), c.input(2), size},
                 {{"method", method}});
  });
  if (method == "nearest") return;
  c.Add(1, [&] {
    return Apply("CropAndResizeGradBoxes",
                 {c.input(0), c.grad(), c.input(1), c.input(2)});
  });
}

// The rules below make one list of the boxes of all rows, and another of their
// images unless those are shared.

Value Merged(const BatchContext& c, int input) {
  return RowsIntoAxis(c.Batched(input), {0});
}

// Input `i` as indices into the images of all rows, each of which has `count`.
// One that is out of range stays so.
Value MergedIndices(const BatchContext& c, int i, const Value& count) {
  const Value& indices = c.input(i);
  const Value is_valid =
      LogicalAnd(GreaterEqual(indices, Like(indices, 0)), Less(indices, count));
  const Value starts = ExpandDims(Range(0, c.rows(), 1) * count, 1);
  return RowsIntoAxis(Select(is_valid, indices + starts, -1), {0});
}

void BatchCrops(BatchContext& c) {
  if (c.is_batched(3)) return c.RowByRow();
  const bool shares_images = !c.is_batched(0);
  const Value crops =
      Apply(c.op(),
            {shares_images ? c.input(0) : Merged(c, 0), Merged(c, 1),
             shares_images ? Merged(c, 2)
                           : MergedIndices(c, 2, SizeAlong(c.input(0), 1)),
             c.input(3)},
            c.attrs());
  c.SetOutput(RowsOutOfAxis(crops, {0}, c.rows(), SizeAlong(c.input(1), -2)));
}

void BatchImageGradient(BatchContext& c) {
  if (c.is_batched(3)) return c.RowByRow();
  const Value count = GetItem(c.input(3), IntConstant(0));
  const Value sizes =
      Concat({Stack({SizeProduct({c.rows(), count})}), From(c.input(3), 1)}, 0);
  const Value images = Apply(
      c.op(), {Merged(c, 0), Merged(c, 1), MergedIndices(c, 2, count), sizes},
      c.attrs());
  c.SetOutput(RowsOutOfAxis(images, {0}, c.rows(), count));
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "CropAndResize",
      .signature = "image: T, boxes: float32, box_ind: int32, crop_size: int32 "
                   "-> crops: float32",
      .types = {{"T", kNumbers & ~SetOf(DType::kBFloat16)}},
      .attrs = {{"method", "bilinear"}, {"extrapolation_value", 0.0}},
      .infer = [](InferContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const PartialShape image, c.ShapeOfRank(0, 4));
        TFN_ASSIGN_OR_RETURN(const PartialShape size, SizesOfRank(c, 3, 2));
        TFN_ASSIGN_OR_RETURN(c.output().shape,
                             CropsShape(c, 1, image, size.dim(0), size.dim(1)));
        return absl::OkStatus();
      },
      .lower = LowerCrops,
      .gradient = CropsGradient,
      .batch = BatchCrops,
  });
  RegisterOp({
      .name = "CropAndResizeGradImage",
      .signature = "grads: float32, boxes: float32, box_ind: int32, "
                   "image_size: int32 -> output: T",
      .types = {{"T", kFloats}},
      .attrs = {{"T", AttrKind::kDType}, {"method", "bilinear"}},
      .infer = [](InferContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(c.output().shape, SizesOfRank(c, 3, 4));
        return GradientShape(c, 1, c.output().shape).status();
      },
      .lower = LowerImageGradient,
      .gradient = ImageGradientGradient,
      .batch = BatchImageGradient,
  });
  RegisterExpansion(
      {.name = "CropAndResizeGradBoxes",
       .signature = "grads: float32, image: T, boxes: float32, box_ind: int32 "
                    "-> output: float32",
       .types = {{"T", kNumbers}},
       .attrs = {{"method", "bilinear"}}},
      BoxGradient);
  RegisterApi(
      {.names = "tf.image.crop_and_resize",
       .parameters = "image, boxes, box_indices, crop_size, method='bilinear', "
                     "extrapolation_value=0.0, name=None",
       .doc = "A float32 crop of `crop_size` for each box, by the method "
              "\"bilinear\" or \"nearest\".\n\nA box is [top, left, bottom, "
              "right], from 0 to 1 across the image that `box_indices` gives "
              "for it. What lies outside that image is `extrapolation_value`.",
       .example = "tf.image.crop_and_resize([[[[0], [8]]]], [[0, 0.25, 0, 1]], "
                  "[0], [1, 2]) -> [[[[2.0], [8.0]]]]"},
      [](const Value& image, const Convertible& boxes,
         const Convertible& box_indices, const Convertible& crop_size,
         std::string_view method, double outside) {
        return CropAndResize(image, boxes.TensorOr(DType::kFloat32),
                             box_indices.TensorOr(DType::kInt32),
                             crop_size.TensorOr(DType::kInt32), method,
                             outside);
      });
});

}  // namespace

Value CropAndResize(const Aux& image, const Aux& boxes, const Aux& box_indices,
                    const Aux& crop_size, std::string_view method,
                    double extrapolation_value) {
  // A program reports any bad index as an invalid argument.
  const Tensor indices = box_indices.static_value();
  const int64_t count = image.rank() == 4 ? image.shape().dim(0) : kUnknown;
  if (indices && indices.dtype() == DType::kInt32 && count != kUnknown) {
    for (const int32_t index : indices.elements<int32_t>()) {
      if (index >= 0 && index < count) continue;
      return absl::OutOfRangeError(absl::StrCat(
          "crop_and_resize: box index ", index, " is not in [0, ", count, ")"));
    }
  }
  const Tensor corners = boxes.static_value();
  if (corners && corners.dtype() == DType::kFloat32) {
    for (int64_t i = 0; const float corner : corners.elements<float>()) {
      if (!std::isfinite(corner)) {
        return InvalidArgument(
            "crop_and_resize: boxes must be finite, but box ", i / 4,
            " has the corner ", corner);
      }
      ++i;
    }
  }
  // A file holds the attribute as a float.
  const double outside = static_cast<float>(extrapolation_value);
  return Apply("CropAndResize", {image, boxes, box_indices, crop_size},
               {{"method", method}, {"extrapolation_value", outside}});
}

}  // namespace tfn
