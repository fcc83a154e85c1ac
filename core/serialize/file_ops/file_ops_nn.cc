// The network ops that only files hold.

#include "core/ops/nn/nn.h"
#include "core/ops/nn/normalization.h"
#include "core/serialize/file_ops/file_op_kit.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

// For each channel, the sum over those at most `depth_radius` from it.
Value SumOfNeighbours(const FileCall& c, const Value& x) {
  constexpr int64_t kLargestRadius = 4096;
  int64_t radius = c.attr<int64_t>("depth_radius");
  const Value images = EnsureShape(x, PartialShape::OfRank(4));
  if (const int64_t channels = images.shape().dim(3); channels != kUnknown)
    radius = std::min(radius, channels);
  if (radius < 0 || radius > kLargestRadius)
    return InvalidArgument("depth_radius cannot be ", radius);
  const Value padded =
      Pad(images, Constant(TensorOfInts(DType::kInt32, {4, 2},
                                        {0, 0, 0, 0, 0, 0, radius, radius})));
  Values shifted;
  for (int64_t start = 0; start <= 2 * radius; ++start) {
    Subscript channels = {.start = start};
    if (start < 2 * radius) channels.stop = start - 2 * radius;
    shifted.push_back(
        GetItem(padded, {Subscript{Subscript::Kind::kEllipsis}, channels}));
  }
  return AddN(shifted);
}

// Local response normalization divides by a power of this.
Value ResponseNorm(const FileCall& c, const Value& x) {
  return SumOfNeighbours(c, x * x) * c.attr<double>("alpha") +
         c.attr<double>("bias");
}

Value ResponseFactor(const FileCall& c, const Value& norm) {
  const double beta = c.attr<double>("beta");
  if (beta != 0.5 && beta != 0.75)
    return Apply("Pow", {norm, Like(norm, -beta)});
  const Value root = Apply("Rsqrt", {norm});
  return beta == 0.5 ? root : root * Apply("Sqrt", {root});
}

absl::StatusOr<Values> Response(const FileCall& c) {
  const Value x = Cast(c[0], DType::kFloat32);
  return One(Cast(x * ResponseFactor(c, ResponseNorm(c, x)), c[0].dtype()));
}

absl::StatusOr<Values> ResponseGradient(const FileCall& c) {
  const Value grad = Cast(c[0], DType::kFloat32);
  const Value x = Cast(c[1], DType::kFloat32);
  const Value norm = ResponseNorm(c, x);
  const Value pull =
      SumOfNeighbours(c, grad * Cast(c[2], DType::kFloat32) / norm) *
      (2 * c.attr<double>("alpha") * c.attr<double>("beta"));
  return One(Cast(grad * ResponseFactor(c, norm) - x * pull, c[0].dtype()));
}

FileOp ResponseOp(std::string_view name, std::string_view signature,
                  absl::StatusOr<Values> (*apply)(const FileCall&)) {
  return {{.name = name,
           .signature = signature,
           .types = {{"T", kFloats & ~SetOf(DType::kFloat64)}},
           .attrs = {{"depth_radius", 5},
                     {"bias", 1.0},
                     {"alpha", 1.0},
                     {"beta", 0.5}}},
          apply};
}

absl::StatusOr<Values> BatchNormGradient(const FileCall& c) {
  const BatchNormGradients gradients(
      c[0], c[1], c[2], c[3], c[4],
      {c.attr<double>("epsilon"), c.attr<std::string>("data_format"),
       c.attr<bool>("is_training")});
  const Value unused = Zeros(Dims{0}, c[3].dtype());
  return Values{gradients.OfInput(), gradients.OfScale(), gradients.OfOffset(),
                unused, unused};
}

FileOp BatchNormGradientOp(std::string_view name, std::string_view signature) {
  return {{.name = name,
           .signature = signature,
           .types = {{"T", kFloats}, {"U", kFloats}},
           .attrs = {{"epsilon", 0.0001},
                     {"data_format", "NHWC"},
                     {"is_training", true}}},
          BatchNormGradient};
}

// These have the window's size and strides as their last two inputs.
absl::StatusOr<Values> PoolWithInputs(std::string_view op, const FileCall& c) {
  const size_t count = c.inputs().size() - 2;
  const Tensor size = c[count].static_value();
  const Tensor strides = c[count + 1].static_value();
  if (!size || !strides)
    return Unimplemented("a pool's ksize and strides must be constants");
  return ApplyN(op, c.inputs().first(count),
                {{"ksize", IntsOf(size)},
                 {"strides", IntsOf(strides)},
                 {"padding", c.attr<std::string>("padding")},
                 {"data_format", c.attr<std::string>("data_format")}});
}

FileOp PoolOp(std::string_view name, std::string_view signature,
              absl::StatusOr<Values> (*apply)(const FileCall&)) {
  return {{.name = name,
           .signature = signature,
           .types = {{"T", kNumbers}},
           .attrs = {{"padding", AttrKind::kString}, {"data_format", "NHWC"}}},
          apply};
}

}  // namespace

std::vector<FileOp> NnFileOps() {
  constexpr std::string_view kPoolGradient =
      "orig_input: T, orig_output: T, grad: T, ksize: int32, strides: int32 -> "
      "output: T";
  return {
      {{.name = "BiasAddV1", .signature = "value: T, bias: T -> output: T"},
       [](const FileCall& c) { return One(BiasAdd(c[0], c[1], "NHWC")); }},
      {{.name = "BiasAddGrad",
        .signature = "out_backprop: T -> output: T",
        .attrs = {{"data_format", "NHWC"}}},
       [](const FileCall& c) {
         return One(SumPerChannel(c[0], c.attr<std::string>("data_format")));
       }},
      {{.name = "L2Loss", .signature = "t: T -> output: T"},
       [](const FileCall& c) { return One(L2Loss(c[0])); }},
      ResponseOp("LRN", "input: T -> output: T", Response),
      ResponseOp("LRNGrad",
                 "input_grads: T, input_image: T, output_image: T -> output: T",
                 ResponseGradient),
      {{.name = "BatchNormWithGlobalNormalization",
        .signature = "t: T, m: T, v: T, beta: T, gamma: T -> result: T",
        .types = {{"T", kFloats}},
        .attrs = {{"variance_epsilon", AttrKind::kFloat},
                  {"scale_after_normalization", AttrKind::kBool}}},
       [](const FileCall& c) {
         std::optional<Value> scale;
         if (c.attr<bool>("scale_after_normalization")) scale = c[4];
         return One(BatchNormalization(
             c[0], c[1], c[2], c[3], scale,
             Like(c[2], c.attr<double>("variance_epsilon"))));
       }},
      BatchNormGradientOp(
          "FusedBatchNormGrad",
          "y_backprop: T, x: T, scale: T, reserve_space_1: T, reserve_space_2: "
          "T -> x_backprop: T, scale_backprop: T, offset_backprop: T, "
          "reserve_space_3: T, reserve_space_4: T"),
      BatchNormGradientOp(
          "FusedBatchNormGradV2",
          "y_backprop: T, x: T, scale: float32, reserve_space_1: U, "
          "reserve_space_2: U -> x_backprop: T, scale_backprop: U, "
          "offset_backprop: U, reserve_space_3: U, reserve_space_4: U"),
      BatchNormGradientOp(
          "FusedBatchNormGradV3",
          "y_backprop: T, x: T, scale: float32, reserve_space_1: U, "
          "reserve_space_2: U, reserve_space_3: U -> x_backprop: T, "
          "scale_backprop: U, offset_backprop: U, reserve_space_4: U, "
          "reserve_space_5: U"),
      PoolOp("MaxPoolV2", "input: T, ksize: int32, strides: int32 -> output: T",
             [](const FileCall& c) { return PoolWithInputs("MaxPool", c); }),
      PoolOp(
          "MaxPoolGradV2", kPoolGradient,
          [](const FileCall& c) { return PoolWithInputs("MaxPoolGrad", c); }),
      PoolOp("MaxPoolGradGradV2", kPoolGradient,
             [](const FileCall& c) {
               return PoolWithInputs("MaxPoolGradGrad", c);
             }),
  };
}

}  // namespace tfn
