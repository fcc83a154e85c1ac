// The functions of tf.nn that are formulas in other ops.

#include "core/ops/nn/nn.h"

#include <numbers>

#include "core/ops/kit/op_kit.h"
#include "core/ops/math/statistics.h"
#include "core/ops/state/effects.h"

namespace tfn {
namespace {

const Registration kRegistration([] {
  RegisterBuilder("gelu", Gelu);
  RegisterBuilder("silu", Silu);
  RegisterBuilder("l2_loss", L2Loss);
  RegisterBuilder("dropout", Dropout);
  RegisterBuilder("embedding_lookup", EmbeddingLookup);
});

// An activation is `x` times a gate, which is exactly 0 or 1 beyond some bound.
// Stopping there keeps an infinity from meeting a gate or a slope of 0. The
// bound comes first, so that a NaN's gradient goes to `x`.
Value AtLeast(const Value& x, double bound) {
  return Apply("Maximum", {Like(x, bound), x});
}
Value AtMost(const Value& x, double bound) {
  return Apply("Minimum", {Like(x, bound), x});
}

}  // namespace

Value Gelu(const Value& x, bool approximate) {
  TFN_RETURN_IF_ERROR(x.status());
  if (!IsFloat(x.dtype()))
    return ValueError("gelu needs floats, but got ", x.dtype());
  constexpr double kBound = 40;  // Its cube fits in float16.
  const Value y = AtLeast(x, -kBound);
  const Value t = AtMost(y, kBound);
  // Unlike 1 + erf, erfc keeps its digits far below 0.
  if (!approximate)
    return y * 0.5 * Apply("Erfc", {t * (-std::numbers::sqrt2 / 2)});
  // So does 2 sigmoid(2u), which is 1 + tanh(u).
  const double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return y * Apply("Sigmoid", {(t + t * t * t * 0.044715) * slope});
}

Value Silu(const Value& x, const std::optional<Value>& beta) {
  constexpr double kBound = 1000;
  const Value y = AtLeast(beta ? x * Cast(*beta, x.dtype()) : x, -kBound);
  const Value gate = Apply("Sigmoid", {AtMost(y, kBound)});
  return beta ? Apply("MulNoNan", {x, gate}) : y * gate;
}

Value L2Loss(const Value& x) {
  if (x.ok() && !IsFloat(x.dtype()))
    return InvalidArgument("l2_loss needs floats, but got ", x.dtype());
  // Halving first keeps a float16 sum in range for longer.
  if (SizeOf(x.dtype()) == 2) return ReduceSum(x * 0.5 * x);
  return ReduceSum(Apply("Square", {x})) * 0.5;
}

Value Dropout(const Value& x, const Aux& rate,
              const std::optional<Aux>& noise_shape,
              std::optional<int64_t> seed) {
  TFN_RETURN_IF_ERROR(StatusOf({x, rate}));
  if (!IsFloat(x.dtype()))
    return ValueError("dropout needs floats, but got ", x.dtype());
  if (!IsIn(rate.dtype(), kNumbers) || rate.rank() > 0) {
    return ValueError("dropout: rate must be a scalar number, but is ",
                      rate.spec().ToString());
  }
  if (const Tensor known = rate.static_value()) {
    const double share = DoubleAt(known, 0);
    if (!(share >= 0 && share <= 1))
      return ValueError("dropout: rate must be in [0, 1), but is ", share);
  }
  // Draws of 16 bits would be too coarse for a small rate.
  const DType wide = SizeOf(x.dtype()) == 2 ? DType::kFloat32 : x.dtype();
  const Value draws = RandomUniform(noise_shape ? *noise_shape : Aux(Shape(x)),
                                    Constant(wide, 0), Constant(wide, 1), seed);
  const Value kept = Apply("GreaterEqual", {draws, Cast(rate, wide)});
  const Value share = IsFloat(rate.dtype()) ? Value(rate) : Cast(rate, wide);
  const Value y = Select(kept, x * Cast(1 / (1 - share), x.dtype()), 0);
  // The draws are broadcast to `x`, and never `x` to them.
  return x.shape().Covers(y.shape()) ? y : EnsureShape(y, x.shape());
}

Value EmbeddingLookup(ValueSpan shards, const Aux& ids,
                      const std::optional<Aux>& max_norm) {
  if (shards.empty())
    return ValueError("embedding_lookup: params must hold a tensor");
  Value rows =
      Gather(shards.size() == 1 ? shards[0] : Concat(shards, 0), ids, 0);
  if (!max_norm) return rows;
  if (!rows.shape().has_rank())
    return ClipByNorm(rows, *max_norm, Range(Rank(ids), Rank(rows), 1));
  Dims axes;
  for (int64_t axis = ids.rank(); axis < rows.rank(); ++axis)
    axes.push_back(axis);
  return ClipByNorm(rows, *max_norm, axes);
}

}  // namespace tfn
