// Systems whose matrices have three diagonals. In the compact form, those are
// the rows of a [3, n] matrix: the upper, the main and the lower one, with each
// element in the column that is its row in the whole matrix.

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/linalg/composites.h"
#include "core/ops/linalg/linalg.h"

namespace tfn {
namespace {

absl::Status InferTridiagonalSolve(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const MatrixShape a, MatrixShape::Of(c.shape(0)));
  if (!MergeSizes(a.rows, 3, "").ok())
    return InvalidArgument("the shape ", c.shape(0), " is not of 3 diagonals");
  if (c.attr<bool>("perturb_singular") && !c.attr<bool>("partial_pivoting"))
    return ValueError("perturb_singular needs partial_pivoting");
  return InferSolution(c, a.batch, a.columns, false);
}

// Each element of a matrix's axis becomes the next or the one before, or 0.
Value Next(const Value& x, int64_t axis) {
  return Concat({SliceMatrices(x, axis, int64_t{1}, {}),
                 ZerosLike(SliceMatrices(x, axis, {}, int64_t{1}))},
                axis);
}
Value Previous(const Value& x, int64_t axis) {
  return Concat({ZerosLike(SliceMatrices(x, axis, {}, int64_t{1})),
                 SliceMatrices(x, axis, {}, int64_t{-1})},
                axis);
}

void TridiagonalSolveGradient(GradientContext& c) {
  const auto diagonal = [&](int64_t i) {
    return SliceMatrices(c.input(0), -2, i, i + 1);
  };
  const Value adjoint = Conj(Concat(
      {Next(diagonal(2), -1), diagonal(1), Previous(diagonal(0), -1)}, -2));
  Value back = Apply(c.op(), {adjoint, c.grad()}, c.attrs());
  c.Add(0, [&] {
    const Value x = Conj(c.output());
    return -Stack({ReduceSum(back * Next(x, -2), -1), ReduceSum(back * x, -1),
                   ReduceSum(back * Previous(x, -2), -1)},
                  -2);
  });
  c.Add(1, [&] { return back; });
}

// An outer diagonal may lack the element that lies outside the matrix.
Value FromSequence(ValueSpan diagonals) {
  const Value& main = diagonals[1];
  Values rows(diagonals.begin(), diagonals.end());
  for (const int i : {0, 2}) {
    const Value& given = diagonals[i];
    const int64_t length = given.rank() == 0 ? kUnknown : given.shape().dim(-1);
    const int64_t n = main.rank() == 0 ? kUnknown : main.shape().dim(-1);
    if (length != kUnknown && n != kUnknown && length != n && length != n - 1) {
      return ValueError("tridiagonal_solve: a diagonal of length ", length,
                        " does not fit a main one of length ", n);
    }
    if (length != kUnknown && length == n) continue;
    const Value lacks = SizeAlong(main, -1) - SizeAlong(given, -1);
    const Value zero = Zeros(Concat({Before(Shape(given), -1),
                                     Stack({Minimum(lacks, Like(lacks, 1))})},
                                    0),
                             given.dtype());
    rows[i] = i == 0 ? Concat({given, zero}, -1) : Concat({zero, given}, -1);
  }
  const Value stacked = Stack(rows, -2);
  return stacked.ok() ? stacked
                      : WithMistake(stacked.status(), Mistake::kValue);
}

Value FromMatrix(const Value& x) {
  const absl::StatusOr<MatrixShape> shape = MatrixShape::OfSquare(x.shape());
  if (!shape.ok()) return WithMistake(shape.status(), Mistake::kValue);
  return Stack({MatrixDiagPart(Next(x, -1)), MatrixDiagPart(x),
                MatrixDiagPart(Previous(x, -1))},
               -2);
}

Value Compact(ValueSpan diagonals, std::string_view format) {
  if (format != "compact" && format != "sequence" && format != "matrix") {
    return ValueError("tridiagonal_solve: the format must be compact, ",
                      "sequence or matrix, but is ", format);
  }
  const size_t count = format == "sequence" ? 3 : 1;
  if (diagonals.size() != count) {
    return ValueError("tridiagonal_solve: the format ", format, " takes ",
                      count, " tensors, but got ", diagonals.size());
  }
  if (format == "sequence") return FromSequence(diagonals);
  return format == "matrix" ? FromMatrix(diagonals[0]) : diagonals[0];
}

Value TridiagonalSolve(ValueSpan diagonals, const Value& rhs,
                       std::string_view format, bool transpose_rhs,
                       bool conjugate_rhs, bool pivots, bool perturbs) {
  const Value compact = Compact(diagonals, format);
  const bool is_vector =
      rhs.shape().has_rank() && rhs.rank() + 1 == compact.rank();
  Value b = conjugate_rhs ? Conj(rhs) : rhs;
  if (is_vector) {
    b = ExpandDims(b, -1);
  } else if (transpose_rhs) {
    b = SwapAxes(b, -2, -1);
  }
  TFN_RETURN_IF_ERROR(StatusOf({compact, b}));
  const Value x =
      Apply("TridiagonalSolve", {compact, b},
            {{"partial_pivoting", pivots}, {"perturb_singular", perturbs}});
  // TensorFlow checks the shapes before it runs the op.
  if (absl::IsInvalidArgument(x.status()) &&
      MistakeOf(x.status()) == Mistake::kNone) {
    return WithMistake(x.status(), Mistake::kValue);
  }
  return is_vector ? Squeeze(x, {-1}) : x;
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "TridiagonalSolve",
      .signature = "diagonals: T, rhs: T -> output: T",
      .types = {{"T", kInexact}},
      .attrs = {{"partial_pivoting", true}, {"perturb_singular", false}},
      .infer = InferTridiagonalSolve,
      .lower =
          [](LowerContext& c) {
            return OutputStacks(c, {prim::TridiagonalSolve(
                                       AsStack(c.input(0)), AsStack(c.input(1)),
                                       c.attr<bool>("partial_pivoting"),
                                       c.attr<bool>("perturb_singular"))});
          },
      .gradient = TridiagonalSolveGradient,
      .batch = BatchSolver,
  });
  RegisterApi(
      {.names = "tf.linalg.tridiagonal_solve",
       .parameters = "diagonals: diagonal_list(diagonals_format), rhs, "
                     "diagonals_format='compact', transpose_rhs=False, "
                     "conjugate_rhs=False, name=None, partial_pivoting=True, "
                     "perturb_singular=False",
       .doc = "Solves systems whose matrices have only an upper, a main and a "
              "lower diagonal, in linear time.\n\nIn the format \"sequence\" "
              "those are three tensors, in \"compact\" the rows of one, and in "
              "\"matrix\" part of whole matrices. C++ takes a list in each "
              "case. `rhs` holds matrices or vectors. A singular system gives "
              "NaN, unless `perturb_singular` replaces pivots of 0 with tiny "
              "numbers.",
       .example = "tf.linalg.tridiagonal_solve([[1.0, 0.0], [2.0, 2.0], [0.0, "
                  "1.0]], [3.0, 3.0]) -> [1.0, 1.0]"},
      TridiagonalSolve);
});

}  // namespace
}  // namespace tfn
