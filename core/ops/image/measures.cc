// Edges of images, and how alike two images are.

#include <cmath>
#include <numbers>
#include <vector>

#include "core/ops/image/formulas.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

namespace tfn::image {
namespace {

// Between the lines that are `distance` apart.
Value Differences(const Value& x, int64_t axis, int64_t distance = 1) {
  return SliceFromEnd(x, axis, distance, {}) -
         SliceFromEnd(x, axis, {}, -distance);
}

// A trace then knows that rank.
Value AsBatch(std::string_view function, const Value& images) {
  if (images.rank() == 4 || images.rank() == kUnknown)
    return EnsureShape(images, PartialShape::OfRank(4));
  return ValueError(function, ": images need the axes [batch, height, width, ",
                    "channels], but have shape ", images.shape());
}

// Pads the rows and the columns of a batch.
Value Paddings(int top, int bottom, int left, int right) {
  return Constant(
      Tensor::Of<int32_t>({4, 2}, {0, 0, top, bottom, left, right, 0, 0}));
}

absl::StatusOr<Values> ImageGradients(const Value& image) {
  const Value x = AsBatch("image_gradients", image);
  return Values{
      EnsureShape(Pad(Differences(x, -3), Paddings(0, 1, 0, 0)), x.shape()),
      EnsureShape(Pad(Differences(x, -2), Paddings(0, 0, 0, 1)), x.shape())};
}

Value SobelEdges(const Value& image) {
  const Value x =
      Apply("MirrorPad", {AsBatch("sobel_edges", image), Paddings(1, 1, 1, 1)},
            {{"mode", "REFLECT"}});
  const auto edges = [&](int64_t across, int64_t along) {
    const Value steps = Differences(x, across, 2);
    return SliceFromEnd(steps, along, {}, -2) +
           SliceFromEnd(steps, along, 1, -1) * 2 +
           SliceFromEnd(steps, along, 2, {});
  };
  return Stack({edges(-3, -2), edges(-2, -3)}, -1);
}

Value TotalVariation(const Value& images) {
  TFN_RETURN_IF_ERROR(CheckImages("total_variation", images));
  const auto along = [&](int64_t axis) {
    return ReduceSum(Abs(Differences(images, axis)), Dims{-3, -2, -1});
  };
  return along(-3) + along(-2);
}

// Two images, or batches that broadcast, and their white, as float32.
struct Pair {
  static absl::StatusOr<Pair> Of(std::string_view function, const Value& a,
                                 const Value& b, const Value& max_val) {
    TFN_RETURN_IF_ERROR(CheckImages(function, a));
    TFN_RETURN_IF_ERROR(CheckImages(function, b));
    absl::Status error = ValueError(
        function, ": the images must have one size, but have shapes ",
        a.shape(), " and ", b.shape());
    TFN_RETURN_IF_ERROR(
        Expect(Folded({From(Shape(a), -3), From(Shape(b), -3)},
                      [](ValueSpan x) { return Equal(x[0], x[1]); }),
               error));
    if (!Broadcast(a.shape(), b.shape()).ok()) return error;
    return Pair{ConvertDType(a, DType::kFloat32),
                ConvertDType(b, DType::kFloat32),
                ConvertDType(Cast(max_val, a.dtype()), DType::kFloat32)};
  }

  Value a, b, white;
};

Value Psnr(const Aux& a, const Aux& b, const Aux& max_val) {
  TFN_ASSIGN_OR_RETURN(const Pair pair, Pair::Of("psnr", a, b, max_val));
  const Value error = ReduceMean(Square(pair.a - pair.b), Dims{-3, -2, -1});
  return (Log(pair.white) * 2 - Log(error)) * (10 / std::numbers::ln10);
}

// Applies an op on batches, which keeps the channels, to any leading axes.
Value OnBatch(const Value& images, absl::FunctionRef<Value(const Value&)> op) {
  if (images.rank() == 4) return op(images);
  const Value shape = Shape(images);
  const Value result = op(
      Reshape(images, Stack({IntConstant(-1), SizeAlong(images, -3),
                             SizeAlong(images, -2), SizeAlong(images, -1)})));
  return Reshape(result,
                 Concat({Before(shape, -3), From(Shape(result), 1)}, 0));
}

struct SsimOptions {
  int64_t size;
  double sigma, k1, k2;
};

// Means under a Gaussian window: along the rows, and then the columns.
Value Blurred(const Value& images, const SsimOptions& options) {
  const Value offsets = Cast(Range(0, options.size, 1), DType::kFloat32) -
                        static_cast<double>(options.size - 1) / 2;
  const Value taps = Apply(
      "Softmax", {Square(offsets) * (-0.5 / (options.sigma * options.sigma))});
  return OnBatch(images, [&](const Value& batch) {
    const Value one = IntConstant(1);
    const Value copies = Stack({one, one, SizeAlong(batch, 3), one});
    Value x = batch;
    for (const Dims& shape : {Dims{-1, 1, 1, 1}, Dims{1, -1, 1, 1}}) {
      x = Apply("DepthwiseConv2dNative",
                {x, Tile(Reshape(taps, shape), copies)},
                {{"strides", Dims{1, 1, 1, 1}}, {"padding", "VALID"}});
    }
    return x;
  });
}

// For each place of the window and each channel. Their product is the SSIM.
struct Likeness {
  Value luminance, structure;
};

absl::StatusOr<Likeness> Compare(const Pair& pair, const SsimOptions& options) {
  if (options.size < 1 || options.size > INT32_MAX)
    return ValueError("ssim: filter_size cannot be ", options.size);
  TFN_RETURN_IF_ERROR(Expect(
      Folded({SizeAlong(pair.a, -3), SizeAlong(pair.a, -2)},
             [&](ValueSpan x) {
               return GreaterEqual(Minimum(x[0], x[1]),
                                   IntConstant(options.size));
             }),
      InvalidArgument("ssim: at each scale, images need filter_size (",
                      options.size, ") rows and columns, but have shape ",
                      pair.a.shape())));
  const Value mean_a = Blurred(pair.a, options);
  const Value mean_b = Blurred(pair.b, options);
  const Value product = mean_a * mean_b * 2;
  const Value squares = Square(mean_a) + Square(mean_b);
  const Value c1 = Square(pair.white * options.k1);
  const Value c2 = Square(pair.white * options.k2);
  return Likeness{
      (product + c1) / (squares + c1),
      (Blurred(pair.a * pair.b, options) * 2 - product + c2) /
          (Blurred(Square(pair.a) + Square(pair.b), options) - squares + c2)};
}

Value Ssim(const Aux& a, const Aux& b, const Aux& max_val, int64_t size,
           double sigma, double k1, double k2, bool return_index_map) {
  TFN_ASSIGN_OR_RETURN(const Pair pair, Pair::Of("ssim", a, b, max_val));
  TFN_ASSIGN_OR_RETURN(const Likeness like,
                       Compare(pair, {size, sigma, k1, k2}));
  return ReduceMean(like.luminance * like.structure,
                    return_index_map ? Dims{-1} : Dims{-3, -2, -1});
}

// An odd last row or column is averaged alone.
Value Halved(const Value& images) {
  return OnBatch(images, [](const Value& batch) {
    const Dims window = {1, 2, 2, 1};
    return Apply("AvgPool", {batch},
                 {{"ksize", window}, {"strides", window}, {"padding", "SAME"}});
  });
}

Value SsimMultiscale(const Aux& a, const Aux& b, const Aux& max_val,
                     const std::optional<Aux>& power_factors, int64_t size,
                     double sigma, double k1, double k2) {
  const Value powers =
      power_factors ? Cast(*power_factors, DType::kFloat32)
                    : Constant(Tensor::Vector<float>(
                          {0.0448f, 0.2856f, 0.3001f, 0.2363f, 0.1333f}));
  const int64_t scales = powers.rank() == 1 ? powers.shape().dim(0) : 0;
  if (scales < 1) {
    return ValueError("ssim_multiscale: power_factors needs a number for each ",
                      "scale, but has shape ", powers.shape());
  }
  TFN_ASSIGN_OR_RETURN(Pair pair, Pair::Of("ssim_multiscale", a, b, max_val));
  Values scores;
  for (int64_t i = 0; i < scales; ++i) {
    if (i > 0) pair = {Halved(pair.a), Halved(pair.b), pair.white};
    TFN_ASSIGN_OR_RETURN(const Likeness like,
                         Compare(pair, {size, sigma, k1, k2}));
    scores.push_back(ReduceMean(
        i + 1 < scales ? like.structure : like.luminance * like.structure,
        Dims{-3, -2}));
  }
  return ReduceMean(
      ReduceProd(Pow(Apply("Relu", {Stack(scores, -1)}), powers), -1), -1);
}

const Registration kRegistration([] {
  RegisterApi(
      {.names = "tf.image.image_gradients",
       .parameters = "image",
       .doc = "For a batch, the steps to the next row and to the next column. "
              "The last of each is 0.",
       .example = "tf.image.image_gradients([[[[1], [4]]]])[1] -> [[[[3], "
                  "[0]]]]",
       .results = "dy, dx"},
      ImageGradients);
  RegisterApi(
      {.names = "tf.image.sobel_edges",
       .parameters = "image",
       .doc = "Sobel's vertical and horizontal derivatives of a batch, along a "
              "new last axis. The border is reflected.",
       .example = "tf.image.sobel_edges(tf.ones([1, 4, 4, 3])).shape -> [1, 4, "
                  "4, 3, 2]"},
      SobelEdges);
  RegisterApi(
      {.names = "tf.image.total_variation",
       .parameters = "images, name=None",
       .doc = "For each image, the sum of the absolute differences between "
              "neighbouring pixels.",
       .example = "tf.image.total_variation([[[1], [4], [2]]]) -> 5"},
      TotalVariation);
  RegisterApi(
      {.names = "tf.image.psnr",
       .parameters = "a, b, max_val, name=None",
       .doc = "The peak signal-to-noise ratio of each pair of images, in "
              "decibels. `max_val` is the range of their levels.",
       .example = "tf.image.psnr([[[0.0]]], [[[0.1]]], 1.0) -> 20.0"},
      Psnr);
  RegisterApi(
      {.names = "tf.image.ssim",
       .parameters = "img1, img2, max_val, filter_size=11, filter_sigma=1.5, "
                     "k1=0.01, k2=0.03, return_index_map=False",
       .doc = "The structural similarity of each pair of images, under a "
              "Gaussian window: 1 for equal ones.\n\nWith `return_index_map` "
              "there is a value for each place of the window.",
       .example = "tf.image.ssim(tf.zeros([11, 11, 1]), tf.zeros([11, 11, 1]), "
                  "1.0) -> 1.0"},
      Ssim);
  RegisterApi(
      {.names = "tf.image.ssim_multiscale",
       .parameters = "img1, img2, max_val, power_factors=(0.0448, 0.2856, "
                     "0.3001, 0.2363, 0.1333) or None, filter_size=11, "
                     "filter_sigma=1.5, k1=0.01, k2=0.03",
       .doc = "As `ssim`, at a scale for each of `power_factors`. Each is half "
              "the one before, and the last must hold the window.",
       .example = "tf.image.ssim_multiscale(tf.zeros([22, 22, 1]), "
                  "tf.zeros([22, 22, 1]), 1.0, [0.5, 0.5]) -> 1.0"},
      SsimMultiscale);
});

}  // namespace
}  // namespace tfn::image
