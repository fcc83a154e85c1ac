// Flips, turns, crops and borders.

#include <array>

#include "core/ops/image/formulas.h"
#include "core/ops/image/image.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/control_flow.h"

namespace tfn::image {
namespace {

Value Rot90(const Value& image, const Aux& k) {
  TFN_RETURN_IF_ERROR(CheckImages("rot90", image));
  if (!IsInteger(k.dtype()))
    return TypeError("rot90: k must be an integer, but is ", k.dtype());
  if (k.rank() > 0)
    return ValueError("rot90: k must be a scalar, but has shape ", k.shape());
  const auto turned = [&](int turns) {
    if (turns == 0) return Identity(image);
    if (turns == 2) return Reverse(image, Dims{-3, -2});
    return Reverse(SwapAxes(image, -3, -2), Dims{turns == 1 ? -3 : -2});
  };
  const Value turns = Folded({k}, [](ValueSpan x) {
    return Cast(FloorMod(x[0], Like(x[0], 4)), DType::kInt32);
  });
  if (const std::optional<double> known = KnownNumber(turns))
    return turned(static_cast<int>(*known));
  std::array<Branch, 4> branches;
  for (int i = 0; i < 4; ++i) {
    branches[i] = [&, i]() -> absl::StatusOr<Values> {
      const Value result = turned(i);
      TFN_RETURN_IF_ERROR(result.status());
      return Values{result};
    };
  }
  TFN_ASSIGN_OR_RETURN(const Values results, Case(turns, branches));
  return results[0];
}

// A range of rows or of columns. Both are int32 scalars.
struct Span {
  Value start, size;
};

// One image or a batch, with what all crops and borders do to it.
class Frame {
 public:
  // As in TensorFlow, an unknown rank is taken to be that of one image.
  Frame(std::string_view function, const Value& images)
      : function_(function),
        images_(images.ok() && images.rank() == kUnknown
                    ? EnsureShape(images, PartialShape::OfRank(3))
                    : images) {
    if (images_.ok() && images_.rank() != 3 && images_.rank() != 4) {
      images_ = ValueError(function, ": images need a rank of 3 or 4, but ",
                           "have shape ", images.shape());
    }
  }

  const Value& images() const { return images_; }
  Value Size(int i) const {  // The height, or for 1 the width.
    return images_.ok() ? SizeAlong(images_, i - 3) : images_;
  }

  // An argument as an int32 that is at least `least`, as far as is known now.
  Value Count(std::string_view name, const Value& given, int least) const {
    if (!IsInteger(given.dtype()) || given.rank() > 0) {
      return TypeError(function_, ": ", name, " must be an integer, but is ",
                       given.spec().ToString());
    }
    if (const double known = KnownNumber(given).value_or(least);
        known < least || known > INT32_MAX) {
      return ValueError(function_, ": ", name, " must be from ", least, " to ",
                        INT32_MAX, ", but is ", known);
    }
    return Cast(given, DType::kInt32);
  }

  Value Cropped(const Span& rows, const Span& columns) const {
    TFN_RETURN_IF_ERROR(Rest(Size(0), rows, "rows").status());
    TFN_RETURN_IF_ERROR(Rest(Size(1), columns, "columns").status());
    return Slice(images_, PerAxis(0, rows.start, columns.start),
                 PerAxis(-1, rows.size, columns.size));
  }

  // On a canvas of zeros. Each span has the image's offset and the canvas's
  // size.
  Value Padded(const Span& rows, const Span& columns) const {
    const Value below = Rest(rows.size, {rows.start, Size(0)}, "rows");
    const Value right = Rest(columns.size, {columns.start, Size(1)}, "columns");
    TFN_RETURN_IF_ERROR(StatusOf({below, right}));
    Dims shape = images_.shape().dims();
    shape.end()[-3] = KnownNumber(rows.size).value_or(kUnknown);
    shape.end()[-2] = KnownNumber(columns.size).value_or(kUnknown);
    const Value paddings = Folded(
        {PerAxis(0, rows.start, columns.start), PerAxis(0, below, right)},
        [](ValueSpan sides) { return Stack(sides, 1); });
    return EnsureShape(Pad(images_, paddings), shape);
  }

 private:
  // How many of `total` lines come after the span. If that is negative only at
  // run time, the op that takes it fails.
  Value Rest(const Value& total, const Span& span,
             std::string_view lines) const {
    Value rest = Folded({total, span.start, span.size},
                        [](ValueSpan x) { return x[0] - x[1] - x[2]; });
    if (KnownNumber(rest).value_or(0) >= 0) return rest;
    return ValueError(function_, ": ", *KnownNumber(span.size), " ", lines,
                      " at offset ", *KnownNumber(span.start),
                      " do not fit in ", *KnownNumber(total));
  }

  Value PerAxis(int others, const Value& rows, const Value& columns) const {
    Values numbers(images_.rank(), IntConstant(others));
    numbers.end()[-3] = rows;
    numbers.end()[-2] = columns;
    return Stack(numbers);
  }

  std::string_view function_;
  Value images_;
};

template <bool kCrops>
Value ToBoundingBox(const Value& image, const Aux& top, const Aux& left,
                    const Aux& height, const Aux& width) {
  const Frame frame(kCrops ? "crop_to_bounding_box" : "pad_to_bounding_box",
                    image);
  const Span rows = {frame.Count("offset_height", top, 0),
                     frame.Count("target_height", height, 1)};
  const Span columns = {frame.Count("offset_width", left, 0),
                        frame.Count("target_width", width, 1)};
  return kCrops ? frame.Cropped(rows, columns) : frame.Padded(rows, columns);
}

Value CentralCrop(const Value& image, const Convertible& central_fraction) {
  const Frame frame("central_crop", image);
  const Value fraction = central_fraction.TensorOr(DType::kFloat64);
  TFN_RETURN_IF_ERROR(Expect(
      Folded({fraction},
             [](ValueSpan x) {
               return LogicalAnd(Greater(x[0], Like(x[0], 0)),
                                 LessEqual(x[0], Like(x[0], 1)));
             }),
      ValueError("central_crop: central_fraction must be within (0, 1]")));
  const auto middle = [&](int i) {
    const Value start = Folded({frame.Size(i), fraction}, [](ValueSpan x) {
      const Value size = Cast(x[0], DType::kFloat64);
      return Cast((size - size * Cast(x[1], DType::kFloat64)) / 2,
                  DType::kInt32);
    });
    return Span{start, Folded({frame.Size(i), start},
                              [](ValueSpan x) { return x[0] - x[1] * 2; })};
  };
  return frame.Cropped(middle(0), middle(1));
}

// The offset that centres `inner` lines in `outer`, or 0 if they are more.
Value Margin(const Value& outer, const Value& inner) {
  return Folded({outer, inner}, [](ValueSpan x) {
    return FloorDiv(Maximum(x[0] - x[1], IntConstant(0)), IntConstant(2));
  });
}

Value ResizeWithCropOrPad(const Value& image, const Aux& height,
                          const Aux& width) {
  constexpr std::string_view kName = "resize_with_crop_or_pad";
  const Frame frame(kName, image);
  const Values targets = {frame.Count("target_height", height, 1),
                          frame.Count("target_width", width, 1)};
  const auto kept = [&](int i) {
    return Span{Margin(frame.Size(i), targets[i]),
                Folded({frame.Size(i), targets[i]},
                       [](ValueSpan x) { return Minimum(x[0], x[1]); })};
  };
  const auto canvas = [&](int i) {
    return Span{Margin(targets[i], frame.Size(i)), targets[i]};
  };
  return Frame(kName, frame.Cropped(kept(0), kept(1)))
      .Padded(canvas(0), canvas(1));
}

Value ResizeWithPad(const Value& image, const Aux& height, const Aux& width,
                    std::string_view method, bool antialias) {
  constexpr std::string_view kName = "resize_with_pad";
  const Frame frame(kName, image);
  const Values targets = {frame.Count("target_height", height, 1),
                          frame.Count("target_width", width, 1)};
  // The new height and width, and their offsets, rounded as TensorFlow does.
  const Value layout = Folded(
      {Stack({frame.Size(0), frame.Size(1)}), Stack(targets)}, [](ValueSpan x) {
        const Value now = Cast(x[0], DType::kFloat32);
        const Value room = Cast(x[1], DType::kFloat32);
        const Value fitted = now / ReduceMax(now / room);
        return Cast(
            Concat({Maximum(fitted, Like(fitted, 1)), (room - fitted) / 2}, 0),
            DType::kInt32);
      });
  const auto canvas = [&](int i) {
    return Span{GetItem(layout, IntConstant(2 + i)), targets[i]};
  };
  return Frame(kName, Resize(frame.images(), Before(layout, 2), method, false,
                             antialias))
      .Padded(canvas(0), canvas(1));
}

const Registration kRegistration([] {
  RegisterApi(
      {.names = "tf.image.flip_left_right",
       .parameters = "image",
       .doc = "Reverses the columns of each image.",
       .example = "tf.image.flip_left_right([[[1], [2]]]) -> [[[2], [1]]]"},
      [](const Value& image) -> Value {
        TFN_RETURN_IF_ERROR(CheckImages("flip_left_right", image));
        return Reverse(image, Dims{-2});
      });
  RegisterApi(
      {.names = "tf.image.flip_up_down",
       .parameters = "image",
       .doc = "Reverses the rows of each image.",
       .example = "tf.image.flip_up_down([[[1]], [[2]]]) -> [[[2]], [[1]]]"},
      [](const Value& image) -> Value {
        TFN_RETURN_IF_ERROR(CheckImages("flip_up_down", image));
        return Reverse(image, Dims{-3});
      });
  RegisterApi({.names = "tf::transpose_image tf.image.transpose",
               .parameters = "image, name=None",
               .doc = "Swaps the rows and the columns of each image.",
               .example = "tf.image.transpose([[[1], [2]]]) -> [[[1]], [[2]]]"},
              [](const Value& image) -> Value {
                TFN_RETURN_IF_ERROR(CheckImages("transpose", image));
                return SwapAxes(image, -3, -2);
              });
  RegisterApi({.names = "tf.image.rot90",
               .parameters = "image, k=1, name=None",
               .doc = "Turns each image counter-clockwise by `k` quarters.",
               .example = "tf.image.rot90([[[1], [2]]]) -> [[[2]], [[1]]]"},
              Rot90);
  RegisterApi(
      {.names = "tf.image.crop_to_bounding_box",
       .parameters = "image, offset_height, offset_width, target_height, "
                     "target_width",
       .doc = "The part of each image that has this top left corner and size.",
       .example = "tf.image.crop_to_bounding_box([[[1], [2], [3]]], 0, 1, 1, "
                  "2) -> [[[2], [3]]]"},
      ToBoundingBox<true>);
  RegisterApi(
      {.names = "tf.image.pad_to_bounding_box",
       .parameters = "image, offset_height, offset_width, target_height, "
                     "target_width",
       .doc = "Each image at this offset, on zeros of this size.",
       .example = "tf.image.pad_to_bounding_box([[[7]]], 0, 1, 1, 3) -> [[[0], "
                  "[7], [0]]]"},
      ToBoundingBox<false>);
  RegisterApi(
      {.names = "tf.image.central_crop",
       .parameters = "image, central_fraction",
       .doc = "The middle of each image: at least this share of its rows and "
              "of its columns.",
       .example = "tf.image.central_crop([[[1], [2], [3], [4]]], 0.5) -> "
                  "[[[2], [3]]]"},
      CentralCrop);
  RegisterApi(
      {.names = "tf.image.resize_with_crop_or_pad",
       .parameters = "image, target_height, target_width",
       .doc = "Crops each image or pads it with zeros, evenly on both sides.",
       .example = "tf.image.resize_with_crop_or_pad([[[1], [2], [3]]], 2, 1) "
                  "-> [[[2]], [[0]]]"},
      ResizeWithCropOrPad);
  RegisterApi(
      {.names = "tf.image.resize_with_pad",
       .parameters = "image, target_height, target_width, method: text = "
                     "'bilinear', antialias=False",
       .doc = "Resizes each image to fit the target in its own proportions, "
              "and centres it on zeros.",
       .example = "tf.image.resize_with_pad([[[7]]], 1, 3) -> [[[0.0], [7.0], "
                  "[0.0]]]"},
      ResizeWithPad);
});

}  // namespace
}  // namespace tfn::image
