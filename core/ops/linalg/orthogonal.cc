// The QR, singular value and eigenvalue decompositions.

#include <algorithm>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/linalg/composites.h"
#include "core/ops/linalg/linalg.h"
#include "core/ops/math/complex.h"

namespace tfn {
namespace {

Value AsRow(const Value& vectors) { return ExpandDims(vectors, -2); }
Value AsColumn(const Value& vectors) { return ExpandDims(vectors, -1); }
// Without its imaginary part, but with its dtype.
Value RealPart(const Value& x) { return Cast(Real(x), x.dtype()); }

// 0 in place of the reciprocals that are left out.
Value ReciprocalUnless(const Value& left_out, const Value& x) {
  return Select(left_out, Like(x, 0), 1 / Select(left_out, Like(x, 1), x));
}
Value ReciprocalOrZero(const Value& x) {
  return ReciprocalUnless(Equal(x, Like(x, 0)), x);
}

// 1 / (values[j] - values[i]) at (i, j). The vectors of values that differ only
// by rounding are not unique, so how they turn into each other is left out.
Value InverseGaps(const Value& values) {
  const Value gaps = AsRow(values) - AsColumn(values);
  const Value noise =
      AsRow(Modulus(StopGradient(values))) * (8 * Epsilon(values.dtype()));
  return ReciprocalUnless(LessEqual(Modulus(StopGradient(gaps)), noise), gaps);
}

int64_t Smaller(const MatrixShape& a) {
  // An unknown size is below any other.
  return std::min(a.rows, a.columns);
}

// Whether the matrices of `x` are known to have at most `excess` more elements
// along `axis` than along the other.
bool IsAtMostLonger(const Value& x, int64_t axis, int64_t excess) {
  const int64_t size = x.shape().dim(axis);
  const int64_t other = x.shape().dim(-3 - axis);
  return size != kUnknown && other != kUnknown && size - other <= excess;
}

// Checks that now, or at run time if a size is unknown.
absl::Status RequireAtMostLonger(const Value& x, int64_t axis, int64_t excess,
                                 std::string_view message) {
  if (IsAtMostLonger(x, axis, excess)) return absl::OkStatus();
  if (x.shape().dim(-2) != kUnknown && x.shape().dim(-1) != kUnknown)
    return Unimplemented(message, ": ", x.shape());
  return Require(LessEqual(SizeAlong(x, axis) - SizeAlong(x, -3 - axis),
                           IntConstant(excess)),
                 message);
}

absl::Status InferQr(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const MatrixShape a, MatrixShape::Of(c.shape(0)));
  const int64_t inner = c.attr<bool>("full_matrices") ? a.rows : Smaller(a);
  c.output(1).shape = a.With({inner, a.columns});
  return c.Output(a.With({a.rows, inner}));
}

// For a square `r`.
Value TallQrGradient(const Value& q, const Value& r, const Value& dq,
                     const Value& dr) {
  const Value upper =
      UpperTriangle(Product(dr, r, false, true) - Product(q, dq, true));
  const Value mirrored = upper + Adjoint(upper) - RealPart(MainDiagonal(upper));
  return Adjoint(TriangularSolve(r, Adjoint(dq + Product(q, mirrored)), false));
}

Value QrGradient(GradientContext& c) {
  const Value& a = c.input(0);
  if (c.attr<bool>("full_matrices")) {
    TFN_RETURN_IF_ERROR(RequireAtMostLonger(
        a, -2, 0, "qr with full_matrices has no gradient for a tall matrix"));
  }
  const Value& q = c.output(0);
  const Value& r = c.output(1);
  if (IsAtMostLonger(a, -1, 0))
    return TallQrGradient(q, r, c.grad(0), c.grad(1));
  // The first columns decide q, and the rest of r is adjoint(q) times theirs.
  const Value count = SizeAlong(q, -1);
  const auto first = [&](const Value& x) {
    return SliceMatrices(x, -1, {}, count);
  };
  const Value rest_gradient = SliceMatrices(c.grad(1), -1, count, {});
  const Value dq = c.grad(0) + Product(SliceMatrices(a, -1, count, {}),
                                       rest_gradient, false, true);
  return Concat({TallQrGradient(q, first(r), dq, first(c.grad(1))),
                 Product(q, rest_gradient)},
                -1);
}

absl::Status InferSvd(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const MatrixShape a, MatrixShape::Of(c.shape(0)));
  const auto vectors = [&](int64_t size) -> PartialShape {
    if (!c.attr<bool>("compute_uv")) return Dims{0};
    return a.With({size, c.attr<bool>("full_matrices") ? size : Smaller(a)});
  };
  c.output(1).shape = vectors(a.rows);
  c.output(2).shape = vectors(a.columns);
  return c.Output(a.With({Smaller(a)}));
}

// The singular vectors on one side that have values, and their gradient.
struct SingularVectors {
  SingularVectors(GradientContext& c, int output)
      : vectors(c.output(output)), gradient(c.grad(output)) {
    if (!c.attr<bool>("full_matrices")) return;
    // The others turn only as they must, to stay orthogonal to these.
    const Value count = SizeAlong(c.output(0), -1);
    const Value others = SliceMatrices(vectors, -1, count, {});
    const Value others_gradient = SliceMatrices(gradient, -1, count, {});
    vectors = SliceMatrices(vectors, -1, {}, count);
    gradient = SliceMatrices(gradient, -1, {}, count) -
               Product(others, Product(others_gradient, vectors, true));
  }

  // The part of the gradient that turns the vectors into each other.
  Value Within() const {
    const Value inner = Product(vectors, gradient, true);
    return inner - Adjoint(inner);
  }
  // The part that leads out of their span.
  Value Outside() const {
    return gradient - Product(vectors, Product(vectors, gradient, true));
  }

  Value vectors;
  Value gradient;
};

Value SvdGradient(GradientContext& c) {
  const Value& a = c.input(0);
  const bool has_vectors = c.attr<bool>("compute_uv");
  const bool full = c.attr<bool>("full_matrices");
  const Value ds = RealPart(c.grad(0));
  if (!has_vectors || (!c.has_grad(1) && !c.has_grad(2))) {
    Values thin(c.outputs().begin(), c.outputs().end());
    if (!has_vectors || full) {
      TFN_ASSIGN_OR_RETURN(thin, ApplyN(c.op(), {a}));
    }
    return Product(thin[1] * AsRow(ds), thin[2], false, true);
  }
  if (full) {
    for (const int64_t axis : {-2, -1}) {
      TFN_RETURN_IF_ERROR(RequireAtMostLonger(
          a, axis, 1,
          "the vectors of svd with full_matrices have no gradient where the "
          "sizes differ by more than 1"));
    }
  }
  const Value& s = c.output(0);
  const SingularVectors u(c, 1);
  const SingularVectors v(c, 2);
  const Value left = u.Within();
  const Value right = v.Within();
  const Value inner =
      MatrixDiag(ds) +
      ((left + right) * InverseGaps(s) +
       (left - right) * ReciprocalOrZero(AsRow(s) + AsColumn(s))) *
          0.5;
  const Value inverse = AsRow(ReciprocalOrZero(s));
  Value rows = Product(u.vectors, inner);
  if (!IsAtMostLonger(a, -2, 0)) rows = rows + u.Outside() * inverse;
  Value whole = Product(rows, v.vectors, false, true);
  if (IsAtMostLonger(a, -1, 0)) return whole;
  return whole + Product(u.vectors * inverse, v.Outside(), false, true);
}

absl::Status InferEig(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const MatrixShape a, MatrixShape::OfSquare(c.shape(0)));
  c.output(1).shape = c.attr<bool>("compute_v") ? a.With({a.rows, a.rows})
                                                : PartialShape(Dims{0});
  return c.Output(a.With({a.rows}));
}

// The op's eigenvectors, whether or not it gave them.
Value Eigenvectors(GradientContext& c) {
  if (c.attr<bool>("compute_v")) return c.output(1);
  std::vector<NamedAttr> attrs(c.attrs().begin(), c.attrs().end());
  std::erase_if(attrs,
                [](const NamedAttr& a) { return a.name == "compute_v"; });
  TFN_ASSIGN_OR_RETURN(const Values both, ApplyN(c.op(), c.inputs(), attrs));
  return both[1];
}

bool HasVectorGradient(GradientContext& c) {
  return c.attr<bool>("compute_v") && c.has_grad(1);
}

// The op reads only the lower triangle, which so gets the gradient of both.
Value SelfAdjointEigGradient(GradientContext& c) {
  const Value v = Eigenvectors(c);
  Value left = v * AsRow(RealPart(c.grad(0)));
  if (HasVectorGradient(c)) {
    left = left +
           Product(v, InverseGaps(c.output(0)) * Product(v, c.grad(1), true));
  }
  const Value whole = Product(left, v, false, true);
  const Value both = whole + Adjoint(whole);
  return LowerTriangle(both) - MainDiagonal(both) * 0.5;
}

Value EigGradient(GradientContext& c) {
  const Value v = Eigenvectors(c);
  Value inner = MatrixDiag(c.grad(0));
  if (HasVectorGradient(c)) {
    const Value turns = Product(v, c.grad(1), true);
    // The vectors keep the length 1.
    const Value stretches =
        Product(v, v, true) * AsRow(RealPart(MatrixDiagPart(turns)));
    inner = inner + Conj(InverseGaps(c.output(0))) * (turns - stretches);
  }
  const Value whole = Solve(v, Product(inner, v, false, true), true);
  return IsComplex(c.input(0).dtype()) ? whole : Real(whole);
}

// For an op whose later outputs are empty unless the attribute asks for them.
BatchRule BatchWithVectors(std::string_view attr) {
  return [attr](BatchContext& c) {
    const absl::StatusOr<Values> outputs = c.Reapply(c.inputs());
    if (!outputs.ok()) return c.SetOutputs(outputs);
    for (int i = 0; i < std::ssize(*outputs); ++i)
      c.SetOutput(i, (*outputs)[i], i == 0 || c.attr<bool>(attr));
  };
}

auto GradientFrom(Value (*gradient)(GradientContext&)) {
  return
      [gradient](GradientContext& c) { c.Add(0, [&] { return gradient(c); }); };
}

absl::StatusOr<Values> Eig(const Value& x, bool with_vectors) {
  TFN_RETURN_IF_ERROR(x.status());
  if (!IsIn(x.dtype(), kInexact) || SizeOf(x.dtype()) == 2) {
    return ValueError("eig needs float32, float64 or complex numbers, but got ",
                      x.dtype());
  }
  const DType result =
      IsComplex(x.dtype()) ? x.dtype() : ComplexDTypeOf(x.dtype());
  return ApplyN("Eig", {x}, {{"compute_v", with_vectors}, {"Tout", result}});
}

void DefineOps() {
  RegisterOp({
      .name = "Qr",
      .signature = "input: T -> q: T, r: T",
      .types = {{"T", kInexact}},
      .attrs = {{"full_matrices", false}},
      .infer = InferQr,
      .lower =
          [](LowerContext& c) {
            return OutputStacks(c, prim::Qr(AsStack(c.input(0)),
                                            c.attr<bool>("full_matrices")));
          },
      .gradient = GradientFrom(QrGradient),
      .batch = BatchLeadingAxes(),
  });
  RegisterOp({
      .name = "Svd",
      .signature = "input: T -> s: T, u: T, v: T",
      .types = {{"T", kInexact}},
      .attrs = {{"compute_uv", true}, {"full_matrices", false}},
      .infer = InferSvd,
      .lower =
          [](LowerContext& c) {
            return OutputStacks(
                c, prim::Svd(AsStack(c.input(0)), c.attr<bool>("full_matrices"),
                             c.attr<bool>("compute_uv")));
          },
      .gradient = GradientFrom(SvdGradient),
      .batch = BatchWithVectors("compute_uv"),
  });
  RegisterOp({
      .name = "SelfAdjointEigV2",
      .signature = "input: T -> e: T, v: T",
      .types = {{"T", kInexact}},
      .attrs = {{"compute_v", true}},
      .infer = InferEig,
      .lower =
          [](LowerContext& c) {
            return OutputStacks(
                c, prim::SelfAdjointEig(AsStack(c.input(0)),
                                        c.attr<bool>("compute_v")));
          },
      .gradient = GradientFrom(SelfAdjointEigGradient),
      .batch = BatchWithVectors("compute_v"),
  });
  RegisterOp({
      .name = "Eig",
      .signature = "input: T -> e: Tout, v: Tout",
      .types = {{"T", SetOf(DType::kFloat32, DType::kFloat64) | kComplexes},
                {"Tout", kComplexes}},
      .attrs = {{"compute_v", true}, {"Tout", AttrKind::kDType}},
      .infer = InferEig,
      .lower =
          [](LowerContext& c) {
            const Term a = AsStack(prim::Cast(c.input(0), c.output_dtype()));
            return OutputStacks(c, prim::Eig(a, c.attr<bool>("compute_v")));
          },
      .gradient = GradientFrom(EigGradient),
      .batch = BatchWithVectors("compute_v"),
  });
}

const Registration kRegistration([] {
  DefineOps();
  RegisterApi(
      {.names = "tf.linalg.qr",
       .parameters = "input, full_matrices=False, name=None",
       .doc = "`q` with orthonormal columns and an upper triangular `r`, whose "
              "product is `input`.\n\nWith `full_matrices`, `q` is square, and "
              "a tall matrix has no gradient.",
       .example = "tf.linalg.qr([[3.0], [4.0]]).r -> [[-5.0]]",
       .results = "Qr tf::Qr: q, r"},
      [](const Value& x, bool full) {
        return ApplyN("Qr", {x}, {{"full_matrices", full}});
      });
  RegisterApi(
      {.names = "tf.linalg.svd",
       .parameters = "tensor, full_matrices=False, compute_uv=True, name=None",
       .doc = "The singular values `s`, in descending order, and `u` and `v` "
              "for which `u @ diag(s) @ adjoint(v)` is `tensor`.\n\nWith "
              "`full_matrices`, `u` and `v` are square. Without `compute_uv`, "
              "they are empty, and Python gives only `s`. A matrix that is not "
              "finite gives NaN.",
       .example = "tf.linalg.svd([[0.0, 2.0], [3.0, 0.0]])[0] -> [3.0, 2.0]",
       .results = "tf::Svd: s, u, v",
       .cpp_parameters = "tensor, full_matrices=False, compute_uv=True"},
      Svd);
  RegisterApi(
      {.names = "tf.linalg.eigh",
       .parameters = "tensor, name=None",
       .doc = "The eigenvalues of self-adjoint matrices, in ascending order, "
              "and their eigenvectors as columns.\n\nIt reads only the lower "
              "triangle. A matrix that is not finite is an error.",
       .example = "tf.linalg.eigh([[2.0, 1.0], [1.0, 2.0]])[0] -> [1.0, 3.0]",
       .results = "e, v"},
      [](const Value& x) { return ApplyN("SelfAdjointEigV2", {x}); });
  RegisterApi(
      {.names = "tf.linalg.eigvalsh",
       .parameters = "tensor, name=None",
       .doc = "The eigenvalues that `eigh` gives.",
       .example = "tf.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]]) -> [1.0, 3.0]"},
      [](const Value& x) {
        return Apply("SelfAdjointEigV2", {x}, {{"compute_v", false}});
      });
  RegisterApi(
      {.names = "tf.linalg.eig tf.eig",
       .parameters = "tensor, name=None",
       .doc = "The complex eigenvalues of square matrices, in no fixed order, "
              "and their eigenvectors as columns of length 1.\n\nA matrix that "
              "is not finite is an error.",
       .example =
           "tf.abs(tf.linalg.eig([[3.0, 1.0], [0.0, 2.0]])[0]) -> [3.0, 2.0]",
       .results = "e, v"},
      [](const Value& x) { return Eig(x, true); });
  RegisterApi(
      {.names = "tf.linalg.eigvals tf.eigvals",
       .parameters = "tensor, name=None",
       .doc = "The eigenvalues that `eig` gives.",
       .example = "tf.abs(tf.linalg.eigvals([[0.0, 2.0], [-2.0, 0.0]])) -> "
                  "[2.0, 2.0]"},
      [](const Value& x) -> Value {
        TFN_ASSIGN_OR_RETURN(const Values both, Eig(x, false));
        return both[0];
      });
});

}  // namespace

absl::StatusOr<Values> Svd(const Value& x, bool full_matrices,
                           bool compute_uv) {
  TFN_ASSIGN_OR_RETURN(
      Values results,
      ApplyN("Svd", {x},
             {{"compute_uv", compute_uv}, {"full_matrices", full_matrices}}));
  results[0] = Real(results[0]);
  return results;
}

Value SpectralNorm(const Value& x, DimsView axes) {
  const Value shape = Shape(ReduceSum(x, IntsConstant(axes), true));
  TFN_ASSIGN_OR_RETURN(
      const Values svd,
      Svd(WithAxesMoved(x, Joined({axes}), false), false, false));
  // The values descend, and an empty matrix has none.
  return Reshape(ReduceSum(SliceMatrices(svd[0], -1, {}, int64_t{1}), -1),
                 shape);
}

}  // namespace tfn
