// Norms and other figures that are compositions of reductions.

#include "core/ops/statistics.h"

#include <cmath>

#include "core/ops/op_kit.h"

namespace tfn {
namespace {

Value Op(std::string_view name, const Value& x) { return Apply(name, {x}); }
Value AtLeast(const Value& x, const Value& bound) {
  return Apply("Maximum", {x, bound});
}
Value SumOfSquares(const Value& x, Axes axes, bool keepdims) {
  return ReduceSum(Op("Square", x), axes, keepdims);
}

Value ReduceLogsumexp(const Value& x, Axes axes, bool keepdims) {
  Value top = ReduceMax(StopGradient(x), axes, true);
  top = Select(Op("IsFinite", top), top, 0);
  const Value rest = Op("Log", ReduceSum(Op("Exp", x - top), axes, keepdims));
  return rest + (keepdims ? top : ReduceSum(top, axes));
}

Value ReduceVariance(const Value& x, Axes axes, bool keepdims) {
  if (IsInteger(x.dtype()))
    return TypeError("a variance needs floats, but got ", x.dtype());
  return ReduceMean(Op("Square", x - ReduceMean(x, axes, true)), axes,
                    keepdims);
}

Value CountNonzero(const Value& x, Axes axes, bool keepdims, DType dtype) {
  const Value counts = Apply("NotEqual", {x, Zeros(Dims(), x.dtype())});
  return Cast(ReduceSum(Cast(counts, DType::kInt64), axes, keepdims), dtype);
}

// A matrix's norm of order 1 or infinity, with both axes kept.
Value MatrixNorm(const Value& x, double order, DimsView axes) {
  if (order == 2) {
    return Unimplemented("norm: the spectral norm of a matrix needs its ",
                         "singular values, which tracefn lacks");
  }
  if (order != 1 && !std::isinf(order))
    return ValueError("norm: a matrix has no norm of order ", order);
  const int summed = order == 1 ? 0 : 1;
  return ReduceMax(ReduceSum(Op("Abs", x), axes[summed], true),
                   axes[1 - summed], true);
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
  std::optional<Aux> over;
  if (axes) over = IntsConstant(*axes);
  if (!order || order == 2) return Op("Sqrt", SumOfSquares(x, over, keepdims));
  const Value sizes = Op("Abs", x);
  if (order == 1) return ReduceSum(sizes, over, keepdims);
  if (std::isinf(*order)) return ReduceMax(sizes, over, keepdims);
  if (IsInteger(x.dtype()))
    return TypeError("norm: the order ", *order, " needs floats, not ",
                     x.dtype());
  const Value powers = Apply("Pow", {sizes, Like(x, *order)});
  return Apply("Pow", {ReduceSum(powers, over, keepdims), Like(x, 1 / *order)});
}

Value L2Normalize(const Value& x, Axes axes, const Value& epsilon) {
  return x * Op("Rsqrt", AtLeast(SumOfSquares(x, axes, true), epsilon));
}

Value GlobalNorm(ValueSpan tensors) {
  if (tensors.empty()) return Constant(DType::kFloat32, 0);
  Values sums;
  for (const Value& x : tensors) sums.push_back(SumOfSquares(x, {}, false));
  return Op("Sqrt", sums.size() == 1 ? sums[0] : AddN(sums));
}

// The clipped tensors, and then the norm. If that is not finite, all are NaN.
absl::StatusOr<Values> ClipByGlobalNorm(ValueSpan tensors,
                                        const Value& clip_norm,
                                        const std::optional<Value>& use_norm) {
  const Value norm = use_norm ? *use_norm : GlobalNorm(tensors);
  TFN_RETURN_IF_ERROR(norm.status());
  const Value limit = Cast(clip_norm, norm.dtype());
  const Value scale =
      limit * Apply("Minimum", {1 / norm, 1 / limit}) + (norm - norm);
  Values results;
  for (const Value& x : tensors) results.push_back(x * Cast(scale, x.dtype()));
  results.push_back(norm);
  return results;
}

const Registration kRegistration([] {
  RegisterBuilder("reduce_logsumexp", ReduceLogsumexp);
  RegisterBuilder("reduce_variance", ReduceVariance);
  RegisterBuilder(
      "reduce_std", +[](const Value& x, Axes axes, bool keepdims) {
        return Op("Sqrt", ReduceVariance(x, axes, keepdims));
      });
  RegisterBuilder("count_nonzero", CountNonzero);
  RegisterBuilder("norm", Norm);
  RegisterBuilder("l2_normalize", L2Normalize);
  RegisterBuilder("clip_by_norm", ClipByNorm);
  RegisterBuilder("global_norm", GlobalNorm);
  RegisterBuilder("clip_by_global_norm", ClipByGlobalNorm);
});

}  // namespace

Value ClipByNorm(const Value& x, const Value& clip_norm, Axes axes) {
  const Value limit = AtLeast(Cast(clip_norm, x.dtype()), Like(x, 0));
  const Value squares = SumOfSquares(x, axes, true);
  // The root has no gradient at 0.
  const Value is_positive = Apply("Greater", {squares, Like(x, 0)});
  const Value norm =
      Select(is_positive, Op("Sqrt", Select(is_positive, squares, 1)), squares);
  Value clipped = x * limit / AtLeast(norm, limit);
  if (!clipped.ok() || x.shape().Intersect(clipped.shape())) return clipped;
  return ValueError("clip_by_norm: a clip_norm of shape ", limit.shape(),
                    " does not fit a tensor of shape ", x.shape());
}

}  // namespace tfn
