// Gathers what lies under each place of a window into the channels.

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/window.h"

namespace tfn {
namespace {

absl::Status Infer(InferContext& c, int64_t rank) {
  TFN_ASSIGN_OR_RETURN(const PartialShape image, c.ShapeOfRank(0, rank));
  TFN_ASSIGN_OR_RETURN(const Window window, Window::For(c.node(), image));
  if (image.dim(-1) == kUnknown) return c.Output(window.Result(kUnknown));
  const Dims patch = Joined({c.attr<Dims>("ksizes"), {image.dim(-1)}});
  TFN_RETURN_IF_ERROR(CheckShape(patch));
  return c.Output(window.Result(NumElements(patch)));
}

absl::Status Lower(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Window window,
                       Window::For(c.node(), c.info(0).shape));
  TFN_ASSIGN_OR_RETURN(const Term patches, window.Patches(c.input(0), 0));
  return c.Output(prim::Reshape(patches, c.output_shape()));
}

// The patches of an image of its pixels' numbers say where each part of the
// gradient goes. Those of the padding are -1, and go nowhere.
Value Gradient(GradientContext& c) {
  const Value shape = c.InputShape(0);
  const Value spatial = From(Before(shape, -1), 1);
  const Value pixels = ReduceProd(spatial);
  const Value one = IntsConstant({1});
  const Value numbers =
      Reshape(Range(1, pixels + 1, 1), Concat({one, spatial, one}, 0));
  const Value sources =
      Reshape(Apply(c.op(), {numbers}, c.attrs()), Dims{-1}) - 1;
  const Value parts = Reshape(
      c.grad(), Concat({Before(shape, 1), Shape(sources), From(shape, -1)}, 0));
  const Dims swap = {1, 0, 2};
  return Reshape(
      Transpose(UnsortedSegmentSum(Transpose(parts, swap), sources, pixels),
                swap),
      shape);
}

void Define(std::string_view name, std::string_view signature, int64_t rank) {
  std::vector<AttrDef> attrs = {{"ksizes", AttrKind::kInts},
                                {"strides", AttrKind::kInts},
                                {"padding", AttrKind::kString}};
  if (rank == 4) attrs.emplace_back("rates", AttrKind::kInts);
  RegisterOp({
      .name = name,
      .signature = signature,
      .types = {{"T", rank == 4 ? kNumbers | SetOf(DType::kBool) : kNumbers}},
      .attrs = std::move(attrs),
      .op_class = OpClass::kLinear,
      .infer = [rank](InferContext& c) { return Infer(c, rank); },
      .lower = Lower,
      .gradient =
          [](GradientContext& c) { c.Add(0, [&] { return Gradient(c); }); },
      .batch = BatchFirstAxis(),
  });
}

const Registration kRegistration([] {
  Define("ExtractImagePatches", "images: T -> patches: T", 4);
  Define("ExtractVolumePatches", "input: T -> patches: T", 5);
  RegisterApi(
      {.names = "tf.extract_volume_patches",
       .parameters = "input, ksizes, strides, padding, name=None",
       .doc = "For each place of a window over volumes, all that lies under "
              "it, as channels.\n\n`ksizes` and `strides` have a number for "
              "each of the five axes, and 1 for the first and the last.",
       .example = "tf.extract_volume_patches([[[[[1], [2], [3]]]]], [1, 1, 1, "
                  "2, 1], [1, 1, 1, 1, 1], 'VALID') -> [[[[[1, 2], [2, 3]]]]]"},
      [](const Value& x, DimsView ksizes, DimsView strides,
         std::string_view padding) {
        return Apply("ExtractVolumePatches", {x},
                     {{"ksizes", Joined({ksizes})},
                      {"strides", Joined({strides})},
                      {"padding", padding}});
      });
});

}  // namespace
}  // namespace tfn
