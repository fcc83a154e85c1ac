// The decompositions that are built from reflections and rotations.

#include "Eigen/Eigenvalues"
#include "Eigen/QR"
#include "Eigen/SVD"
#include "core/ops/linalg/eigen/dense.h"
#include "core/ops/linalg/eigen/maps.h"
#include "unsupported/Eigen/MatrixFunctions"

namespace tfn::dense {

template <typename T>
void Qr(Matrix<T> a, Matrix<T> q, Matrix<T> r) {
  const Eigen::HouseholderQR<Owned<T>> qr(Map(a));
  Owned<T> columns = Owned<T>::Identity(q.rows, q.columns);
  qr.householderQ().applyThisOnTheLeft(columns);
  Map(q) = columns;
  Map(r) =
      qr.matrixQR().topRows(r.rows).template triangularView<Eigen::Upper>();
}

template <typename T>
bool Svd(Matrix<T> a, Matrix<T> values, Matrix<T> u, Matrix<T> v) {
  const Owned<T> input = Map(a);
  if (!input.allFinite()) return false;
  unsigned options = 0;
  if (u.size() > 0) {
    options = u.columns == v.columns
                  ? Eigen::ComputeThinU | Eigen::ComputeThinV
                  : Eigen::ComputeFullU | Eigen::ComputeFullV;
  }
  const Eigen::BDCSVD<Owned<T>> svd(input, options);
  if (svd.info() != Eigen::Success) return false;
  Map(values) = svd.singularValues().transpose().template cast<T>();
  if (options != 0) {
    Map(u) = svd.matrixU();
    Map(v) = svd.matrixV();
  }
  return true;
}

template <typename T>
bool SelfAdjointEig(Matrix<T> a, Matrix<T> values, Matrix<T> vectors) {
  const Owned<T> lower = Map(a).template triangularView<Eigen::Lower>();
  if (!lower.allFinite()) return false;
  const Eigen::SelfAdjointEigenSolver<Owned<T>> solver(
      lower,
      vectors.size() > 0 ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (solver.info() != Eigen::Success) return false;
  Map(values) = solver.eigenvalues().transpose().template cast<T>();
  if (vectors.size() > 0) Map(vectors) = solver.eigenvectors();
  return true;
}

bool Eig(Matrix<Complex> a, Matrix<Complex> values, Matrix<Complex> vectors) {
  const Owned<Complex> input = Map(a);
  if (!input.allFinite()) return false;
  const Eigen::ComplexEigenSolver<Owned<Complex>> solver(input,
                                                         vectors.size() > 0);
  if (solver.info() != Eigen::Success) return false;
  Map(values) = solver.eigenvalues().transpose();
  if (vectors.size() > 0) Map(vectors) = solver.eigenvectors();
  return true;
}

bool SquareRoot(Matrix<Complex> a, Matrix<Complex> root) {
  const Owned<Complex> input = Map(a);
  if (!input.allFinite()) return false;
  const Eigen::ComplexSchur<Owned<Complex>> schur(input);
  if (schur.info() != Eigen::Success) return false;
  Owned<Complex> upper = Owned<Complex>::Zero(a.rows, a.rows);
  Eigen::matrix_sqrt_triangular(schur.matrixT(), upper);
  const Owned<Complex> left = schur.matrixU() * upper;
  const Owned<Complex> right = schur.matrixU().adjoint();
  upper.noalias() = left * right;
  Map(root) = upper;
  return true;
}

template void Qr(Matrix<double>, Matrix<double>, Matrix<double>);
template void Qr(Matrix<Complex>, Matrix<Complex>, Matrix<Complex>);
template bool Svd(Matrix<double>, Matrix<double>, Matrix<double>,
                  Matrix<double>);
template bool Svd(Matrix<Complex>, Matrix<Complex>, Matrix<Complex>,
                  Matrix<Complex>);
template bool SelfAdjointEig(Matrix<double>, Matrix<double>, Matrix<double>);
template bool SelfAdjointEig(Matrix<Complex>, Matrix<Complex>, Matrix<Complex>);

}  // namespace tfn::dense
