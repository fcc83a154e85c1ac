// Eigen's view of a Matrix.

#ifndef CORE_OPS_LINALG_EIGEN_MAPS_H_
#define CORE_OPS_LINALG_EIGEN_MAPS_H_

#include <algorithm>
#include <cmath>

#include "Eigen/Core"
#include "core/ops/linalg/eigen/dense.h"

namespace tfn::dense {

// All decompositions work on this one type, so that they share their code.
template <typename T>
using Owned = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

template <typename T>
auto Map(Matrix<T> x) {
  return Eigen::Map<
      Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>(
      x.data, x.rows, x.columns);
}

// A power of 4 near `size`, or 1. Eigen squares magnitudes, which overflows or
// vanishes for large and small numbers. To divide by this first is exact, and
// so is its square root.
inline double ScaleFor(double size) {
  if (size == 0 || !std::isfinite(size)) return 1;
  return std::ldexp(1.0, std::clamp(std::ilogb(size), -1000, 1000) / 2 * 2);
}

// Brings each column near the size 1, and returns what it was divided by.
template <typename T>
Eigen::VectorXd ScaleColumns(Owned<T>& a) {
  Eigen::VectorXd scales(a.cols());
  for (Eigen::Index j = 0; j < a.cols(); ++j) {
    scales[j] = ScaleFor(a.col(j).cwiseAbs().maxCoeff());
    a.col(j) *= 1 / scales[j];
  }
  return scales;
}

// Undoes that for a triangular factor.
template <typename T>
void ScaleUpperTriangle(const Eigen::VectorXd& scales, Matrix<T> x) {
  for (Eigen::Index i = 0; i < x.rows; ++i) {
    for (Eigen::Index j = i; j < x.columns; ++j) x(i, j) *= scales[j];
  }
}

}  // namespace tfn::dense

#endif  // CORE_OPS_LINALG_EIGEN_MAPS_H_
