// The decompositions that take a fixed number of steps.

#include <cstdint>

#include "Eigen/Cholesky"
#include "Eigen/LU"
#include "core/ops/linalg/eigen/dense.h"
#include "core/ops/linalg/eigen/maps.h"

namespace tfn::dense {

template <typename T>
bool Cholesky(Matrix<T> a, Matrix<T> lower) {
  Eigen::VectorXd scales(a.rows);
  for (int64_t i = 0; i < a.rows; ++i)
    scales[i] = std::sqrt(ScaleFor(std::abs(a(i, i))));
  Owned<T> scaled = Map(a);
  for (int64_t j = 0; j < a.rows; ++j) {
    for (int64_t i = j; i < a.rows; ++i) scaled(i, j) /= scales[i] * scales[j];
  }
  const Eigen::LLT<Owned<T>> llt(scaled);
  if (llt.info() != Eigen::Success) return false;
  Map(lower) = llt.matrixL();
  for (int64_t i = 0; i < a.rows; ++i) Map(lower).row(i) *= scales[i];
  return true;
}

template <typename T>
void SolveLower(Matrix<T> a, bool unit_diagonal, Matrix<T> b, Matrix<T> x) {
  Owned<T> lower = Map(a);
  if (unit_diagonal) lower.diagonal().setOnes();
  Owned<T> solution = Map(b);
  lower.template triangularView<Eigen::Lower>().solveInPlace(solution);
  Map(x) = solution;
}

template <typename T>
int Lu(Matrix<T> a, Matrix<T> factors, Matrix<T> order) {
  Owned<T> scaled = Map(a);
  const Eigen::VectorXd scales = ScaleColumns(scaled);
  const Eigen::PartialPivLU<Owned<T>> lu(scaled);
  Map(factors) = lu.matrixLU();
  ScaleUpperTriangle(scales, factors);
  for (int64_t i = 0; i < a.rows; ++i)
    order(0, lu.permutationP().indices()[i]) = static_cast<double>(i);
  return static_cast<int>(lu.permutationP().determinant());
}

template bool Cholesky(Matrix<double>, Matrix<double>);
template bool Cholesky(Matrix<Complex>, Matrix<Complex>);
template void SolveLower(Matrix<double>, bool, Matrix<double>, Matrix<double>);
template void SolveLower(Matrix<Complex>, bool, Matrix<Complex>,
                         Matrix<Complex>);
template int Lu(Matrix<double>, Matrix<double>, Matrix<double>);
template int Lu(Matrix<Complex>, Matrix<Complex>, Matrix<Complex>);

}  // namespace tfn::dense
