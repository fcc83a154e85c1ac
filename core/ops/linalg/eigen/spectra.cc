// The decompositions that are built from reflections and rotations.

#include <cmath>
#include <limits>

#include "Eigen/Eigenvalues"
#include "Eigen/QR"
#include "Eigen/SVD"
#include "core/ops/linalg/eigen/dense.h"
#include "core/ops/linalg/eigen/maps.h"
#include "unsupported/Eigen/MatrixFunctions"

namespace tfn::dense {
namespace {

// Tests the product and the orthogonality of the factors on one vector that has
// no pattern, which takes quadratic time.
template <typename T>
bool IsSvdOf(const Owned<T>& a, const Eigen::VectorXd& s, const Owned<T>& u,
             const Owned<T>& v) {
  using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
  const auto probe = [](Eigen::Index size) {
    Vector x(size);
    for (Eigen::Index i = 0; i < size; ++i)
      x[i] = 2 + std::sin(static_cast<double>(i * i));
    return x;
  };
  const double tolerance = 64 * std::numeric_limits<double>::epsilon() *
                           static_cast<double>(a.rows() + a.cols());
  for (const Owned<T>* vectors : {&u, &v}) {
    const Vector x = probe(vectors->cols());
    const Vector image = *vectors * x;
    const Vector back = vectors->adjoint() * image;
    if (!back.isApprox(x, tolerance)) return false;
  }
  const Vector x = probe(a.cols());
  const Vector along = v.adjoint() * x;
  Vector scaled = Vector::Zero(u.cols());
  for (Eigen::Index i = 0; i < s.size(); ++i) scaled[i] = s[i] * along[i];
  const Vector wanted = a * x;
  const Vector got = u * scaled;
  return (got - wanted).cwiseAbs().template maxCoeff<Eigen::PropagateNaN>() <=
         tolerance * s[0] * x.norm();
}

bool AreEigenvectors(const Owned<Complex>& a, const Eigen::VectorXcd& values,
                     const Owned<Complex>& vectors) {
  Owned<Complex> residuals = a * vectors;
  for (Eigen::Index j = 0; j < a.cols(); ++j)
    residuals.col(j) -= vectors.col(j) * values[j];
  return residuals.norm() <= 1024 * std::numeric_limits<double>::epsilon() *
                                 static_cast<double>(a.rows()) * a.norm();
}

// Brings the largest element near the size 1, and returns the divisor.
double ScaleWhole(Owned<Complex>& a) {
  const double scale = ScaleFor(a.cwiseAbs().maxCoeff());
  a *= 1 / scale;
  return scale;
}

}  // namespace

template <typename T>
void Qr(Matrix<T> a, Matrix<T> q, Matrix<T> r) {
  Owned<T> scaled = Map(a);
  const Eigen::VectorXd scales = ScaleColumns(scaled);
  const Eigen::HouseholderQR<Owned<T>> qr(scaled);
  Owned<T> columns = Owned<T>::Identity(q.rows, q.columns);
  qr.householderQ().applyThisOnTheLeft(columns);
  Map(q) = columns;
  Map(r) =
      qr.matrixQR().topRows(r.rows).template triangularView<Eigen::Upper>();
  ScaleUpperTriangle(scales, r);
}

template <typename T>
bool Svd(Matrix<T> a, Matrix<T> values, Matrix<T> u, Matrix<T> v) {
  const Owned<T> input = Map(a);
  if (!input.allFinite()) return false;
  const unsigned options = u.columns == v.columns
                               ? Eigen::ComputeThinU | Eigen::ComputeThinV
                               : Eigen::ComputeFullU | Eigen::ComputeFullV;
  const auto take = [&](const auto& svd) {
    if (svd.info() != Eigen::Success) return false;
    Map(values) = svd.singularValues().transpose().template cast<T>();
    if (u.size() > 0) {
      Map(u) = svd.matrixU();
      Map(v) = svd.matrixV();
    }
    return true;
  };
  // In Eigen 3.4.0, divide and conquer is wrong for a few matrices whose
  // singular values repeat. So it is checked, which needs the vectors, and the
  // slower method of Jacobi takes what fails.
  const Eigen::BDCSVD<Owned<T>> fast(input, options);
  if (fast.info() == Eigen::Success &&
      IsSvdOf(input, fast.singularValues(), fast.matrixU(), fast.matrixV())) {
    return take(fast);
  }
  return take(Eigen::JacobiSVD<Owned<T>>(input, options));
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
  Owned<Complex> input = Map(a);
  if (!input.allFinite()) return false;
  const double scale = ScaleWhole(input);
  const bool with_vectors = vectors.size() > 0;
  const auto take = [&](const auto& solver) {
    if (solver.info() != Eigen::Success) return false;
    Map(values) = solver.eigenvalues().transpose() * scale;
    if (with_vectors) Map(vectors) = solver.eigenvectors();
    return true;
  };
  // Real arithmetic keeps real eigenvalues real, and the others in exact pairs.
  // Its vectors are wrong for a few matrices with a defective eigenvalue.
  if ((input.imag().array() == 0).all()) {
    const Owned<double> real = input.real();
    const Eigen::EigenSolver<Owned<double>> solver(real, with_vectors);
    if (take(solver) &&
        (!with_vectors ||
         AreEigenvectors(input, solver.eigenvalues(), Map(vectors))))
      return true;
  }
  return take(Eigen::ComplexEigenSolver<Owned<Complex>>(input, with_vectors));
}

bool SquareRoot(Matrix<Complex> a, Matrix<Complex> root) {
  Owned<Complex> input = Map(a);
  if (!input.allFinite()) return false;
  const double scale = ScaleWhole(input);
  const Eigen::ComplexSchur<Owned<Complex>> schur(input);
  if (schur.info() != Eigen::Success) return false;
  Owned<Complex> upper = Owned<Complex>::Zero(a.rows, a.rows);
  Eigen::matrix_sqrt_triangular(schur.matrixT(), upper);
  const Owned<Complex> left = schur.matrixU() * upper;
  const Owned<Complex> right = schur.matrixU().adjoint();
  upper.noalias() = left * right;
  Map(root) = upper * std::sqrt(scale);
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
