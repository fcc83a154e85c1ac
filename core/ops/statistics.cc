// Norms and other figures that are compositions of reductions.

#include "core/ops/statistics.h"

#include <cmath>

#include "core/ops/cotangent.h"
#include "core/ops/op_kit.h"

namespace tfn {
namespace {

Value Op(std::string_view name, const Value& x) { return Apply(name, {x}); }
Value AtLeast(const Value& x, const Value& bound) {
  return Apply("Maximum", {x, bound});
}

// The figures here are worked out in 32 bits at least, as float16 cannot hold
// the square of 256, and are rounded once.
Value SumOfSquares(const Value& x, Axes axes, bool keepdims) {
  return ReduceSum(Op("Square", Widen(x)), axes, keepdims);
}

// A norm has a kink where it is 0, as abs has, and passes no gradient there.
Value FlatAtZero(const Value& sum, const Value& root) {
  return Select(Apply("Equal", {sum, Like(sum, 0)}), Like(root, 0), root);
}
Value Root(const Value& sum) { return FlatAtZero(sum, Op("Sqrt", sum)); }

Value ReduceLogsumexp(const Value& x, Axes axes, bool keepdims) {
  const Value wide = Widen(x);
  const Value top = ReduceMax(wide, axes, true);
  const Value shift = StopGradient(top);
  const Value total = ReduceSum(Op("Exp", wide - shift), axes, true);
  const Value all = Select(Op("IsFinite", top), Op("Log", total) + shift, top);
  return Cast(keepdims ? all : ReduceSum(all, axes), x.dtype());
}

Value WideVariance(const Value& x, Axes axes, bool keepdims) {
  if (IsInteger(x.dtype()))
    return TypeError("a variance needs floats, but got ", x.dtype());
  const Value wide = Widen(x);
  return ReduceMean(Op("Square", wide - ReduceMean(wide, axes, true)), axes,
                    keepdims);
}

Value ReduceVariance(const Value& x, Axes axes, bool keepdims) {
  return Cast(WideVariance(x, axes, keepdims), x.dtype());
}

Value ReduceStd(const Value& x, Axes axes, bool keepdims) {
  return Cast(Root(WideVariance(x, axes, keepdims)), x.dtype());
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
  if (!order || order == 2)
    return Cast(Root(SumOfSquares(x, over, keepdims)), x.dtype());
  const Value sizes = Op("Abs", x);
  if (order == 1) return ReduceSum(sizes, over, keepdims);
  if (std::isinf(*order)) return ReduceMax(sizes, over, keepdims);
  if (IsInteger(x.dtype()))
    return TypeError("norm: the order ", *order, " needs floats, not ",
                     x.dtype());
  const Value wide = Widen(sizes);
  const Value sum =
      ReduceSum(Apply("Pow", {wide, Like(wide, *order)}), over, keepdims);
  return Cast(FlatAtZero(sum, Apply("Pow", {sum, Like(sum, 1 / *order)})),
              x.dtype());
}

Value L2Normalize(const Value& x, Axes axes, const Value& epsilon) {
  const Value squares = AtLeast(SumOfSquares(x, axes, true), Widen(epsilon));
  return Cast(Widen(x) * Op("Rsqrt", squares), x.dtype());
}

Value GlobalNorm(ValueSpan tensors) {
  if (tensors.empty()) return Constant(DType::kFloat32, 0);
  Values sums;
  for (const Value& x : tensors) sums.push_back(SumOfSquares(x, {}, false));
  return Cast(Root(sums.size() == 1 ? sums[0] : AddN(sums)),
              tensors[0].dtype());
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
  RegisterBuilder("reduce_std", ReduceStd);
  RegisterBuilder("count_nonzero", CountNonzero);
  RegisterBuilder("norm", Norm);
  RegisterBuilder("l2_normalize", L2Normalize);
  RegisterBuilder("clip_by_norm", ClipByNorm);
  RegisterBuilder("global_norm", GlobalNorm);
  RegisterBuilder("clip_by_global_norm", ClipByGlobalNorm);
});

}  // namespace

Value ClipByNorm(const Value& x, const Value& clip_norm, Axes axes) {
  const Value wide = Widen(x);
  const Value limit = AtLeast(Cast(clip_norm, wide.dtype()), Like(wide, 0));
  const Value norm = Root(SumOfSquares(wide, axes, true));
  Value clipped = Cast(wide * limit / AtLeast(norm, limit), x.dtype());
  if (!clipped.ok() || x.shape().Intersect(clipped.shape())) return clipped;
  return ValueError("clip_by_norm: a clip_norm of shape ", limit.shape(),
                    " does not fit a tensor of shape ", x.shape());
}

}  // namespace tfn
