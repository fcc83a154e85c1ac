// Eigen's view of a Matrix.

#ifndef CORE_OPS_LINALG_EIGEN_MAPS_H_
#define CORE_OPS_LINALG_EIGEN_MAPS_H_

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

}  // namespace tfn::dense

#endif  // CORE_OPS_LINALG_EIGEN_MAPS_H_
