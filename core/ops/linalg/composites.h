// The decompositions and solvers as composites. Each takes a stack of float or
// complex matrices, of rank 3, and gives stacks of rank 3 and of that dtype.
// Vectors are matrices of one row.

#ifndef CORE_OPS_LINALG_COMPOSITES_H_
#define CORE_OPS_LINALG_COMPOSITES_H_

#include <vector>

#include "core/compile/lower_context.h"

namespace tfn {

// The matrices of `x` as a stack, in 32 bits at least.
Term AsStack(Term x);
// Sets each output to one of `stacks`, with the output's dtype and shape.
absl::Status OutputStacks(LowerContext& c, absl::Span<const Term> stacks);

namespace prim {

// The lower triangle is NaN for a matrix that is not positive definite.
Term Cholesky(Term a);

struct Triangle {
  bool lower = true;
  bool adjoint = false;
  bool unit_diagonal = false;
};
Term TriangularSolve(Term a, Term b, Triangle triangle);

struct LuFactors {
  Term factors;
  Term order;  // As int32. Row i of the factors' product is this row of `a`.
  Term sign;   // Of that permutation.
};
// With `must_invert`, a singular matrix fails the run.
LuFactors Lu(Term a, bool must_invert);

// NaN for a singular system.
Term TridiagonalSolve(Term diagonals, Term b, bool pivots, bool perturbs);

std::vector<Term> Qr(Term a, bool full);
// All results are NaN for a matrix that is not finite.
std::vector<Term> Svd(Term a, bool full, bool with_vectors);
// These two fail for a matrix that is not finite. Eig needs a complex one.
std::vector<Term> SelfAdjointEig(Term a, bool with_vectors);
std::vector<Term> Eig(Term a, bool with_vectors);
// NaN for a real matrix whose principal root is not real.
Term SquareRoot(Term a);

}  // namespace prim
}  // namespace tfn

#endif  // CORE_OPS_LINALG_COMPOSITES_H_
