// The functions of tf.nn that are formulas in other ops.

#include "core/ops/nn/nn.h"

#include <numbers>

#include "core/ops/array/gather.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/math/statistics.h"
#include "core/ops/state/effects.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

// An activation is `x` times a gate, which is exactly 0 or 1 beyond some bound.
// Stopping there keeps an infinity from meeting a gate or a slope of 0. The
// bound comes first, so that a NaN's gradient goes to `x`.
Value AtLeast(const Value& x, double bound) {
  return Maximum(Like(x, bound), x);
}
Value AtMost(const Value& x, double bound) {
  return Minimum(Like(x, bound), x);
}

Value Gelu(const Value& x, bool approximate) {
  TFN_RETURN_IF_ERROR(x.status());
  if (!IsFloat(x.dtype()))
    return ValueError("gelu needs floats, but got ", x.dtype());
  constexpr double kBound = 40;  // Its cube fits in float16.
  const Value y = AtLeast(x, -kBound);
  const Value t = AtMost(y, kBound);
  // Unlike 1 + erf, erfc keeps its digits far below 0.
  if (!approximate) return y * 0.5 * Erfc(t * (-std::numbers::sqrt2 / 2));
  // So does 2 sigmoid(2u), which is 1 + tanh(u).
  const double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return y * Sigmoid((t + t * t * t * 0.044715) * slope);
}

Value Silu(const Value& x, const std::optional<Value>& beta) {
  constexpr double kBound = 1000;
  const Value scaled = beta ? x * Cast(*beta, x.dtype()) : x;
  if (IsComplex(x.dtype())) return x * Sigmoid(scaled);
  const Value y = AtLeast(scaled, -kBound);
  const Value gate = Sigmoid(AtMost(y, kBound));
  return beta ? Apply("MulNoNan", {x, gate}) : y * gate;
}

// Whether a dropout with these arguments changes anything.
absl::StatusOr<bool> Drops(const Value& x, const Value& rate, bool is_tensor) {
  if (!IsFloat(x.dtype()))
    return ValueError("dropout needs floats, but got ", x.dtype());
  if (!IsIn(rate.dtype(), kNumbers) || rate.rank() > 0) {
    return ValueError("dropout: rate must be a scalar number, but is ",
                      rate.ok() ? rate.spec().ToString() : "no tensor");
  }
  const Tensor known = rate.static_value();
  if (!known) return true;
  const double share = DoubleAt(known, 0);
  // As in TensorFlow, a tensor may be 1.
  if (!(share >= 0 && (share < 1 || (share == 1 && is_tensor))))
    return ValueError("dropout: rate must be in [0, 1), but is ", share);
  return share != 0 || is_tensor;
}

// Zeroes `scaled`, which has the shape of `x`, where a draw is below the rate.
Value Drop(const Value& x, const Value& scaled, const Value& draws,
           const Value& rate) {
  const Value y =
      Select(GreaterEqual(draws, Cast(rate, draws.dtype())), scaled, 0);
  // The draws are broadcast to `x`, and never `x` to them.
  return x.shape().Covers(y.shape()) ? y : EnsureShape(y, x.shape());
}

Value Dropout(const Value& x, const Convertible& given_rate,
              const std::optional<Aux>& noise_shape,
              std::optional<int64_t> seed) {
  // The result is scaled in the dtype of the rate.
  const Value rate = given_rate.Preferably(DType::kFloat64);
  TFN_ASSIGN_OR_RETURN(const bool drops, Drops(x, rate, given_rate.is_tensor));
  if (!drops) return x;
  // Draws of 16 bits would be too coarse for a small rate.
  const DType wide = SizeOf(x.dtype()) == 2 ? DType::kFloat32 : x.dtype();
  const Value draws = RandomUniform(noise_shape ? *noise_shape : Aux(Shape(x)),
                                    Constant(wide, 0), Constant(wide, 1), seed);
  const Value share = IsFloat(rate.dtype()) ? Value(rate) : Cast(rate, wide);
  return Drop(x, x * Cast(1 / (1 - share), x.dtype()), draws, rate);
}

// Its draws have the dtype of `x`, and it rounds as TensorFlow does.
Value StatelessDropout(const Value& x, const Convertible& given_rate,
                       const Aux& seed, const std::optional<Aux>& noise_shape) {
  const Value rate = given_rate.Preferably(DType::kFloat64);
  TFN_ASSIGN_OR_RETURN(const bool drops, Drops(x, rate, given_rate.is_tensor));
  if (!drops) return x;
  const Value draws = StatelessDraw(
      "Uniform", noise_shape ? *noise_shape : Aux(Shape(x)), seed, x.dtype());
  return Drop(x,
              given_rate.is_tensor ? x / (1 - Cast(rate, x.dtype()))
                                   : x * Cast(1 / (1 - rate), x.dtype()),
              draws, rate);
}

Value EmbeddingLookup(ValueSpan shards, const Aux& ids,
                      const std::optional<Convertible>& max_norm) {
  if (shards.empty())
    return ValueError("embedding_lookup: params must hold a tensor");
  Value rows = GatherFromShards(shards, ids);
  if (!max_norm) return rows;
  const Value limit = max_norm->Preferably(DType::kFloat64);
  if (!rows.shape().has_rank())
    return ClipByNorm(rows, limit, Range(Rank(ids), Rank(rows), 1));
  Dims axes;
  for (int64_t axis = ids.rank(); axis < rows.rank(); ++axis)
    axes.push_back(axis);
  return ClipByNorm(rows, limit, axes);
}

const Registration kRegistration([] {
  RegisterExpansion({.name = "L2Loss", .signature = "t: T -> output: T"},
                    [](const ExpandContext& c) { return L2Loss(c[0]); });
  RegisterApi({.names = "tf.nn.gelu",
               .parameters = "features, approximate=False, name=None",
               .doc = "`features` times its normal distribution function, or "
                      "an approximation by `tanh`.",
               .example = "tf.nn.gelu(1.0) -> 0.8413"},
              Gelu);
  RegisterApi({.names = "tf.nn.silu tf.nn.swish",
               .parameters = "features, beta: unless_one = 1.0 or None",
               .doc = "`features * sigmoid(beta * features)`.",
               .example = "tf.nn.silu(1.0) -> 0.7311"},
              Silu);
  RegisterApi({.names = "tf.nn.l2_loss",
               .parameters = "t, name=None",
               .doc = "Half the sum of the squares.",
               .example = "tf.nn.l2_loss([3.0, 4.0]) -> 12.5"},
              L2Loss);
  RegisterApi(
      {.names = "tf.nn.dropout",
       .parameters = "x, rate, noise_shape=None, seed=None, name=None",
       .doc = "Zeroes each element with the probability `rate`, and divides "
              "the rest by `1 - rate`.\n\nThe draws have `noise_shape` and are "
              "broadcast; a None in it is the size that `x` has there.",
       .example = "tf.reduce_max(tf.nn.dropout(tf.ones([99]), 0.5)) -> 2.0",
       .cpp_parameters = "x, rate, noise_shape=None, seed=None"},
      Dropout);
  RegisterApi({.names = "tf.nn.experimental.stateless_dropout",
               .parameters = "x, rate, seed, rng_alg: checked(philox) = None, "
                             "noise_shape: noise_sizes(x) = None, name=None",
               .doc = "As `dropout`, but it zeroes the elements that "
                      "TensorFlow does for a `seed` of two integers.",
               .example = "tf.nn.experimental.stateless_dropout(tf.ones([2]), "
                          "0.5, [1, 2]) -> [2.0, 0.0]"},
              StatelessDropout);
  RegisterApi(
      {.names = "tf.nn.crelu",
       .parameters = "features, axis=-1, name=None",
       .doc = "`relu(features)` and `relu(-features)`, joined along `axis`.",
       .example = "tf.nn.crelu([1.0, -2.0]) -> [1.0, 0.0, 0.0, 2.0]"},
      [](const Value& x, const Aux& axis) {
        return Apply("Relu", {Concat({x, -x}, axis)});
      });
  RegisterApi(
      {.names = "tf.nn.embedding_lookup",
       .parameters = "params: shards, ids, max_norm=None, name=None",
       .doc = "The rows of `params` at `ids`, each scaled down to a length of "
              "at most `max_norm`.\n\nA list of tensors is one table, whose "
              "rows they hold in turn.",
       .example = "tf.nn.embedding_lookup(tf.eye(2), [1]) -> [[0.0, 1.0]]"},
      EmbeddingLookup);
});

}  // namespace

Value L2Loss(const Value& x) {
  if (x.ok() && !IsFloat(x.dtype()))
    return InvalidArgument("l2_loss needs floats, but got ", x.dtype());
  // Halving first keeps a float16 sum in range for longer.
  if (SizeOf(x.dtype()) == 2) return ReduceSum(x * 0.5 * x);
  return ReduceSum(Square(x)) * 0.5;
}

}  // namespace tfn
