// The rows of the decompositions and solvers.

#include "core/autodiff/gradient_cases.h"
#include "core/ops/linalg/linalg.h"

namespace tfn::gradient_cases {
namespace {

// Well-conditioned matrices, whose eigenvalues are positive and far apart.
Value Dominant(const Value& x) {
  return x * 0.25 + Cumsum(OnesLike(x), -1, false, false) * IdentityLike(x) * 3;
}

// One number from all results, which ignores the signs of vectors.
Value Mixed(const absl::StatusOr<Values>& results) {
  if (!results.ok()) return results.status();
  Values sums;
  for (const Value& x : *results) {
    if (!IsIn(x.dtype(), kInexact)) continue;
    const Value squares = Reshape(Real(x * Conj(x)), Dims{-1});
    sums.push_back(ReduceSum(Sin(Cumsum(squares, 0, false, false) * 0.3)));
  }
  return AddN(sums);
}

GradientCase OnMatrices(std::string_view op, std::vector<Dims> shapes,
                        std::vector<NamedAttr> attrs = {}) {
  return {std::string(op), std::move(shapes), [=](X x) {
            Values inputs(x.begin(), x.end());
            inputs[0] = Dominant(x[0]);
            return Mixed(ApplyN(op, inputs, attrs));
          }};
}

const Table kTable([](Cases& cases) {
  const Dims square = {3, 3};
  const Dims sides = {3, 2};
  cases.insert(
      cases.end(),
      {{"Cholesky",
        {square},
        [](X x) { return Cholesky(Dominant(x[0] + Adjoint(x[0]))); }},
       OnMatrices("MatrixTriangularSolve", {square, {2, 3, 1}}),
       OnMatrices("MatrixTriangularSolve", {square, sides},
                  {{"lower", false}, {"adjoint", true}}),
       OnMatrices("MatrixSolve", {square, sides}, {{"adjoint", true}}),
       OnMatrices("MatrixInverse", {{2, 2, 2}}),
       OnMatrices("MatrixDeterminant", {{2, 2}}),
       OnMatrices("LogMatrixDeterminant", {square}),
       {"Lu",
        {square},
        [](X x) {
          return Apply("Lu", {Gather(Dominant(x[0]), Dims{1, 2, 0}, 0)});
        }},
       OnMatrices("Qr", {{3, 2}}),
       OnMatrices("Qr", {{2, 3}}),
       OnMatrices("Svd", {{3, 2}}),
       OnMatrices("Svd", {{2, 3}}),
       OnMatrices("Svd", {{2, 3}}, {{"compute_uv", false}}),
       OnMatrices("SelfAdjointEigV2", {square}),
       OnMatrices("Eig", {{2, 2}}, {{"Tout", DType::kComplex128}}),
       OnMatrices("MatrixSquareRoot", {{2, 2}}),
       {"TridiagonalSolve",
        {square, sides},
        [](X x) {
          const Value main = Constant(Tensor::Of<double>({3, 1}, {0, 7, 0}));
          return Apply("TridiagonalSolve", {x[0] + main, x[1]});
        }},
       Op("Cross", {{2, 3}, {2, 3}})});
});

}  // namespace
}  // namespace tfn::gradient_cases
