// Functions of whole matrices, and least squares.

#include <cmath>
#include <numbers>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/linalg/composites.h"
#include "core/ops/linalg/linalg.h"
#include "core/ops/math/complex.h"
#include "core/trace/control_flow.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

Value SquareRoot(const Value& x) { return Apply("MatrixSquareRoot", {x}); }

// The largest sum of a column's sizes, with both axes kept.
Value OneNorm(const Value& x) {
  return ReduceMax(ReduceSum(Modulus(StopGradient(x)), -2, true), -1, true);
}

// A function of [[a, g], [0, a]] holds its derivative along g at the top right.
// `g` is scaled to the size of `a`, so that neither drowns the other.
Value SquareRootGradient(const Value& x, const Value& g) {
  const Value ratio = OneNorm(g) / OneNorm(x);
  const Value scale =
      Cast(Select(Greater(ratio, Like(ratio, 0)), ratio, 1), x.dtype());
  const Value a = Adjoint(x);
  const Value root = SquareRoot(
      Concat({Concat({a, g / scale}, -1), Concat({ZerosLike(a), a}, -1)}, -2));
  const Value n = SizeAlong(x, -1);
  return SliceMatrices(SliceMatrices(root, -2, {}, n), -1, n, {}) * scale;
}

// The Padé approximant of exp of an odd degree.
Value Pade(const Value& a, int degree) {
  const Value square = Product(a, a);
  Value power = IdentityLike(a);
  Value sums[2];  // Of the even terms, and of the odd ones over `a`.
  double coefficient = 1;
  for (int k = 0; k <= degree; ++k) {
    if (k > 0 && k % 2 == 0) power = k == 2 ? square : Product(power, square);
    const Value term = power * coefficient;
    sums[k % 2] = k < 2 ? term : sums[k % 2] + term;
    coefficient *=
        (degree - k) / (static_cast<double>(2 * degree - k) * (k + 1));
  }
  const Value odd = Product(a, sums[1]);
  return Solve(sums[0] - odd, sums[0] + odd);
}

// Halves each matrix until an approximant is exact to rounding, and squares the
// result as often. The degrees and their bounds are Higham's, of 2005.
Value Expm(const Value& x) {
  TFN_RETURN_IF_ERROR(x.status());
  if (!IsIn(x.dtype(), kInexact))
    return ValueError("expm needs floats or complex numbers, not ", x.dtype());
  if (SizeOf(x.dtype()) == 2)
    return Cast(Expm(Cast(x, DType::kFloat32)), x.dtype());
  const Value norm = OneNorm(x);
  const bool is_single = norm.dtype() == DType::kFloat32;
  const Value excess =
      norm / (is_single ? 3.925724783138660 : 5.371920351148152);
  const Value halvings =
      -Floor(Log(Maximum(excess, Like(excess, 1))) / -std::numbers::ln2);
  // A norm that has overflowed gives NaN.
  const Value scale =
      Cast(Select(IsFinite(halvings), Pow(Like(norm, 0.5), halvings), NAN),
           x.dtype());
  const Value counts = Select(IsFinite(halvings), halvings, 0);
  const Value most = ReduceMax(counts);
  const Value start = Pade(x * scale, is_single ? 7 : 13);
  TFN_ASSIGN_OR_RETURN(
      const Values last,
      While([&](ValueSpan state) { return Less(state[0], most); },
            [&](ValueSpan state) -> absl::StatusOr<Values> {
              const Value& y = state[1];
              return Values{state[0] + 1,
                            Select(Less(state[0], counts), Product(y, y), y)};
            },
            {Like(norm, 0), start}));
  return last[1];
}

// The rounding error of a singular value of `a`, relative to the largest.
Value RelativeNoise(const Value& a, DType dtype) {
  return Cast(Maximum(SizeAlong(a, -2), SizeAlong(a, -1)), dtype) *
         Epsilon(dtype);
}

// Without `cutoff`, it is `margin` times the rounding error.
Value PseudoInverse(const Value& a, const std::optional<Value>& cutoff,
                    double margin) {
  TFN_ASSIGN_OR_RETURN(const Values svd, Svd(a, false, true));
  const Value& s = svd[0];
  const Value relative =
      cutoff ? *cutoff : RelativeNoise(a, s.dtype()) * margin;
  const Value is_zero =
      LessEqual(s, ExpandDims(relative * ReduceMax(s, -1), -1));
  const Value kept = ExpandDims(Cast(LogicalNot(is_zero), a.dtype()), -2);
  const Value u = svd[1] * kept;
  const Value v = svd[2] * kept;
  const Value pivots = Cast(Select(is_zero, Like(s, 1), s), a.dtype());
  // Where singular values repeat, u and v have no derivatives, but the spaces
  // that they span do. This form depends only on those.
  const Value middle =
      WithDerivativesOf(MatrixDiag(pivots), Product(u, Product(a, v), true));
  return WithDerivativesOf(Product(v / ExpandDims(pivots, -2), u, false, true),
                           Product(v, Solve(middle, Adjoint(u))));
}

absl::Status CheckRealMatrices(std::string_view function, const Value& a) {
  TFN_RETURN_IF_ERROR(a.status());
  if (!IsFloat(a.dtype()))
    return TypeError(function, " needs floats, but got ", a.dtype());
  if (a.shape().has_rank() && a.rank() < 2)
    return ValueError(function, " needs rank 2 or more, but got ", a.shape());
  return absl::OkStatus();
}

Value Pinv(const Value& a, const std::optional<Value>& rcond) {
  TFN_RETURN_IF_ERROR(CheckRealMatrices("pinv", a));
  return PseudoInverse(a, rcond, 10);
}

Value MatrixRank(const Convertible& matrices,
                 const std::optional<Convertible>& tolerance) {
  const Value a = matrices.Preferably(DType::kFloat32);
  TFN_RETURN_IF_ERROR(CheckRealMatrices("matrix_rank", a));
  TFN_ASSIGN_OR_RETURN(const Values svd, Svd(a, false, false));
  const Value& s = svd[0];
  const Value least =
      tolerance ? tolerance->As(s.dtype())
                : RelativeNoise(a, s.dtype()) * ReduceMax(s, -1, true);
  return ReduceSum(Cast(Greater(s, least), DType::kInt32), -1);
}

Value LeastSquares(const Value& a, const Value& b, const Value& penalty,
                   bool fast) {
  if (!fast) return Product(PseudoInverse(a, {}, 1), b);
  if (penalty.rank() > 0) {
    return InvalidArgument(
        "l2_regularizer must be a scalar, but has the shape ", penalty.shape());
  }
  // The normal equations, in whichever form has the smaller matrix.
  const auto solve = [&](bool is_tall) {
    const Value gram = Product(a, a, is_tall, !is_tall);
    const Value factor =
        Cholesky(gram + IdentityLike(gram) * Cast(penalty, a.dtype()));
    return is_tall ? CholeskySolve(factor, Product(a, b, true))
                   : Product(a, CholeskySolve(factor, b), true);
  };
  TFN_ASSIGN_OR_RETURN(const MatrixShape shape, MatrixShape::Of(a.shape()));
  if (shape.rows != kUnknown && shape.columns != kUnknown)
    return solve(shape.rows >= shape.columns);
  TFN_ASSIGN_OR_RETURN(const Values x,
                       Cond(
                           GreaterEqual(SizeAlong(a, -2), SizeAlong(a, -1)),
                           [&] { return Values{solve(true)}; },
                           [&] { return Values{solve(false)}; }));
  return x[0];
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "MatrixSquareRoot",
      .signature = "input: T -> output: T",
      .types = {{"T", kInexact}},
      .infer = InferSquare,
      .lower =
          [](LowerContext& c) {
            return OutputStacks(c, {prim::SquareRoot(AsStack(c.input(0)))});
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return SquareRootGradient(c.input(0), c.grad()); });
          },
      .batch = BatchLeadingAxes(),
  });
  RegisterExpansion(
      {.name = "MatrixSolveLs",
       .signature = "matrix: T, rhs: T, l2_regularizer: float64 -> output: T",
       .attrs = {{"fast", true}}},
      [](const ExpandContext& c) {
        return LeastSquares(c[0], c[1], c[2], c.attr<bool>("fast"));
      });
  RegisterApi(
      {.names = "tf.linalg.sqrtm tf.matrix_square_root",
       .parameters = "input, name=None",
       .doc = "The principal square root of each matrix.\n\nIt is NaN for a "
              "real matrix with a negative eigenvalue, and may be for a "
              "singular one.",
       .example = "tf.linalg.sqrtm([[4.0, 5.0], [0.0, 9.0]]) -> [[2.0, 1.0], "
                  "[0.0, 3.0]]"},
      SquareRoot);
  RegisterApi({.names = "tf.linalg.expm",
               .parameters = "input, name=None",
               .doc = "The exponential of each matrix.",
               .example = "tf.linalg.expm([[0.0, 2.0], [0.0, 0.0]]) -> [[1.0, "
                          "2.0], [0.0, 1.0]]"},
              Expm);
  RegisterApi(
      {.names = "tf.linalg.pinv",
       .parameters = "a, rcond=None, validate_args: ignored = False, name=None",
       .doc = "The Moore-Penrose pseudo-inverse of each matrix.\n\nSingular "
              "values of up to `rcond` times the largest count as 0. By "
              "default that is 10 epsilons for each row or column, whichever "
              "are more. The shapes are always checked.",
       .example = "tf.linalg.pinv([[1.0, 1.0]]) -> [[0.5], [0.5]]"},
      Pinv);
  RegisterApi(
      {.names = "tf.linalg.matrix_rank",
       .parameters = "a, tol=None, validate_args: ignored = False, name=None",
       .doc = "How many singular values of each matrix are above `tol`.\n\nBy "
              "default that is the largest, times an epsilon for each row or "
              "column, whichever are more. The shapes are always checked.",
       .example = "tf.linalg.matrix_rank([[1.0, 2.0], [2.0, 4.0]]) -> 1"},
      MatrixRank);
  RegisterApi(
      {
          .names = "tf.linalg.lstsq",
          .parameters = "matrix, rhs, l2_regularizer=0.0, fast=True, name=None",
          .doc = "The `x` of least norm for which `matrix @ x` is closest to "
                 "`rhs`.\n\nWith `fast`, it solves the normal equations, with "
                 "`l2_regularizer` added to their diagonal, and may give NaN "
                 "without full rank. Otherwise it takes any rank, and, as in "
                 "TensorFlow, does not use `l2_regularizer`.",
          .example =
              "tf.linalg.lstsq([[1.0], [1.0]], [[1.0], [3.0]]) -> [[2.0]]",
      },
      [](const Value& a, const Value& b, const Convertible& penalty,
         bool fast) {
        return LeastSquares(a, b, penalty.TensorOr(DType::kFloat64), fast);
      });
});

}  // namespace
}  // namespace tfn
