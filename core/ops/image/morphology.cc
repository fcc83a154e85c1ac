// Patches of images, and the grey-scale dilation that is made of them.

#include <string>
#include <vector>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn::image {
namespace {

Value ExtractPatches(const Value& images, DimsView sizes, DimsView strides,
                     DimsView rates, std::string_view padding) {
  return Apply("ExtractImagePatches", {images},
               {{"ksizes", Joined({sizes})},
                {"strides", Joined({strides})},
                {"rates", Joined({rates})},
                {"padding", padding}});
}

// A filter [height, width, channels] that slides over a batch.
struct Sliding {
  static Sliding Of(const ExpandContext& c) {
    return {EnsureShape(c[0], PartialShape::OfRank(4)), c[1],
            c.attr<Dims>("strides"), c.attr<Dims>("rates"),
            c.attr<std::string>("padding")};
  }

  // [batch, rows, columns, places of the filter, channels]
  Value Windows(const Value& x) const {
    const PartialShape filter = filters.shape();
    if (filter.rank() != 3 || filter.dim(0) < 1 || filter.dim(1) < 1) {
      return InvalidArgument(
          "dilation2d: the filter must be [height, width, channels], with a "
          "known height and width, but has shape ",
          filter);
    }
    const Value patches = ExtractPatches(
        x, {1, filter.dim(0), filter.dim(1), 1}, strides, rates, padding);
    return Reshape(patches,
                   Concat({Before(Shape(patches), 3),
                           IntsConstant({filter.dim(0) * filter.dim(1)}),
                           From(Shape(x), -1)},
                          0));
  }

  Value PixelCount() const {
    return SizeAlong(images, 1) * SizeAlong(images, 2);
  }
  // Which pixel of an image is at each place; -1 in the padding.
  Value Sources() const {
    const Value one = IntConstant(1);
    const Value shape =
        Stack({one, SizeAlong(images, 1), SizeAlong(images, 2), one});
    return Windows(Reshape(Range(1, PixelCount() + 1, 1), shape)) - 1;
  }

  Value Sums() const {
    Value sums = Windows(images);
    sums = sums + Reshape(filters, From(Shape(sums), 3));
    if (padding == "VALID") return sums;
    // The greatest of no numbers is the least that the dtype has.
    return Select(GreaterEqual(Sources(), IntConstant(0)), sums,
                  ReduceMax(Zeros(Dims{0}, images.dtype())));
  }

  // The gradient of the sums, from that of their greatest.
  Value Shares(const Value& grad) const {
    const Value sums = Sums();
    return OneHot(Argmax(sums, 3, DType::kInt32), SizeAlong(sums, 3),
                  Like(grad, 1), Like(grad, 0), 3) *
           ExpandDims(grad, 3);
  }

  Value images, filters;
  DimsView strides, rates;
  std::string_view padding;
};

Value Dilation(const Value& images, const Value& filters, DimsView strides,
               std::string_view padding, DimsView rates) {
  return ReduceMax(Sliding{EnsureShape(images, PartialShape::OfRank(4)),
                           filters, strides, rates, padding}
                       .Sums(),
                   3);
}

Expansion ImagesGradient(const ExpandContext& c) {
  const Sliding sliding = Sliding::Of(c);
  const Value pixels = UnsortedSegmentSum(
      Transpose(sliding.Shares(c[2]), Dims{1, 2, 3, 0, 4}),
      Squeeze(sliding.Sources(), {0, 4}), sliding.PixelCount());
  return Reshape(SwapAxes(pixels, 0, 1), Shape(c[0]));
}

Expansion FilterGradient(const ExpandContext& c) {
  return Reshape(ReduceSum(Sliding::Of(c).Shares(c[2]), Dims{0, 1, 2}),
                 Shape(c[1]));
}

void Define(std::string_view name, std::string_view signature,
            decltype(OpDef::expand) expand) {
  RegisterExpansion({.name = name,
                     .signature = signature,
                     .types = {{"T", kNumbers}},
                     .attrs = {{"strides", AttrKind::kInts},
                               {"rates", AttrKind::kInts},
                               {"padding", AttrKind::kString}}},
                    std::move(expand));
}

const Registration kRegistration([] {
  Define("Dilation2D", "input: T, filter: T -> output: T",
         [](const ExpandContext& c) {
           return ReduceMax(Sliding::Of(c).Sums(), 3);
         });
  Define("Dilation2DBackpropInput",
         "input: T, filter: T, out_backprop: T -> in_backprop: T",
         ImagesGradient);
  Define("Dilation2DBackpropFilter",
         "input: T, filter: T, out_backprop: T -> filter_backprop: T",
         FilterGradient);
  RegisterApi(
      {.names = "tf.image.extract_patches",
       .parameters = "images, sizes, strides, rates, padding, name=None",
       .doc = "For each place of a window over a batch, all that lies under "
              "it, as channels.\n\n`sizes`, `strides` and `rates` are each [1, "
              "rows, columns, 1]. `rates` spreads the window out.",
       .example = "tf.image.extract_patches([[[[1], [2], [3]]]], [1, 1, 2, 1], "
                  "[1] * 4, [1] * 4, 'VALID') -> [[[[1, 2], [2, 3]]]]"},
      ExtractPatches);
  RegisterApi(
      {.names = "tf.nn.dilation2d",
       .parameters = "input, filters, strides, padding, data_format: "
                     "only('NHWC'), dilations, name=None",
       .doc = "Grey-scale dilation: for each channel, the greatest sum of a "
              "pixel under the window and the filter's number there.\n\n"
              "`filters` is [height, width, channels].",
       .example = "tf.nn.dilation2d([[[[1], [5], [2]]]], [[[0], [1]]], [1] * "
                  "4, 'VALID', 'NHWC', [1] * 4) -> [[[[6], [5]]]]"},
      Dilation);
  RegisterApi(
      {.names = "tf.nn.erosion2d",
       .parameters = "value, filters, strides, padding, data_format: "
                     "only('NHWC'), dilations, name=None",
       .doc = "Grey-scale erosion: the negative of `dilation2d` of `-value`, "
              "by the reversed filter.",
       .example = "tf.nn.erosion2d([[[[1], [5], [2]]]], [[[0], [0]]], [1] * 4, "
                  "'VALID', 'NHWC', [1] * 4) -> [[[[1], [2]]]]"},
      [](const Value& images, const Value& filters, DimsView strides,
         std::string_view padding, DimsView rates) {
        return -Dilation(-images, Reverse(filters, Dims{0, 1}), strides,
                         padding, rates);
      });
});

}  // namespace
}  // namespace tfn::image
