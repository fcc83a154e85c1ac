// Local response normalization, and its gradient as files hold it.

#include <algorithm>

#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

// For each channel, the sum over those at most `depth_radius` from it.
Value SumOfNeighbours(const ExpandContext& c, const Value& x) {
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
Value ResponseNorm(const ExpandContext& c, const Value& x) {
  return SumOfNeighbours(c, x * x) * c.attr<double>("alpha") +
         c.attr<double>("bias");
}

Value ResponseFactor(const ExpandContext& c, const Value& norm) {
  const double beta = c.attr<double>("beta");
  if (beta != 0.5 && beta != 0.75) return Pow(norm, Like(norm, -beta));
  const Value root = Rsqrt(norm);
  return beta == 0.5 ? root : root * Sqrt(root);
}

Expansion Response(const ExpandContext& c) {
  const Value x =
      Cast(EnsureShape(c[0], PartialShape::OfRank(4)), DType::kFloat32);
  return Cast(x * ResponseFactor(c, ResponseNorm(c, x)), c[0].dtype());
}

Expansion ResponseGradient(const ExpandContext& c) {
  const Value grad = Cast(c[0], DType::kFloat32);
  const Value x = Cast(c[1], DType::kFloat32);
  const Value norm = ResponseNorm(c, x);
  const Value pull =
      SumOfNeighbours(c, grad * Cast(c[2], DType::kFloat32) / norm) *
      (2 * c.attr<double>("alpha") * c.attr<double>("beta"));
  return Cast(grad * ResponseFactor(c, norm) - x * pull, c[0].dtype());
}

void DefineResponseOp(std::string_view name, std::string_view signature,
                      Expansion (*apply)(const ExpandContext&)) {
  RegisterExpansion({.name = name,
                     .signature = signature,
                     .types = {{"T", kFloats & ~SetOf(DType::kFloat64)}},
                     .attrs = {{"depth_radius", 5},
                               {"bias", 1.0},
                               {"alpha", 1.0},
                               {"beta", 0.5}}},
                    apply);
}

const Registration kRegistration([] {
  DefineResponseOp("LRN", "input: T -> output: T", Response);
  DefineResponseOp(
      "LRNGrad", "input_grads: T, input_image: T, output_image: T -> output: T",
      ResponseGradient);
  RegisterApi(
      {.names = "tf.nn.local_response_normalization tf.nn.lrn",
       .parameters =
           "input, depth_radius=5, bias=1, alpha=1, beta=0.5, name=None",
       .doc =
           "Divides images by `(bias + alpha * s) ** beta`, where `s` sums the "
           "squares of the channels that are at most `depth_radius` away.",
       .example = "tf.nn.lrn([[[[3.0, 4.0]]]], 1, 0.0) -> [[[[0.6, 0.8]]]]"},
      [](const Value& x, int64_t depth_radius, double bias, double alpha,
         double beta) {
        return Apply("LRN", {x},
                     {{"depth_radius", depth_radius},
                      {"bias", bias},
                      {"alpha", alpha},
                      {"beta", beta}});
      });
});

}  // namespace
}  // namespace tfn
