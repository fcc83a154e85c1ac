// Ops that read images at computed coordinates.

#include <string>
#include <vector>

#include "core/ops/image/formulas.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"
#include "core/trace/expand_context.h"

namespace tfn::image {
namespace {

Value Reals(const Value& x) { return Cast(x, DType::kFloat32); }

// The coordinates of a result of this height and width: [rows, 1] and
// [columns].
absl::StatusOr<Values> GridOf(const Value& size) {
  TFN_RETURN_IF_ERROR(EnsureShape(size, Dims{2}).status());
  const auto along = [&](int i) {
    return Reals(Range(0, GetItem(size, IntConstant(i)), 1));
  };
  return Values{ExpandDims(along(0), 1), along(1)};
}

// The columns of a matrix with a row for each image, each as [batch, 1, 1].
absl::StatusOr<Values> PerImage(const Value& matrix, int64_t columns) {
  return Unstack(
      ExpandDims(ExpandDims(EnsureShape(matrix, Dims{kUnknown, columns}), 1),
                 1),
      columns, -1);
}

// Where a coordinate outside an axis of `size` pixels reads.
Value Continued(const Value& at, const Value& size, std::string_view mode) {
  if (mode == "CONSTANT") return at;
  const Value last = size - 1;
  Value inside = at;
  if (mode == "REFLECT") {
    const Value phase = FloorMod(at, size * 2);
    inside = Minimum(phase, size + last - phase);
  } else if (mode == "WRAP") {
    // TensorFlow counts the laps in lengths of `last`.
    const Value laps = Floor(Abs(at) / Maximum(last, Like(last, 1)));
    inside = Select(Less(at, Like(at, 0)), at + size * (laps + 1),
                    Select(Greater(at, last), at - size * laps, at));
  } else if (mode != "NEAREST") {
    return InvalidArgument(
        "fill_mode must be CONSTANT, REFLECT, WRAP or NEAREST, not ", mode);
  }
  return ClipByValue(inside, Like(at, 0), last);
}

Expansion ProjectiveTransform(const ExpandContext& c) {
  const Value images = EnsureShape(c[0], PartialShape::OfRank(4));
  const DType dtype = images.dtype();
  const Value fill =
      Cast(c.inputs().size() == 4 ? EnsureShape(c[3], PartialShape::Scalar())
                                  : Constant(DType::kFloat32, 0),
           dtype);
  TFN_ASSIGN_OR_RETURN(const Values t, PerImage(c[1], 8));
  TFN_ASSIGN_OR_RETURN(const Values grid, GridOf(c[2]));
  const Value depth = t[6] * grid[1] + t[7] * grid[0] + 1;
  const auto source = [&](int first, int axis) {
    const Value at =
        (t[first] * grid[1] + t[first + 1] * grid[0] + t[first + 2]) / depth;
    // A point at infinity is outside in every mode.
    return Select(NotEqual(depth, Like(depth, 0)),
                  Continued(at, Reals(SizeAlong(images, axis)),
                            c.attr<std::string>("fill_mode")),
                  -1);
  };
  const Value y = source(3, 1);
  const Value x = source(0, 2);

  const std::string& interpolation = c.attr<std::string>("interpolation");
  if (interpolation == "NEAREST") {
    const auto rounded = [](const Value& at) {
      return Sign(at) * Floor(Abs(at) + 0.5);
    };
    return PixelsAt(images, rounded(y), rounded(x), fill);
  }
  if (interpolation != "BILINEAR") {
    return InvalidArgument("interpolation must be NEAREST or BILINEAR, not ",
                           interpolation);
  }
  const DType real = dtype == DType::kFloat64 ? dtype : DType::kFloat32;
  const auto blend = [&](const Value& at, const auto& read) {
    const Value low = Floor(at);
    const auto weight = [&](const Value& share) {
      return Cast(ExpandDims(share, -1), real);
    };
    return weight(low + 1 - at) * read(low) + weight(at - low) * read(low + 1);
  };
  return Cast(blend(y,
                    [&](const Value& row) {
                      return blend(x, [&](const Value& column) {
                        return Cast(PixelsAt(images, row, column, fill), real);
                      });
                    }),
              dtype);
}

// What a glimpse of this shape shows outside its image.
Value Noise(const Value& images, const Value& shape, std::string_view kind) {
  Value zero = Constant(DType::kFloat32, 0);
  if (kind == "zero") return zero;
  const Value x = StopGradient(images);
  const Dims axes = kind == "uniform" ? Dims{1, 2, 3} : Dims{1, 2};
  const Value least = ReduceMin(x, axes, true);
  const Value greatest = ReduceMax(x, axes, true);
  if (kind == "uniform") {
    return least +
           RandomUniform(shape, zero, Like(zero, 1), {}) * (greatest - least);
  }
  if (kind != "gaussian")
    return InvalidArgument("noise must be uniform, gaussian or zero, not ",
                           kind);
  const Value mean = ReduceMean(x, axes, true);
  const Value draws =
      Apply("RandomStandardNormal", {shape}, {{"dtype", DType::kFloat32}});
  return Minimum(
      Maximum(mean + draws * Sqrt(ReduceMean(Square(x - mean), axes, true)),
              least),
      greatest);
}

// In the op's first version an offset is always that of the glimpse's middle.
template <bool kIsFirstVersion>
Value Glimpse(const Value& input, const Value& size, const Value& offsets,
              bool centered, bool normalized, std::string_view noise) {
  const Value images = EnsureShape(input, PartialShape::OfRank(4));
  TFN_ASSIGN_OR_RETURN(const Values starts, PerImage(offsets, 2));
  TFN_ASSIGN_OR_RETURN(Values grid, GridOf(size));
  for (const int i : {0, 1}) {
    const Value whole = Reals(SizeAlong(images, 1 + i));
    Value start = normalized ? starts[i] * whole : starts[i];
    if (centered)
      start = (kIsFirstVersion || normalized ? start / 2 : start) + whole / 2;
    if (kIsFirstVersion || (normalized && centered))
      start = start - Reals(GetItem(size, IntConstant(i))) / 2;
    grid[i] = grid[i] + Sign(start) * Floor(Abs(start));
  }
  const Value shape = Shape(images);
  return PixelsAt(
      images, grid[0], grid[1],
      Noise(images, Concat({Before(shape, 1), size, From(shape, 3)}, 0),
            noise));
}

template <bool kIsFirstVersion>
void DefineGlimpse(std::string_view name) {
  RegisterExpansion(
      {.name = name,
       .signature =
           "input: float32, size: int32, offsets: float32 -> glimpse: float32",
       .attrs = {{"centered", true},
                 {"normalized", true},
                 {"uniform_noise", true},
                 {"noise", "uniform"}}},
      [](const ExpandContext& c) {
        std::string_view noise = c.attr<std::string>("noise");
        if (noise.empty())
          noise = c.attr<bool>("uniform_noise") ? "uniform" : "gaussian";
        return Glimpse<kIsFirstVersion>(c[0], c[1], c[2],
                                        c.attr<bool>("centered"),
                                        c.attr<bool>("normalized"), noise);
      });
}

const Registration kRegistration([] {
  const std::vector<AttrDef> transform = {{"interpolation", AttrKind::kString},
                                          {"fill_mode", "CONSTANT"}};
  RegisterExpansion(
      {.name = "ImageProjectiveTransformV2",
       .signature = "images: dtype, transforms: float32, output_shape: int32 "
                    "-> transformed_images: dtype",
       .types = {{"dtype", kNumbers}},
       .attrs = transform},
      ProjectiveTransform);
  RegisterExpansion(
      {.name = "ImageProjectiveTransformV3",
       .signature = "images: dtype, transforms: float32, output_shape: int32, "
                    "fill_value: float32 -> transformed_images: dtype",
       .types = {{"dtype", kNumbers}},
       .attrs = transform},
      ProjectiveTransform);
  DefineGlimpse<true>("ExtractGlimpse");
  DefineGlimpse<false>("ExtractGlimpseV2");
  RegisterApi(
      {.names = "tf.image.extract_glimpse",
       .parameters = "input, size, offsets, centered=True, normalized=True, "
                     "noise='uniform', name=None",
       .doc = "A window of `size` from each float32 image, at its own offset "
              "[y, x].\n\nOffsets count from the image's middle if `centered`, "
              "and in units of its size if `normalized`. With both they are in "
              "[-1, 1] and place the window's middle; else they place its "
              "corner. Outside the image is `noise`: \"uniform\", \"gaussian\" "
              "or \"zero\".",
       .example = "tf.image.extract_glimpse([[[[1], [2]]]], [1, 2], [[0, 1]], "
                  "False, False, 'zero') -> [[[[2.0], [0.0]]]]"},
      [](const Convertible& input, const Convertible& size,
         const Convertible& offsets, bool centered, bool normalized,
         std::string_view noise) {
        return Glimpse<false>(input.As(DType::kFloat32), size.As(DType::kInt32),
                              offsets.As(DType::kFloat32), centered, normalized,
                              noise);
      });
});

}  // namespace
}  // namespace tfn::image
