// Triangular factors, and the solutions, inverses and determinants that come
// from them.

#include <cmath>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/linalg/composites.h"
#include "core/ops/linalg/linalg.h"
#include "core/program/complex_terms.h"

namespace tfn {
namespace {

Value StrictlyLower(const Value& x) { return x - UpperTriangle(x); }

Value Inverse(const Value& x, bool adjoint) {
  return Apply("MatrixInverse", {x}, {{"adjoint", adjoint}});
}

// One number for each matrix, so that it broadcasts against the matrices.
Value PerMatrix(const Value& x) { return ExpandDims(ExpandDims(x, -1), -1); }

// Has the lower triangle of adjoint(a) * b, for lower triangular matrices. For
// large ones, a product for each band of rows leaves out two thirds of the
// work.
Value ProductOfTriangles(const Value& a, const Value& b) {
  constexpr int64_t kBands = 4;
  const int64_t n = a.shape().dim(-1);
  if (n < 256) return Product(a, b, true);
  Values bands;
  for (int64_t band = 0; band < kBands; ++band) {
    const int64_t top = n * band / kBands;
    const int64_t end = n * (band + 1) / kBands;
    const auto below = [&](const Value& x, int64_t left) {
      return SliceMatrices(SliceMatrices(x, -2, top, {}), -1, left, end);
    };
    const Value rest =
        SliceMatrices(SliceMatrices(b, -2, top, end), -1, end, {});
    bands.push_back(
        Concat({Product(below(a, top), below(b, 0), true), rest}, -1));
  }
  return Concat(bands, -2);
}

// It is the gradient among the self-adjoint matrices.
Value CholeskyGradient(const Value& factor, const Value& g) {
  const Value inner = ProductOfTriangles(factor, LowerTriangle(g));
  const Value half = LowerTriangle(inner) - MainDiagonal(inner) * 0.5;
  const Value left = TriangularSolve(factor, half, true, true);
  const Value both = TriangularSolve(factor, Adjoint(left), true, true);
  return (both + Adjoint(both)) * 0.5;
}

absl::Status InferSystem(InferContext& c, bool broadcasts) {
  TFN_ASSIGN_OR_RETURN(const MatrixShape a, MatrixShape::OfSquare(c.shape(0)));
  return InferSolution(c, a.batch, a.rows, broadcasts);
}

absl::Status LowerTriangularSolve(LowerContext& c) {
  const prim::Triangle triangle = {c.attr<bool>("lower"),
                                   c.attr<bool>("adjoint")};
  Dims shape = c.output_shape();
  const Term b = AsStack(prim::BroadcastTo(c.input(1), shape));
  const int64_t n = b.dim(1);
  if (const Term a = AsStack(c.input(0)); a.dim(0) == 1 && b.dim(0) > 1) {
    // One matrix takes the columns of all right-hand sides at once.
    const Term columns = prim::Reshape(prim::Transpose(b, {1, 0, 2}),
                                       {1, n, b.dim(0) * b.dim(2)});
    const Term x = prim::Reshape(prim::TriangularSolve(a, columns, triangle),
                                 {n, b.dim(0), b.dim(2)});
    return OutputStacks(c, {prim::Transpose(x, {1, 0, 2})});
  }
  shape.back() = n;
  const Term a = AsStack(prim::BroadcastTo(c.input(0), shape));
  return OutputStacks(c, {prim::TriangularSolve(a, b, triangle)});
}

// Of a solver's matrix, given that of its right-hand sides.
Value MatrixGradient(GradientContext& c, const Value& rhs_gradient) {
  return c.attr<bool>("adjoint")
             ? Product(-c.output(), rhs_gradient, false, true)
             : Product(-rhs_gradient, c.output(), false, true);
}

void TriangularSolveGradient(GradientContext& c) {
  const bool lower = c.attr<bool>("lower");
  Value back =
      TriangularSolve(c.input(0), c.grad(), lower, !c.attr<bool>("adjoint"));
  c.AddBroadcast(0, [&] {
    const Value whole = MatrixGradient(c, back);
    return lower ? LowerTriangle(whole) : UpperTriangle(whole);
  });
  c.AddBroadcast(1, [&] { return back; });
}

// Solves for the stack `b`, with the op's first input as the matrices.
absl::Status LowerSolve(LowerContext& c, Term b) {
  Term a = AsStack(c.input(0));
  if (b.num_elements() == 0) return OutputStacks(c, {b});
  if (c.attr<bool>("adjoint")) a = prim::Conj(prim::Transpose(a, {0, 2, 1}));
  const prim::LuFactors lu = prim::Lu(a, true);
  const Dims shape = b.shape();
  const Term ordered =
      prim::Gather(prim::Reshape(b, {shape[0], 1, shape[1], shape[2]}),
                   prim::Reshape(lu.order, {shape[0], shape[1], 1}));
  const Term half = prim::TriangularSolve(
      lu.factors, prim::Reshape(ordered, shape), {.unit_diagonal = true});
  return OutputStacks(
      c, {prim::TriangularSolve(lu.factors, half, {.lower = false})});
}

absl::Status LowerInverse(LowerContext& c) {
  const Type stack = AsStack(c.input(0)).type();
  const int64_t n = stack.shape[1];
  const Term j = prim::Iota(c.builder(), DType::kInt32, n);
  const Term identity = prim::Select(prim::Equal(prim::Reshape(j, {n, 1}), j),
                                     c.builder().Scalar(stack.dtype, 1),
                                     c.builder().Scalar(stack.dtype, 0));
  return LowerSolve(c, prim::BroadcastTo(identity, stack.shape));
}

absl::Status InferLu(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const MatrixShape a, MatrixShape::OfSquare(c.shape(0)));
  c.output(1).shape = a.With({a.rows});
  return InferSquare(c);
}

Value UnitLower(const Value& factors) {
  return StrictlyLower(factors) + IdentityLike(factors);
}

Value LuGradient(GradientContext& c) {
  const Value& factors = c.output(0);
  const Value lower = UnitLower(factors);
  const Value g = c.grad(0);
  const Value inner =
      StrictlyLower(Product(lower, StrictlyLower(g), true)) +
      UpperTriangle(
          Product(UpperTriangle(g), UpperTriangle(factors), false, true));
  const Value ordered = TriangularSolve(
      lower, Adjoint(TriangularSolve(factors, Adjoint(inner), false)), true,
      true);
  const Value permutation =
      Equal(ExpandDims(c.output(1), -1),
            Cast(Range(0, SizeAlong(factors, -1), 1), c.output(1).dtype()));
  return Matmul(Select(permutation, Like(g, 1), 0), ordered, true);
}

Value LuSolve(const Value& factors, const Aux& order, const Value& rhs) {
  TFN_RETURN_IF_ERROR(StatusOf({factors, order, rhs}));
  const absl::StatusOr<MatrixShape> a = MatrixShape::OfSquare(factors.shape());
  const absl::StatusOr<MatrixShape> b = MatrixShape::Of(rhs.shape());
  if (!a.ok() || !b.ok() || !MergeSizes(a->rows, b->rows, "").ok() ||
      (a->batch.has_rank() && order.shape().has_rank() &&
       (order.rank() + 1 != factors.rank() ||
        !MergeSizes(a->rows, order.shape().dim(-1), "").ok()))) {
    return ValueError("lu_solve: factors of shape ", factors.shape(),
                      ", a permutation of shape ", order.shape(),
                      " and right-hand sides of shape ", rhs.shape(),
                      " do not fit");
  }
  Value ordered;
  if (order.rank() == 1) {
    ordered = Gather(rhs, order, -2);
  } else {
    const Value shape =
        Apply("BroadcastArgs", {Shape(rhs), Shape(ExpandDims(order, -1))});
    const Value stack =
        Concat({Stack({ReduceProd(Before(shape, -2))}), From(shape, -2)}, 0);
    const Value orders =
        Reshape(BroadcastTo(order, Before(shape, -1)), Before(stack, 2));
    ordered = Reshape(
        Gather(Reshape(BroadcastTo(rhs, shape), stack), orders, 1, 1), shape);
  }
  return TriangularSolve(
      factors, TriangularSolve(UnitLower(factors), ordered, true), false);
}

// A determinant, as a product and as its sign and logarithm.
struct Determinant {
  explicit Determinant(Term x) {
    const prim::LuFactors lu = prim::Lu(AsStack(x), false);
    const int64_t n = x.dim(-1);
    const Term pivots = prim::Strided(lu.factors, {lu.factors.dim(0), 1, n}, 0,
                                      {n * n, 0, n + 1});
    const Term sizes = prim::Unary(TFN_OP_ABS, pivots);
    const Term real_sizes = prim::PartsOf(sizes).real;
    const Term signs =
        IsComplex(x.dtype())
            ? prim::Select(prim::Equal(sizes, prim::Like(sizes, 0)), sizes,
                           pivots / sizes)
            : prim::Unary(TFN_OP_SIGN, pivots);
    product = lu.sign * prim::Reduce(TFN_OP_MUL, pivots, {2});
    sign = lu.sign * prim::Reduce(TFN_OP_MUL, signs, {2});
    logarithm = prim::Reduce(TFN_OP_ADD, prim::Log(real_sizes), {2});
  }

  // The product can overflow or vanish on its way to a modest result.
  Term Whole() const {
    const Term size = prim::PartsOf(prim::Unary(TFN_OP_ABS, product)).real;
    const Term is_sound =
        prim::And(prim::Less(prim::Like(size, 0), size),
                  prim::Less(size, prim::Like(size, HUGE_VAL)));
    return prim::Select(is_sound, product,
                        sign * prim::Cast(prim::Exp(logarithm), sign.dtype()));
  }

  Term product;
  Term sign;
  Term logarithm;  // Real.
};

absl::Status InferDeterminant(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const MatrixShape a, MatrixShape::OfSquare(c.shape(0)));
  for (ValueInfo& output : c.outputs()) output.shape = a.batch;
  return absl::OkStatus();
}

// The sign of a complex determinant turns smoothly, and a real one is constant.
void LogDeterminantGradient(GradientContext& c) {
  const bool is_complex = IsComplex(c.output().dtype());
  if (!is_complex && !c.has_grad(1)) return;
  c.Add(0, [&] {
    const Value g = is_complex ? Complex(Real(c.grad(1)),
                                         Imag(Conj(c.output(0)) * c.grad(0)))
                               : c.grad(1);
    return PerMatrix(g) * Inverse(c.input(0), true);
  });
}

absl::StatusOr<Values> Slogdet(const Value& x) {
  return ApplyN("LogMatrixDeterminant", {x});
}

void DefineOps() {
  const std::vector<OpDef::TypeRule> inexact = {{"T", kInexact}};
  RegisterOp({
      .name = "Cholesky",
      .signature = "input: T -> output: T",
      .types = inexact,
      .infer = InferSquare,
      .lower =
          [](LowerContext& c) {
            return OutputStacks(c, {prim::Cholesky(AsStack(c.input(0)))});
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return CholeskyGradient(c.output(), c.grad()); });
          },
      .batch = BatchLeadingAxes(),
  });
  RegisterOp({
      .name = "MatrixTriangularSolve",
      .signature = "matrix: T, rhs: T -> output: T",
      .types = inexact,
      .attrs = {{"lower", true}, {"adjoint", false}},
      .infer = [](InferContext& c) { return InferSystem(c, true); },
      .lower = LowerTriangularSolve,
      .gradient = TriangularSolveGradient,
      .batch = BatchSolver,
  });
  RegisterOp({
      .name = "MatrixSolve",
      .signature = "matrix: T, rhs: T -> output: T",
      .types = inexact,
      .attrs = {{"adjoint", false}},
      .infer = [](InferContext& c) { return InferSystem(c, false); },
      .lower =
          [](LowerContext& c) { return LowerSolve(c, AsStack(c.input(1))); },
      .gradient =
          [](GradientContext& c) {
            Value back = Solve(c.input(0), c.grad(), !c.attr<bool>("adjoint"));
            c.Add(0, [&] { return MatrixGradient(c, back); });
            c.Add(1, [&] { return back; });
          },
      .batch = BatchSolver,
  });
  RegisterOp({
      .name = "MatrixInverse",
      .signature = "input: T -> output: T",
      .types = inexact,
      .attrs = {{"adjoint", false}},
      .infer = InferSquare,
      .lower = LowerInverse,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return MatrixGradient(c, Product(c.output(), c.grad(), true));
            });
          },
      .batch = BatchLeadingAxes(),
  });
  RegisterOp({
      .name = "Lu",
      .signature = "input: T -> lu: T, p: output_idx_type",
      .types = {{"T", kInexact}, {"output_idx_type", kIndices}},
      .attrs = {{"output_idx_type", DType::kInt32}},
      .infer = InferLu,
      .lower =
          [](LowerContext& c) {
            const prim::LuFactors lu = prim::Lu(AsStack(c.input(0)), true);
            return OutputStacks(c, {lu.factors, lu.order});
          },
      .gradient =
          [](GradientContext& c) { c.Add(0, [&] { return LuGradient(c); }); },
      .batch = BatchLeadingAxes(),
  });
  RegisterOp({
      .name = "MatrixDeterminant",
      .signature = "input: T -> output: T",
      .types = inexact,
      .infer = InferDeterminant,
      .lower =
          [](LowerContext& c) {
            return OutputStacks(c, {Determinant(c.input(0)).Whole()});
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return PerMatrix(c.grad() * Conj(c.output())) *
                     Inverse(c.input(0), true);
            });
          },
      .batch = BatchLeadingAxes(),
  });
  RegisterOp({
      .name = "LogMatrixDeterminant",
      .signature = "input: T -> sign: T, log_abs_determinant: T",
      .types = inexact,
      .infer = InferDeterminant,
      .lower =
          [](LowerContext& c) {
            const Determinant determinant(c.input(0));
            return OutputStacks(c, {determinant.sign, determinant.logarithm});
          },
      .gradient = LogDeterminantGradient,
      .batch = BatchLeadingAxes(),
  });
}

const Registration kRegistration([] {
  DefineOps();
  RegisterApi(
      {.names = "tf.linalg.cholesky",
       .parameters = "input, name=None",
       .doc = "The lower triangular `l` for which `l @ adjoint(l)` is "
              "`input`.\n\nIt reads only the lower triangle, and gives NaN for "
              "a matrix that is not positive definite. The gradient is "
              "self-adjoint.",
       .example = "tf.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]]) -> [[2.0, "
                  "0.0], [1.0, 3.0]]"},
      Cholesky);
  RegisterApi(
      {.names = "tf.linalg.cholesky_solve",
       .parameters = "chol, rhs, name=None",
       .doc = "Solves `a @ x = rhs`, given the Cholesky factor of `a`.",
       .example = "tf.linalg.cholesky_solve([[2.0]], [[8.0]]) -> [[2.0]]"},
      CholeskySolve);
  RegisterApi(
      {.names = "tf.linalg.triangular_solve",
       .parameters = "matrix, rhs, lower=True, adjoint=False, name=None",
       .doc = "Solves `a @ x = rhs`, where `a` is one triangle of `matrix`, or "
              "the adjoint of that.\n\nThe batches are broadcast. A zero on "
              "the diagonal gives infinities and NaN.",
       .example = "tf.linalg.triangular_solve([[1.0, 0.0], [1.0, 2.0]], "
                  "[[1.0], [5.0]]) -> [[1.0], [2.0]]"},
      TriangularSolve);
  RegisterApi({.names = "tf.linalg.solve",
               .parameters = "matrix, rhs, adjoint=False, name=None",
               .doc = "Solves `matrix @ x = rhs`, or that for the adjoint of "
                      "`matrix`.\n\nA singular matrix is an error.",
               .example = "tf.linalg.solve([[0.0, 1.0], [2.0, 0.0]], [[3.0], "
                          "[4.0]]) -> [[2.0], [3.0]]"},
              Solve);
  RegisterApi(
      {.names = "tf.linalg.inv",
       .parameters = "input, adjoint=False, name=None",
       .doc = "The inverse of each matrix, or of its adjoint. A singular "
              "matrix is an error.",
       .example = "tf.linalg.inv([[1.0, 1.0], [0.0, 2.0]]) -> [[1.0, -0.5], "
                  "[0.0, 0.5]]"},
      Inverse);
  RegisterApi(
      {.names = "tf.linalg.lu",
       .parameters = "input, output_idx_type=tf.int32, name=None",
       .doc = "Triangular factors whose product is the rows `p` of "
              "`input`.\n\n`lu` holds both, without the lower one's diagonal "
              "of ones. A singular matrix is an error.",
       .example = "tf.linalg.lu([[1.0, 2.0], [2.0, 1.0]]).p -> [1, 0]",
       .results = "Lu tf::Lu: lu, p"},
      [](const Value& x, DType index) {
        return ApplyN("Lu", {x}, {{"output_idx_type", index}});
      });
  RegisterApi(
      {.names = "tf.linalg.lu_solve",
       .parameters =
           "lower_upper, perm, rhs, validate_args: ignored = False, name=None",
       .doc = "Solves `a @ x = rhs`, given `lu(a)`. The shapes are always "
              "checked.",
       .example = "tf.linalg.lu_solve([[2.0]], [0], [[8.0]]) -> [[4.0]]"},
      LuSolve);
  RegisterApi({.names = "tf.linalg.det",
               .parameters = "input, name=None",
               .doc = "The determinant of each matrix. Its gradient is an "
                      "error for a singular one.",
               .example = "tf.linalg.det([[1.0, 2.0], [3.0, 4.0]]) -> -2.0"},
              [](const Value& x) { return Apply("MatrixDeterminant", {x}); });
  RegisterApi(
      {.names = "tf.linalg.slogdet",
       .parameters = "input, name=None",
       .doc = "The sign of each matrix's determinant, and the logarithm of its "
              "absolute value.",
       .example = "tf.linalg.slogdet([[-1.0]]) -> [-1.0, 0.0]",
       .results = "LogMatrixDeterminant tf::SignedLog: sign, "
                  "log_abs_determinant"},
      Slogdet);
  RegisterApi({.names = "tf.linalg.logdet",
               .parameters = "matrix, name=None",
               .doc = "The logarithm of the absolute value of each matrix's "
                      "determinant.",
               .example = "tf.linalg.logdet([[2.0, 0.0], [0.0, 0.5]]) -> 0.0"},
              [](const Value& x) -> Value {
                TFN_ASSIGN_OR_RETURN(const Values both, Slogdet(x));
                return both[1];
              });
});

}  // namespace

Value Cholesky(const Value& x) { return Apply("Cholesky", {x}); }

Value CholeskySolve(const Value& factor, const Value& rhs) {
  return TriangularSolve(factor, TriangularSolve(factor, rhs, true), true,
                         true);
}

Value Solve(const Value& matrix, const Value& rhs, bool adjoint) {
  return Apply("MatrixSolve", {matrix, rhs}, {{"adjoint", adjoint}});
}

Value TriangularSolve(const Value& matrix, const Value& rhs, bool lower,
                      bool adjoint) {
  return Apply("MatrixTriangularSolve", {matrix, rhs},
               {{"lower", lower}, {"adjoint", adjoint}});
}

}  // namespace tfn
