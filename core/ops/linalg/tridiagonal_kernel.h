// Gaussian elimination on three diagonals, which Eigen lacks.

#ifndef CORE_OPS_LINALG_TRIDIAGONAL_KERNEL_H_
#define CORE_OPS_LINALG_TRIDIAGONAL_KERNEL_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "core/ops/linalg/eigen/dense.h"

namespace tfn {

// The rows of `diagonals` are the upper, main and lower diagonal, by the row of
// the matrix, and are overwritten. `x` starts as the right-hand sides. Returns
// false at a pivot of 0, unless it `perturbs` that to a tiny number.
template <typename T>
bool SolveTridiagonal(dense::Matrix<T> diagonals, dense::Matrix<T> x,
                      bool pivots, bool perturbs) {
  const int64_t n = x.rows;
  T* const upper = &diagonals(0, 0);
  T* const main = &diagonals(1, 0);
  T* const lower = &diagonals(2, 0);
  upper[n - 1] = lower[0] = 0;
  double largest = 0;
  for (int64_t i = 0; perturbs && i < diagonals.size(); ++i)
    largest = std::max(largest, std::abs(diagonals.data[i]));
  const double tiny =
      std::numeric_limits<double>::epsilon() * (largest > 0 ? largest : 1);
  const auto subtract_row = [&](int64_t to, T factor, int64_t from) {
    for (int64_t j = 0; j < x.columns; ++j) x(to, j) -= factor * x(from, j);
  };
  // A swap of rows fills a second upper diagonal. That takes the place of the
  // lower one, as it is eliminated.
  T* const second = lower;
  for (int64_t i = 0; i < n; ++i) {
    second[i] = 0;
    const bool swaps =
        pivots && i + 1 < n && std::abs(lower[i + 1]) > std::abs(main[i]);
    if (swaps) {
      std::swap(main[i], lower[i + 1]);
      std::swap(upper[i], main[i + 1]);
      std::swap(second[i], upper[i + 1]);
      std::swap_ranges(&x(i, 0), &x(i + 1, 0), &x(i + 1, 0));
    }
    if (main[i] == 0.0) {
      if (!perturbs) return false;
      main[i] = tiny;
    }
    if (i + 1 == n) break;
    const T factor = lower[i + 1] / main[i];
    main[i + 1] -= factor * upper[i];
    if (swaps) upper[i + 1] -= factor * second[i];
    subtract_row(i + 1, factor, i);
  }
  for (int64_t i = n; i-- > 0;) {
    if (i + 1 < n) subtract_row(i, upper[i], i + 1);
    if (i + 2 < n && second[i] != 0.0) subtract_row(i, second[i], i + 2);
    for (int64_t j = 0; j < x.columns; ++j) x(i, j) /= main[i];
  }
  return true;
}

}  // namespace tfn

#endif  // CORE_OPS_LINALG_TRIDIAGONAL_KERNEL_H_
