// Random changes to images. Each has two forms: one draws as tf.random.uniform
// does, and a stateless one from a seed of two integers.

#include <cmath>
#include <deque>
#include <string>

#include "core/ops/image/formulas.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"

namespace tfn::image {
namespace {

using Stateful = std::optional<int64_t>;
using Stateless = const Aux&;

Value Uniform(const Aux& shape, const Value& low, const Value& high,
              Stateful seed) {
  return RandomUniform(shape, low, high, seed);
}

Value Uniform(const Aux& shape, const Value& low, const Value& high,
              Stateless seed) {
  if (IsInteger(low.dtype()))
    return StatelessDraw("UniformInt", shape, seed, low.dtype(), {low, high});
  return ScaleUniform(StatelessDraw("Uniform", shape, seed, low.dtype()), low,
                      high);
}

template <int kAxis, typename Seed>
Value Flip(const Value& image, Seed seed) {
  TFN_RETURN_IF_ERROR(CheckImages("random_flip", image));
  const Value half = Constant(DType::kFloat32, 0.5);
  const Value draws =
      Uniform(Before(Shape(image), -3), Like(half, 0), Like(half, 1), seed);
  // For a seed to flip the images that it does in TensorFlow, one image flips
  // on a low draw and those of a batch on a high one.
  Value flips = Equal(Less(draws, half), Equal(Rank(image), IntConstant(3)));
  for (int i = 0; i < 3; ++i) flips = ExpandDims(flips, -1);
  return EnsureShape(Select(flips, Reverse(image, Dims{kAxis}), image),
                     image.shape());
}

template <typename Seed>
Value Crop(const Value& value, const Convertible& given, Seed seed) {
  const Value size = given.TensorOr(DType::kInt32);
  const Value shape = Shape(value);
  TFN_RETURN_IF_ERROR(size.status());
  if (!size.shape().Intersect(shape.shape())) {
    return ValueError("random_crop: `size` needs a number for each axis of ",
                      value.shape(), ", but has shape ", size.shape());
  }
  const Tensor known = size.static_value();
  const Dims sizes = known && IsInteger(known.dtype()) ? IntsOf(known) : Dims();
  TFN_RETURN_IF_ERROR(Expect(
      Folded({shape, size},
             [](ValueSpan x) { return GreaterEqual(x[0], x[1]); }),
      InvalidArgument("random_crop: the size ",
                      known ? ListText(sizes) + " " : "",
                      "does not fit in a tensor of shape ", value.shape())));
  Value offsets = FloorMod(
      Uniform(Shape(shape), IntConstant(0), IntConstant(INT32_MAX), seed),
      shape - size + 1);
  if (std::ssize(sizes) == value.rank() && value.rank() > 0) {
    // A slice copies whole runs along the axes whose offsets it knows.
    TFN_ASSIGN_OR_RETURN(Values each, Unstack(offsets, value.rank(), 0));
    for (int64_t i = 0; i < value.rank(); ++i) {
      if (sizes[i] == value.shape().dim(i)) each[i] = IntConstant(0);
    }
    offsets = Stack(each);
  }
  return Slice(value, offsets, size);
}

template <typename Seed>
Value Delta(std::string_view function, const Value& max_delta, double most,
            Seed seed) {
  if (const double known = KnownNumber(max_delta).value_or(0);
      known < 0 || known > most) {
    return ValueError(function, ": max_delta must be in [0, ", most, "], not ",
                      known);
  }
  const Value bound = Cast(max_delta, DType::kFloat32);
  return Uniform(Dims{}, -bound, bound, seed);
}

template <typename Seed>
Value Between(std::string_view function, const Value& lower, const Value& upper,
              Seed seed, DType dtype = DType::kFloat32,
              double most = INFINITY) {
  const std::optional<double> low = KnownNumber(lower);
  const std::optional<double> high = KnownNumber(upper);
  if (low && high && (*low < 0 || *high <= *low || *high > most)) {
    return ValueError(function, ": the bounds must rise, within [0, ", most,
                      "], but are ", *low, " and ", *high);
  }
  return Uniform(Dims{}, Cast(lower, dtype), Cast(upper, dtype), seed);
}

template <typename Seed>
Value Brightness(const Value& image, const Aux& max_delta, Seed seed) {
  return AdjustBrightness(
      image, Delta<Seed>("random_brightness", max_delta, INFINITY, seed));
}

template <typename Seed>
Value Hue(const Value& image, const Aux& max_delta, Seed seed) {
  return AdjustHue(image, Delta<Seed>("random_hue", max_delta, 0.5, seed));
}

template <typename Seed>
Value Contrast(const Value& image, const Aux& lower, const Aux& upper,
               Seed seed) {
  return AdjustContrast(image,
                        Between<Seed>("random_contrast", lower, upper, seed));
}

template <typename Seed>
Value Saturation(const Value& image, const Aux& lower, const Aux& upper,
                 Seed seed) {
  return AdjustSaturation(
      image, Between<Seed>("random_saturation", lower, upper, seed));
}

template <typename Seed>
Value JpegQuality(const Value& image, const Aux& lower, const Aux& upper,
                  Seed seed) {
  return AdjustJpegQuality(
      image, Between<Seed>("random_jpeg_quality", lower, upper, seed,
                           DType::kInt32, 100));
}

struct Change {
  std::string_view name;        // After "random_".
  std::string_view parameters;  // Before the seed.
  std::string_view doc;
  std::string_view arguments, result;  // Of the example.
  std::string_view stateless_seed = "seed";
  std::string_view last_parameter;
};

void Define(const Change& change, Builder stateful, Builder stateless) {
  // A record's text lives as long as the process.
  const auto text = [](const auto&... parts) -> std::string_view {
    static auto* const kept = new std::deque<std::string>;
    return kept->emplace_back(absl::StrCat(parts...));
  };
  const std::string_view name = text("tf.image.random_", change.name);
  RegisterApi(
      {.names = name,
       .parameters = text(change.parameters, ", seed: wrapped_seed = None",
                          change.last_parameter),
       .doc = change.doc,
       .example = text(name, "(", change.arguments, ") -> ", change.result)},
      std::move(stateful));
  const std::string_view other =
      text("tf.image.stateless_random_", change.name);
  RegisterApi({.names = other,
               .parameters = text(change.parameters, ", ",
                                  change.stateless_seed, change.last_parameter),
               .doc = text("As `random_", change.name,
                           "`, decided by a `seed` of two integers."),
               .example = text(other, "(", change.arguments, ", [1, 2]) -> ",
                               change.result)},
              std::move(stateless));
}

const Registration kRegistration([] {
  Define({"flip_left_right", "image",
          "Reverses the columns of each image, with a chance of one half.",
          "[[[1]], [[2]]]", "[[[1]], [[2]]]"},
         Flip<-2, Stateful>, Flip<-2, Stateless>);
  Define({"flip_up_down", "image",
          "Reverses the rows of each image, with a chance of one half.",
          "[[[1], [2]]]", "[[[1], [2]]]"},
         Flip<-3, Stateful>, Flip<-3, Stateless>);
  Define({"crop", "value, size",
          "A block from a random place. `size` has a number for each axis.",
          "[7, 7, 7], [2]", "[7, 7]", "seed", ", name=None"},
         Crop<Stateful>, Crop<Stateless>);
  Define({"brightness", "image, max_delta",
          "`adjust_brightness` by one draw from [-max_delta, max_delta).",
          "[[[0.5]]], 0.0", "[[[0.5]]]"},
         Brightness<Stateful>, Brightness<Stateless>);
  Define({"hue", "image, max_delta",
          "`adjust_hue` by one draw from [-max_delta, max_delta).",
          "[[[0.5, 0.5, 0.5]]], 0.2", "[[[0.5, 0.5, 0.5]]]"},
         Hue<Stateful>, Hue<Stateless>);
  Define({"contrast", "image, lower, upper",
          "`adjust_contrast` by one draw from [lower, upper).",
          "[[[0.5]]], 0.5, 2.0", "[[[0.5]]]"},
         Contrast<Stateful>, Contrast<Stateless>);
  Define({"saturation", "image, lower, upper",
          "`adjust_saturation` by one draw from [lower, upper).",
          "[[[1.0, 0.0, 0.0]]], 1.0, 2.0", "[[[1.0, 0.0, 0.0]]]", "seed=None"},
         Saturation<Stateful>, Saturation<Stateless>);
  Define({"jpeg_quality", "image, min_jpeg_quality, max_jpeg_quality",
          "`adjust_jpeg_quality` by one draw from [min, max).",
          "[[[1.0]]], 90, 95", "[[[1.0]]]"},
         JpegQuality<Stateful>, JpegQuality<Stateless>);
});

}  // namespace
}  // namespace tfn::image
