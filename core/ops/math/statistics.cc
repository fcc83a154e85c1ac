// Norms and other figures that are compositions of reductions.

#include "core/ops/math/statistics.h"

#include <algorithm>
#include <cmath>

#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/linalg/linalg.h"
#include "core/ops/math/complex.h"

namespace tfn {
namespace {

// The figures here are worked out in 32 bits at least, as float16 cannot hold
// the square of 256, and are rounded once.
Value SumOfSquares(const Value& x, Axes axes, bool keepdims) {
  return ReduceSum(Square(Widen(x)), axes, keepdims);
}

// A norm has a kink where it is 0, as abs has, and passes no gradient there.
Value FlatAtZero(const Value& x, const Value& power) {
  return Select(Equal(x, Like(x, 0)), Like(power, 0), power);
}
Value Root(const Value& sum) { return FlatAtZero(sum, Sqrt(sum)); }

Value ReduceLogsumexp(const Value& x, Axes axes, bool keepdims) {
  const Value wide = Widen(x);
  const Value top = ReduceMax(wide, axes, true);
  const Value shift = StopGradient(top);
  const Value total = ReduceSum(Exp(wide - shift), axes, true);
  const Value all = Select(IsFinite(top), Log(total) + shift, top);
  return Cast(keepdims ? all : ReduceSum(all, axes), x.dtype());
}

Value WideVariance(const Value& x, Axes axes, bool keepdims) {
  if (IsInteger(x.dtype()))
    return TypeError("a variance needs floats, but got ", x.dtype());
  const Value wide = Widen(x);
  const Value offsets = wide - ReduceMean(wide, axes, true);
  const Value squares = IsComplex(x.dtype())
                            ? Square(Real(offsets)) + Square(Imag(offsets))
                            : Square(offsets);
  return ReduceMean(squares, axes, keepdims);
}

Value ReduceVariance(const Value& x, Axes axes, bool keepdims) {
  return Cast(WideVariance(x, axes, keepdims), RealDTypeOf(x.dtype()));
}

Value ReduceStd(const Value& x, Axes axes, bool keepdims) {
  return Cast(Root(WideVariance(x, axes, keepdims)), RealDTypeOf(x.dtype()));
}

Value CountNonzero(const Value& x, Axes axes, bool keepdims, DType dtype) {
  const Value counts = NotEqual(x, Zeros(Dims(), x.dtype()));
  return Cast(ReduceSum(Cast(counts, DType::kInt64), axes, keepdims), dtype);
}

// A matrix's norm of order 1, 2 or infinity, with both axes kept.
Value MatrixNorm(const Value& x, double order, DimsView axes) {
  if (order == 2) return SpectralNorm(x, axes);
  if (order != 1 && !std::isinf(order))
    return ValueError("norm: a matrix has no norm of order ", order);
  const int summed = order == 1 ? 0 : 1;
  return ReduceMax(ReduceSum(Modulus(x), axes[summed], true), axes[1 - summed],
                   true);
}

Value LargestSize(const Value& x, Axes axes, bool keepdims) {
  return ReduceMax(Abs(StopGradient(x)), axes, keepdims);
}

// What to divide numbers by, the largest of which has the size `top`: that if
// their powers might overflow or vanish, and otherwise 1.
Value ScaleFor(const Value& top, double order) {
  const double limit = std::pow(1e24, 1 / std::max(order, 1.0));
  const auto is_between = [&](double low, double high) {
    return LogicalAnd(Greater(top, Like(top, low)), Less(top, Like(top, high)));
  };
  const Value is_extreme =
      LogicalOr(is_between(0, 1 / limit), is_between(limit, HUGE_VAL));
  return Select(is_extreme, top, 1);
}

// The root of the sum of the powers.
Value PowerNorm(const Value& x, double order, Axes axes, bool keepdims) {
  const Value scale = ScaleFor(LargestSize(x, axes, true), order);
  const auto power = [](const Value& base, double exponent) {
    return FlatAtZero(base, Pow(base, Like(base, exponent)));
  };
  const Value norm =
      scale * (order == 2
                   ? Root(SumOfSquares(x / scale, axes, true))
                   : power(ReduceSum(power(Abs(x / scale), order), axes, true),
                           1 / order));
  return keepdims ? norm : ReduceSum(norm, axes);
}

// Without `order`, the Euclidean norm. Two axes are those of matrices.
Value Norm(const Value& x, std::optional<double> order,
           std::optional<DimsView> axes, bool keepdims) {
  if (axes && (axes->empty() || axes->size() > 2 ||
               (axes->size() == 2 && axes->front() == axes->back()))) {
    return ValueError(
        "norm: axis must be one axis, or two that differ, but is ",
        ListText(*axes));
  }
  if (order && !(*order > 0))
    return ValueError("norm: the order must be positive, but is ", *order);
  if (order && axes && axes->size() == 2) {
    const Value norm = MatrixNorm(x, *order, *axes);
    return keepdims ? norm : Squeeze(norm, *axes);
  }
  if (IsComplex(x.dtype())) {
    // As in TensorFlow, only the Euclidean norm has the complex dtype.
    const Value norm = Norm(Modulus(x), order, axes, keepdims);
    return order.value_or(2) == 2 ? Cast(norm, x.dtype()) : norm;
  }
  std::optional<Aux> over;
  if (axes) over = IntsConstant(*axes);
  if (order == 1) return ReduceSum(Abs(x), over, keepdims);
  if (order && std::isinf(*order)) return ReduceMax(Abs(x), over, keepdims);
  if (order && order != 2 && IsInteger(x.dtype()))
    return TypeError("norm: the order ", *order, " needs floats, not ",
                     x.dtype());
  return Cast(PowerNorm(Widen(x), order.value_or(2), over, keepdims),
              x.dtype());
}

absl::StatusOr<Values> Normalize(const Value& x, std::optional<double> order,
                                 std::optional<DimsView> axes) {
  const Value norm = Cast(Norm(x, order, axes, true), x.dtype());
  const Value scaled = Divide(x, norm);
  TFN_RETURN_IF_ERROR(scaled.status());
  return Values{scaled, norm};
}

Value L2Normalize(const Value& x, Axes axes, const Value& epsilon) {
  if (IsComplex(x.dtype())) {
    const Value norm = PowerNorm(Modulus(x), 2, axes, true);
    return x / Cast(Maximum(norm, Sqrt(Real(epsilon))), x.dtype());
  }
  const Value wide = Widen(x);
  // Only large numbers are scaled, as `epsilon` takes over from small ones.
  const Value top = LargestSize(wide, axes, true);
  const Value scale = Select(Greater(top, Like(top, 1e9)), top, 1);
  const Value scaled = wide / scale;
  Value squares =
      Maximum(SumOfSquares(scaled, axes, true), Widen(epsilon) / scale / scale);
  // In float16 a small epsilon is 0. This bound is below any other square.
  if (x.dtype() == DType::kFloat16)
    squares = Maximum(squares, Like(squares, 1e-15));
  return Cast(scaled * Rsqrt(squares), x.dtype());
}

Value GlobalNorm(ValueSpan tensors) {
  if (tensors.empty()) return Constant(DType::kFloat32, 0);
  Value top = Widen(LargestSize(tensors[0], {}, false));
  for (size_t i = 1; i < tensors.size(); ++i)
    top = Maximum(top, Widen(LargestSize(tensors[i], {}, false)));
  const Value scale = ScaleFor(top, 2);
  Values sums;
  for (const Value& x : tensors)
    sums.push_back(SumOfSquares(Widen(x) / scale, {}, false));
  return Cast(scale * Root(sums.size() == 1 ? sums[0] : AddN(sums)),
              tensors[0].dtype());
}

// The clipped tensors, and then the norm. If that is not finite, all are NaN.
absl::StatusOr<Values> ClipByGlobalNorm(ValueSpan tensors,
                                        const Value& clip_norm,
                                        const std::optional<Value>& use_norm) {
  const Value norm = use_norm ? *use_norm : GlobalNorm(tensors);
  TFN_RETURN_IF_ERROR(norm.status());
  const Value limit = Cast(clip_norm, norm.dtype());
  const Value scale = limit * Minimum(1 / norm, 1 / limit) + (norm - norm);
  Values results;
  for (const Value& x : tensors) results.push_back(x * Cast(scale, x.dtype()));
  results.push_back(norm);
  return results;
}

const Registration kRegistration([] {
  RegisterApi(
      {.names = "tf.reduce_logsumexp tf.math.reduce_logsumexp",
       .parameters = "input_tensor, axis=None, keepdims=False, name=None",
       .doc = "`log(sum(exp(x)))`, with no overflow, along `axis`, which is as "
              "in `reduce_sum`.",
       .example = "tf.reduce_logsumexp([1000.0, 1000.0]) -> 1000.693"},
      ReduceLogsumexp);
  RegisterApi(
      {.names = "tf.math.reduce_variance",
       .parameters = "input_tensor, axis=None, keepdims=False, name=None",
       .doc = "The mean square distance from the mean along `axis`, which is "
              "as in `reduce_sum`.",
       .example = "tf.math.reduce_variance([1.0, 5.0]) -> 4.0"},
      ReduceVariance);
  RegisterApi(
      {.names = "tf.math.reduce_std",
       .parameters = "input_tensor, axis=None, keepdims=False, name=None",
       .doc = "The root of the variance along `axis`, which is as in "
              "`reduce_sum`.",
       .example = "tf.math.reduce_std([1.0, 5.0]) -> 2.0"},
      ReduceStd);
  RegisterApi(
      {.names = "tf.math.count_nonzero",
       .parameters =
           "input, axis=None, keepdims=None, dtype=tf.int64, name=None",
       .doc = "How many elements along `axis` are not zero, false or empty.",
       .example = "tf.math.count_nonzero([0, 2, 3]) -> 2"},
      CountNonzero);
  RegisterApi(
      {.names = "tf.norm tf.linalg.norm",
       .parameters =
           "tensor, ord='euclidean', axis=None, keepdims=None, name=None",
       .doc = "The norm of all elements, of the vectors along one axis, or of "
              "the matrices along two.\n\n`ord` is a positive number, and for "
              "matrices 1, 2 or infinity. By default the norm is Euclidean, "
              "which Python also calls \"fro\" for matrices.",
       .example = "tf.norm([3.0, 4.0]) -> 5.0",
       .cpp_parameters = "tensor, ord=None, axis=None, keepdims=False"},
      Norm);
  RegisterApi({.names = "tf.linalg.normalize",
               .parameters = "tensor, ord='euclidean', axis=None, name=None",
               .doc = "`tensor` divided by its `norm`, and that norm with all "
                      "axes kept.",
               .example = "tf.linalg.normalize([3.0, 4.0])[0] -> [0.6, 0.8]",
               .results = "normalized, norm",
               .cpp_parameters = "tensor, ord=None, axis=None"},
              Normalize);
  RegisterApi(
      {.names =
           "tf.math.l2_normalize tf.linalg.l2_normalize tf.nn.l2_normalize",
       .parameters = "x, axis=None, epsilon=1e-12, name=None, dim=None",
       .doc = "`x / sqrt(max(sum(x ** 2, axis), epsilon))`. Python's `dim` is "
              "an old name for `axis`.",
       .example = "tf.math.l2_normalize([3.0, 4.0]) -> [0.6, 0.8]",
       .cpp_parameters = "x, axis=None, epsilon=1e-12"},
      L2Normalize);
  RegisterApi({.names = "tf.clip_by_norm",
               .parameters = "t, clip_norm, axes=None, name=None",
               .doc = "`t`, scaled down where its Euclidean norm along `axes` "
                      "is above `clip_norm`.",
               .example = "tf.clip_by_norm([6.0, 8.0], 5) -> [3.0, 4.0]",
               .cpp_parameters = "t, clip_norm, axes=None"},
              ClipByNorm);
  RegisterApi({.names = "tf.linalg.global_norm",
               .parameters = "t_list: present, name=None",
               .doc = "The Euclidean norm of all elements of a list of "
                      "tensors, in which None is left out.",
               .example = "tf.linalg.global_norm([[3.0], None, [4.0]]) -> 5.0"},
              GlobalNorm);
  RegisterApi(
      {.names = "tf.clip_by_global_norm",
       .parameters = "t_list, clip_norm, use_norm=None, name=None",
       .doc = "The tensors, all scaled down so that their `global_norm` is at "
              "most `clip_norm`; and that norm.\n\n`use_norm` gives the norm "
              "if it is known. If it is not finite, all results are NaN.",
       .example = "tf.clip_by_global_norm([[6.0], [8.0]], 5) -> [[[3.0], "
                  "[4.0]], 10.0]",
       .results = "tf::Clipped: *tensors, global_norm",
       .cpp_parameters = "t_list, clip_norm, use_norm=None"},
      ClipByGlobalNorm);
});

}  // namespace

Value ClipByNorm(const Value& x, const Value& clip_norm, Axes axes) {
  const Value wide = Widen(x);
  const Value limit = Maximum(Cast(clip_norm, wide.dtype()), Like(wide, 0));
  const Value scale = ScaleFor(LargestSize(wide, axes, true), 2);
  const Value scaled = wide / scale;
  const Value norm = Root(SumOfSquares(scaled, axes, true));
  const Value divisor = Select(NotEqual(norm, Like(norm, 0)), norm, 1);
  const Value is_within = Less(scale * norm, limit);
  Value clipped =
      Cast(Select(is_within, wide, scaled * limit / divisor), x.dtype());
  if (!clipped.ok() || x.shape().Intersect(clipped.shape())) return clipped;
  return ValueError("clip_by_norm: a clip_norm of shape ", limit.shape(),
                    " does not fit a tensor of shape ", x.shape());
}

}  // namespace tfn
