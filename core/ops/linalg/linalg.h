// What the ops on matrices share. A matrix is the last two axes of a tensor,
// and the axes before them are its batch.

#ifndef CORE_OPS_LINALG_LINALG_H_
#define CORE_OPS_LINALG_LINALG_H_

#include <cstdint>

#include "core/graph/infer.h"
#include "core/ops/array/array.h"
#include "core/ops/kit/batch_context.h"

namespace tfn {

Value Adjoint(const Value& x);
// As Matmul, but its flags also conjugate.
Value Product(const Value& a, const Value& b, bool adjoint_a = false,
              bool adjoint_b = false);

// These keep some elements, and zero the rest.
Value LowerTriangle(const Value& x);
Value UpperTriangle(const Value& x);
Value MainDiagonal(const Value& x);
inline Value IdentityLike(const Value& x) { return MainDiagonal(OnesLike(x)); }

Value MatrixDiag(const Value& x);
Value MatrixDiagPart(const Value& x);

Value Cholesky(const Value& x);
Value CholeskySolve(const Value& factor, const Value& rhs);
Value Solve(const Value& matrix, const Value& rhs, bool adjoint = false);
Value TriangularSolve(const Value& matrix, const Value& rhs, bool lower,
                      bool adjoint = false);
// The singular values, which are real, and then u and v.
absl::StatusOr<Values> Svd(const Value& x, bool full_matrices, bool compute_uv);
// The largest singular value of the matrices along two axes, which are kept.
Value SpectralNorm(const Value& x, DimsView axes);

// `x` with `axes` last, or with `in_front` first, and the others in their
// order.
Value WithAxesMoved(const Value& x, Dims axes, bool in_front);
// Python's x[..., start:stop], or x[..., start:stop, :] for the axis -2.
Value SliceMatrices(const Value& x, int64_t axis, Subscript::Bound start,
                    Subscript::Bound stop);
// The distance from 1 to the next number of a float or complex dtype.
double Epsilon(DType dtype);

// The shape of matrices, whose rank and sizes may be unknown.
struct MatrixShape {
  static absl::StatusOr<MatrixShape> Of(const PartialShape& shape);
  static absl::StatusOr<MatrixShape> OfSquare(const PartialShape& shape);

  // The batch, and then these sizes.
  PartialShape With(DimsView sizes) const;

  PartialShape batch;
  int64_t rows = kUnknown;
  int64_t columns = kUnknown;
};

// For an op that gives square matrices like those that it takes.
absl::Status InferSquare(InferContext& c);
// For a solver of `equations` equations in each of `batch` systems, whose
// second input is the right-hand sides.
absl::Status InferSolution(InferContext& c, const PartialShape& batch,
                           int64_t equations, bool broadcasts);
// A shared matrix is factored once, for the right-hand sides of all rows.
void BatchSolver(BatchContext& c);

}  // namespace tfn

#endif  // CORE_OPS_LINALG_LINALG_H_
