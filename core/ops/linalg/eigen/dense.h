// Eigen's decompositions of one matrix, behind an interface that shows nothing
// of Eigen.

#ifndef CORE_OPS_LINALG_EIGEN_DENSE_H_
#define CORE_OPS_LINALG_EIGEN_DENSE_H_

#include <complex>
#include <cstdint>

namespace tfn::dense {

using Complex = std::complex<double>;

// Borrowed elements, row after row. A vector is one row.
template <typename T>
struct Matrix {
  T& operator()(int64_t i, int64_t j) const { return data[i * columns + j]; }
  int64_t size() const { return rows * columns; }

  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
};

// T is double or Complex. The input `a` is not empty, and is not changed. Where
// a function returns false, its results are not set.

// Reads the lower triangle. False if `a` is not positive definite.
template <typename T>
bool Cholesky(Matrix<T> a, Matrix<T> lower);

// Reads the lower triangle, and its diagonal unless that is taken as ones.
template <typename T>
void SolveLower(Matrix<T> a, bool unit_diagonal, Matrix<T> b, Matrix<T> x);

// Row i of the factors' product is row `order[i]` of `a`. Returns the sign of
// that permutation.
template <typename T>
int Lu(Matrix<T> a, Matrix<T> factors, Matrix<T> order);

// The shapes of the results say whether they are full.
template <typename T>
void Qr(Matrix<T> a, Matrix<T> q, Matrix<T> r);

// The rest return false if `a` is not finite, or the iteration does not
// converge. They leave out the vectors if those are empty.

template <typename T>
bool Svd(Matrix<T> a, Matrix<T> values, Matrix<T> u, Matrix<T> v);

// Reads the lower triangle.
template <typename T>
bool SelfAdjointEig(Matrix<T> a, Matrix<T> values, Matrix<T> vectors);

bool Eig(Matrix<Complex> a, Matrix<Complex> values, Matrix<Complex> vectors);

bool SquareRoot(Matrix<Complex> a, Matrix<Complex> root);

}  // namespace tfn::dense

#endif  // CORE_OPS_LINALG_EIGEN_DENSE_H_
