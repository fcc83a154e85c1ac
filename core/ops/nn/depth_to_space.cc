// Moves between square blocks of pixels and channels. Each of the two ops is
// the other's inverse, and so its gradient.

#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/nn.h"

namespace tfn {
namespace {

std::string_view OpName(bool to_space) {
  return to_space ? "DepthToSpace" : "SpaceToDepth";
}

absl::Status Infer(InferContext& c, bool to_space) {
  constexpr int64_t kLargestBlock = 1 << 20;
  TFN_ASSIGN_OR_RETURN(const bool first,
                       ChannelsFirst(c.attr<std::string>("data_format")));
  const int64_t block = c.attr<int64_t>("block_size");
  if (block < 2 || block > kLargestBlock) {
    return InvalidArgument("block_size must be from 2 to ", kLargestBlock,
                           ", but is ", block);
  }
  TFN_ASSIGN_OR_RETURN(const PartialShape shape, c.ShapeOfRank(0, 4));
  Dims dims = shape.dims();
  for (int64_t axis = 1; axis < 4; ++axis) {
    if (dims[axis] == kUnknown) continue;
    const bool is_depth = axis == (first ? 1 : 3);
    const int64_t factor = is_depth ? block * block : block;
    if (is_depth != to_space) {
      TFN_RETURN_IF_ERROR(CheckShape({dims[axis], factor}));
      dims[axis] *= factor;
    } else if (dims[axis] % factor == 0) {
      dims[axis] /= factor;
    } else {
      return InvalidArgument("axis ", axis, " of ", shape,
                             " must be a multiple of ", factor);
    }
  }
  return c.Output(std::move(dims));
}

absl::Status Lower(LowerContext& c, bool to_space) {
  const bool first = c.attr<std::string>("data_format") == "NCHW";
  const int64_t b = c.attr<int64_t>("block_size");
  const Dims deep = to_space ? c.info(0).shape.dims() : c.output_shape();
  // The deep image with its channels split, and the order that spreads it out.
  const Dims split =
      first ? Dims{deep[0], b, b, deep[1] / (b * b), deep[2], deep[3]}
            : Dims{deep[0], deep[1], deep[2], b, b, deep[3] / (b * b)};
  const Dims order = first ? Dims{0, 3, 4, 1, 5, 2} : Dims{0, 1, 3, 2, 4, 5};
  Dims spread(order.size()), inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    spread[i] = split[order[i]];
    inverse[order[i]] = i;
  }
  const Term x = prim::Reshape(c.input(0), to_space ? split : spread);
  return c.Output(prim::Reshape(prim::Transpose(x, to_space ? order : inverse),
                                c.output_shape()));
}

// TensorFlow's CPU kernels need the channels last.
Value Move(bool to_space, const Value& x, int64_t block_size,
           std::string_view data_format) {
  if (data_format == "NCHW") {
    return Transpose(
        Move(to_space, Transpose(x, Dims{0, 2, 3, 1}), block_size, "NHWC"),
        Dims{0, 3, 1, 2});
  }
  return Apply(OpName(to_space), {x},
               {{"block_size", block_size}, {"data_format", data_format}});
}

const Registration kRegistration([] {
  for (const bool to_space : {true, false}) {
    RegisterOp({
        .name = OpName(to_space),
        .signature = "input: T -> output: T",
        .attrs = {{"block_size", AttrKind::kInt}, {"data_format", "NHWC"}},
        .op_class = OpClass::kLinear,
        .infer = [=](InferContext& c) { return Infer(c, to_space); },
        .lower = [=](LowerContext& c) { return Lower(c, to_space); },
        .gradient =
            [=](GradientContext& c) {
              c.Add(0, [&] {
                return Apply(OpName(!to_space), {c.grad()}, c.attrs());
              });
            },
        .batch = BatchFirstAxis(),
    });
  }
  RegisterApi(
      {.names = "tf.nn.depth_to_space",
       .parameters = "input, block_size, data_format='NHWC', name=None",
       .doc = "Spreads each pixel's channels over a square block of pixels.",
       .example = "tf.nn.depth_to_space([[[[1, 2, 3, 4]]]], 2) -> [[[[1], "
                  "[2]], [[3], [4]]]]"},
      DepthToSpace);
  RegisterApi(
      {.names = "tf.nn.space_to_depth",
       .parameters = "input, block_size, data_format='NHWC', name=None",
       .doc = "Makes each square block of pixels into the channels of one.",
       .example = "tf.nn.space_to_depth([[[[1], [2]], [[3], [4]]]], 2) -> "
                  "[[[[1, 2, 3, 4]]]]"},
      SpaceToDepth);
});

}  // namespace

Value DepthToSpace(const Value& x, int64_t block_size,
                   std::string_view data_format) {
  return Move(true, x, block_size, data_format);
}

Value SpaceToDepth(const Value& x, int64_t block_size,
                   std::string_view data_format) {
  return Move(false, x, block_size, data_format);
}

}  // namespace tfn
