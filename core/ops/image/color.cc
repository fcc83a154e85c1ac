// Colour spaces, and adjustments of each pixel's levels.

#include <array>
#include <cmath>

#include "core/ops/image/formulas.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/math/cast.h"
#include "core/trace/expand_context.h"

namespace tfn::image {
namespace {

// Of an integer dtype, without the sign.
int BitsOf(DType dtype) {
  return 8 * static_cast<int>(SizeOf(dtype)) - (IsIn(dtype, kSigned) ? 1 : 0);
}

Value UnitClipped(const Value& x) {
  return ClipByValue(x, Like(x, 0), Like(x, 1));
}

// Applies `formula` to the levels as float32 or float64, and gives its result
// the dtype of `image`.
Value AsFloats(const Value& image,
               absl::FunctionRef<Value(const Value&)> formula) {
  const DType dtype = image.dtype();
  return ConvertDType(
      formula(ConvertDType(image,
                           dtype == DType::kFloat64 ? dtype : DType::kFloat32)),
      dtype, true);
}

// Likewise for a formula that takes three channels and gives the new ones.
Value ByChannels(std::string_view function, const Value& image,
                 absl::FunctionRef<Values(const Values&)> formula) {
  if (image.rank() == 0 ||
      (image.shape().dim(-1) != 3 && image.shape().dim(-1) != kUnknown)) {
    return InvalidArgument(function, ": the last axis must have 3 channels, ",
                           "but the shape is ", image.shape());
  }
  return AsFloats(image, [&](const Value& levels) -> Value {
    TFN_ASSIGN_OR_RETURN(const Values channels, Unstack(levels, 3, -1));
    return Stack(formula(channels), -1);
  });
}

// `x / y` where `y` is positive, and else 0.
Value ShareOf(const Value& x, const Value& y) {
  const Value is_positive = Greater(y, Like(y, 0));
  return Select(is_positive, x / Select(is_positive, y, 1), 0);
}

struct Hue {
  explicit Hue(const Values& rgb)
      : greatest(Maximum(Maximum(rgb[0], rgb[1]), rgb[2])),
        least(Minimum(Minimum(rgb[0], rgb[1]), rgb[2])),
        range(greatest - least) {
    const Value sixths = ShareOf(
        Select(Equal(rgb[0], greatest), rgb[1] - rgb[2],
               Select(Equal(rgb[1], greatest), rgb[2] - rgb[0] + range * 2,
                      rgb[0] - rgb[1] + range * 4)),
        range);
    angle = Select(Less(sixths, Like(sixths, 0)), sixths + 6, sixths) / 6;
  }

  Value greatest, least, range;
  Value angle;  // In turns.
};

// The colour of this hue whose channels go from `least` to `least + range`.
Values RgbOf(const Value& angle, const Value& least, const Value& range) {
  const Value sixths = angle * 6;
  Values rgb = {Abs(sixths - 3) - 1, 2 - Abs(sixths - 2), 2 - Abs(sixths - 4)};
  for (Value& channel : rgb) channel = least + range * UnitClipped(channel);
  return rgb;
}

absl::Status CheckFloats(std::string_view function, const Value& images) {
  if (IsFloat(images.dtype())) return absl::OkStatus();
  return TypeError(function, ": the images must be floats, but are ",
                   images.dtype(), ". Use convert_image_dtype.");
}

Value RgbToHsv(const Value& images) {
  TFN_RETURN_IF_ERROR(CheckFloats("rgb_to_hsv", images));
  return ByChannels("rgb_to_hsv", images, [](const Values& rgb) {
    const Hue hue(rgb);
    return Values{hue.angle, ShareOf(hue.range, hue.greatest), hue.greatest};
  });
}

Value HsvToRgb(const Value& images) {
  TFN_RETURN_IF_ERROR(CheckFloats("hsv_to_rgb", images));
  return ByChannels("hsv_to_rgb", images, [](const Values& hsv) {
    const Value range = hsv[1] * hsv[2];
    return RgbOf(hsv[0], hsv[2] - range, range);
  });
}

using Weights = std::array<double, 3>;

Value Weighted(const Values& channels, const Weights& weights) {
  return channels[0] * weights[0] + channels[1] * weights[1] +
         channels[2] * weights[2];
}

// Each new channel is a weighted sum of the old ones.
struct Mixing {
  std::string_view names, doc, example;
  std::array<Weights, 3> rows;
};

constexpr Weights kLuma = {0.299, 0.587, 0.114};
constexpr Mixing kMixings[] = {
    {"tf.image.rgb_to_yuv",
     "Float RGB in [0, 1] as YUV, along the last axis.",
     "tf.image.rgb_to_yuv([0.0, 0.0, 1.0]) -> [0.114, 0.43601, -0.10001]",
     {{kLuma,
       {-0.14714119, -0.28886916, 0.43601035},
       {0.61497538, -0.51496512, -0.10001026}}}},
    {"tf.image.yuv_to_rgb",
     "The inverse of `rgb_to_yuv`.",
     "tf.image.yuv_to_rgb([0.5, 0.0, 0.0]) -> [0.5, 0.5, 0.5]",
     {{{1, 0, 1.13988303},
       {1, -0.394642334, -0.58062185},
       {1, 2.03206185, 0}}}},
    {"tf.image.rgb_to_yiq",
     "Float RGB in [0, 1] as YIQ, along the last axis.",
     "tf.image.rgb_to_yiq([1.0, 0.0, 0.0]) -> [0.299, 0.5959, 0.2115]",
     {{kLuma,
       {0.59590059, -0.27455667, -0.32134392},
       {0.2115, -0.52273617, 0.31119955}}}},
    {"tf.image.yiq_to_rgb",
     "The inverse of `rgb_to_yiq`.",
     "tf.image.yiq_to_rgb([0.5, 0.0, 0.0]) -> [0.5, 0.5, 0.5]",
     {{{1, 0.95598634, 0.6208248},
       {1, -0.27201283, -0.64720424},
       {1, -1.10674021, 1.70423049}}}},
};

template <size_t kIndex>
void DefineMixing() {
  static constexpr const Mixing& kMixing = kMixings[kIndex];
  RegisterApi({.names = kMixing.names,
               .parameters = "images",
               .doc = kMixing.doc,
               .example = kMixing.example},
              [](const Value& images) -> Value {
                TFN_RETURN_IF_ERROR(CheckFloats(kMixing.names, images));
                return ByChannels(kMixing.names, images, [](const Values& old) {
                  Values mixed;
                  for (const Weights& row : kMixing.rows)
                    mixed.push_back(Weighted(old, row));
                  return mixed;
                });
              });
}

Value RgbToGrayscale(const Value& images) {
  return ByChannels("rgb_to_grayscale", images, [](const Values& rgb) {
    return Values{Weighted(rgb, {0.2989, 0.587, 0.114})};
  });
}

Value GrayscaleToRgb(const Value& images) {
  const int64_t channels = images.rank() == 0 ? 0 : images.shape().dim(-1);
  if (channels != 1 && channels != kUnknown) {
    return ValueError("grayscale_to_rgb: the last axis must have size 1, but ",
                      "the shape is ", images.shape());
  }
  const Value grey = Squeeze(images, {-1});
  return Stack({grey, grey, grey}, -1);
}

Value AdjustGamma(const Value& image, const Aux& gamma, const Aux& gain) {
  TFN_RETURN_IF_ERROR(Expect(
      Folded({gamma},
             [](ValueSpan x) { return GreaterEqual(x[0], Like(x[0], 0)); }),
      ValueError("adjust_gamma: gamma cannot be negative")));
  return AsFloats(image, [&](const Value& x) {
    return Cast(gain, x.dtype()) * Pow(x, Cast(gamma, x.dtype()));
  });
}

Value Standardized(const Value& image) {
  TFN_RETURN_IF_ERROR(CheckImages("per_image_standardization", image));
  const Dims axes = {-3, -2, -1};
  const Value x = Cast(image, DType::kFloat32);
  const Value centered = x - ReduceMean(x, axes, true);
  const Value count = Cast(ReduceProd(From(Shape(x), -3)), DType::kFloat32);
  // To bound the variance, and not its root, keeps a flat image's gradient
  // finite.
  return centered /
         Sqrt(Maximum(ReduceMean(Square(centered), axes, true), 1 / count));
}

// One factor for all pixels, in the dtype of `levels`.
Value FactorFor(const Value& factor, const Value& levels) {
  if (factor.rank() > 0) {
    return InvalidArgument("an adjustment takes one number, but got shape ",
                           factor.shape());
  }
  return Cast(EnsureShape(factor, PartialShape::Scalar()), levels.dtype());
}

void DefineExpansions() {
  constexpr DTypeSet kNarrow = SetOf(DType::kFloat16, DType::kFloat32);
  RegisterExpansion({.name = "RGBToHSV",
                     .signature = "images: T -> output: T",
                     .types = {{"T", kFloats}}},
                    [](const ExpandContext& c) { return RgbToHsv(c[0]); });
  RegisterExpansion({.name = "HSVToRGB",
                     .signature = "images: T -> output: T",
                     .types = {{"T", kFloats}}},
                    [](const ExpandContext& c) { return HsvToRgb(c[0]); });
  RegisterExpansion(
      {.name = "AdjustHue",
       .signature = "images: T, delta: float32 -> output: T",
       .types = {{"T", kNarrow}}},
      [](const ExpandContext& c) { return AdjustHue(c[0], c[1]); });
  RegisterExpansion(
      {.name = "AdjustSaturation",
       .signature = "images: T, scale: float32 -> output: T",
       .types = {{"T", kNarrow}}},
      [](const ExpandContext& c) { return AdjustSaturation(c[0], c[1]); });
  RegisterExpansion(
      {.name = "AdjustContrastv2",
       .signature = "images: T, contrast_factor: float32 -> output: T",
       .types = {{"T", kNarrow}}},
      [](const ExpandContext& c) { return AdjustContrast(c[0], c[1]); });
  RegisterExpansion(
      {.name = "AdjustContrast",
       .signature = "images: T, contrast_factor: float32, min_value: float32, "
                    "max_value: float32 -> output: float32",
       .types = {{"T", kNumbers}}},
      [](const ExpandContext& c) {
        return ClipByValue(AdjustContrast(Cast(c[0], DType::kFloat32), c[1]),
                           c[2], c[3]);
      });
}

void DefineConversions() {
  RegisterApi(
      {.names = "tf.image.convert_image_dtype",
       .parameters = "image, dtype, saturate=False, name=None",
       .doc = "Casts and scales: white is 1 in a float, and the greatest value "
              "in an integer.\n\nWith `saturate`, levels that `dtype` cannot "
              "hold are clipped.",
       .example = "tf.image.convert_image_dtype([0.5, 1.0], tf.uint8) -> [127, "
                  "255]"},
      ConvertDType);
  RegisterApi({.names = "tf.image.rgb_to_hsv",
               .parameters = "images, name=None",
               .doc = "Float RGB as hue, saturation and value, along the last "
                      "axis. All are in [0, 1].",
               .example = "tf.image.rgb_to_hsv([0.0, 0.5, 0.5]) -> [0.5, 1.0, "
                          "0.5]"},
              RgbToHsv);
  RegisterApi({.names = "tf.image.hsv_to_rgb",
               .parameters = "images, name=None",
               .doc = "The inverse of `rgb_to_hsv`.",
               .example = "tf.image.hsv_to_rgb([0.5, 1.0, 0.5]) -> [0.0, 0.5, "
                          "0.5]"},
              HsvToRgb);
  DefineMixing<0>();
  DefineMixing<1>();
  DefineMixing<2>();
  DefineMixing<3>();
  RegisterApi(
      {.names = "tf.image.rgb_to_grayscale",
       .parameters = "images, name=None",
       .doc = "The brightness of RGB, as one channel of the same dtype.",
       .example = "tf.image.rgb_to_grayscale([0.0, 1.0, 0.0]) -> "
                  "[0.587]"},
      RgbToGrayscale);
  RegisterApi(
      {.names = "tf.image.grayscale_to_rgb",
       .parameters = "images, name=None",
       .doc = "Repeats the one channel three times.",
       .example = "tf.image.grayscale_to_rgb([[[7]]]) -> [[[7, 7, 7]]]"},
      GrayscaleToRgb);
}

void DefineAdjustments() {
  RegisterApi(
      {.names = "tf.image.adjust_brightness",
       .parameters = "image, delta",
       .doc = "Adds `delta`, on a scale where white is 1. Integers are clipped "
              "to their range, and floats are not.",
       .example = "tf.image.adjust_brightness([[[0.25]]], 0.5) -> [[[0.75]]]"},
      AdjustBrightness);
  RegisterApi(
      {.names = "tf.image.adjust_contrast",
       .parameters = "images, contrast_factor",
       .doc = "Multiplies each level's distance from the mean of its image and "
              "channel.",
       .example = "tf.image.adjust_contrast([[[1.0], [3.0]]], 2) -> [[[0.0], "
                  "[4.0]]]"},
      AdjustContrast);
  RegisterApi({.names = "tf.image.adjust_gamma",
               .parameters = "image, gamma=1, gain=1",
               .doc = "`gain * image**gamma`, on a scale where white is 1.",
               .example = "tf.image.adjust_gamma([[[0.5]]], 2) -> [[[0.25]]]"},
              AdjustGamma);
  RegisterApi(
      {.names = "tf.image.adjust_hue",
       .parameters = "image, delta, name=None",
       .doc = "Turns the hue of RGB by `delta`, from -1 to 1 whole turn.",
       .example = "tf.image.adjust_hue([[[1.0, 0.0, 0.0]]], 0.5) -> [[[0.0, "
                  "1.0, 1.0]]]"},
      [](const Value& image, const Aux& delta) -> Value {
        if (const double turns = KnownNumber(delta).value_or(0);
            delta.is_eager() && std::abs(turns) > 1) {
          return ValueError("adjust_hue: delta must be in [-1, 1], not ",
                            turns);
        }
        return AdjustHue(image, delta);
      });
  RegisterApi(
      {.names = "tf.image.adjust_saturation",
       .parameters = "image, saturation_factor, name=None",
       .doc = "Multiplies the saturation of RGB, which stays in [0, 1].",
       .example = "tf.image.adjust_saturation([[[1.0, 0.0, 0.0]]], 0.5) -> "
                  "[[[1.0, 0.5, 0.5]]]"},
      AdjustSaturation);
  RegisterApi(
      {.names = "tf.image.per_image_standardization",
       .parameters = "image",
       .doc = "Each image as float32 with mean 0 and deviation 1.\n\nThe "
              "divisor is at least `1 / sqrt(n)`, for an image of `n` levels.",
       .example = "tf.image.per_image_standardization([[[1], [5]]]) -> "
                  "[[[-1.0], [1.0]]]"},
      Standardized);
}

const Registration kRegistration([] {
  DefineExpansions();
  DefineConversions();
  DefineAdjustments();
});

}  // namespace

Value ConvertDType(const Value& image, DType dtype, bool saturate) {
  TFN_RETURN_IF_ERROR(image.status());
  const DType from = image.dtype();
  if (!IsIn(from, kNumbers) || !IsIn(dtype, kNumbers)) {
    return TypeError("an image must be of floats or integers, so ", from,
                     " cannot be converted to ", dtype);
  }
  if (from == dtype || (IsFloat(from) && IsFloat(dtype)))
    return Cast(image, dtype);
  const auto cast = [&](const Value& x) {
    return saturate ? SaturateCast(x, dtype) : Cast(x, dtype);
  };
  // float16 holds no white of 16 bits, and bfloat16 not even 255.5.
  const auto widened = [](DType real) {
    return SizeOf(real) == 2 ? DType::kFloat32 : real;
  };
  if (IsFloat(from))
    return cast(Cast(image, widened(from)) * (std::exp2(BitsOf(dtype)) - 0.5));
  if (IsFloat(dtype)) {
    return Cast(
        Cast(image, widened(dtype)) * (1 / (std::exp2(BitsOf(from)) - 1)),
        dtype);
  }
  const int gained = BitsOf(dtype) - BitsOf(from);
  return gained < 0 ? cast(FloorDiv(image, Like(image, std::exp2(-gained))))
                    : cast(image) * std::exp2(gained);
}

Value AdjustBrightness(const Value& image, const Aux& delta) {
  return AsFloats(image,
                  [&](const Value& x) { return x + Cast(delta, x.dtype()); });
}

Value AdjustContrast(const Value& images, const Aux& factor) {
  TFN_RETURN_IF_ERROR(CheckImages("adjust_contrast", images));
  return AsFloats(images, [&](const Value& x) {
    const Value mean = ReduceMean(x, Dims{-3, -2}, true);
    return (x - mean) * FactorFor(factor, x) + mean;
  });
}

Value AdjustHue(const Value& image, const Aux& delta) {
  return ByChannels("adjust_hue", image, [&](const Values& rgb) {
    const Hue hue(rgb);
    const Value angle = hue.angle + FactorFor(delta, hue.angle);
    return RgbOf(angle - Floor(angle), hue.least, hue.range);
  });
}

Value AdjustSaturation(const Value& image, const Aux& factor) {
  return ByChannels("adjust_saturation", image, [&](const Values& rgb) {
    const Value greatest = Maximum(Maximum(rgb[0], rgb[1]), rgb[2]);
    const Value range = greatest - Minimum(Minimum(rgb[0], rgb[1]), rgb[2]);
    const Value saturation =
        UnitClipped(ShareOf(range, greatest) * FactorFor(factor, range));
    // The hue stays if all distances from the greatest channel grow alike.
    const Value growth = ShareOf(saturation * greatest, range);
    Values adjusted;
    for (const Value& channel : rgb)
      adjusted.push_back(greatest - (greatest - channel) * growth);
    return adjusted;
  });
}

}  // namespace tfn::image
