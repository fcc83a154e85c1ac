// The ops on band matrices that only files hold, each in terms of other ops.

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/linalg/linalg.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

Expansion TridiagonalProduct(C c) {
  const auto tail = [](const Value& x) { return SliceMatrices(x, -2, 1, {}); };
  const auto head = [](const Value& x) { return SliceMatrices(x, -2, {}, -1); };
  const auto column = [&](int i) { return SwapAxes(c[i], -1, -2); };
  const Value& rhs = c[3];
  const Value edge = ZerosLike(SliceMatrices(rhs, -2, {}, 1));
  return Concat({head(column(0)) * tail(rhs), edge}, -2) + column(1) * rhs +
         Concat({edge, tail(column(2)) * head(rhs)}, -2);
}

// It writes the matrices out, so its cost is that of a triangular solve.
Expansion SolveBanded(C c) {
  const bool lower = c.attr<bool>("lower");
  const Value zero = IntConstant(0);
  const Value others = SizeAlong(c[0], -2) - 1;
  const Value size = SizeAlong(c[0], -1);
  const Value band = lower ? Stack({-others, zero}) : Stack({zero, others});
  const Value whole =
      Apply("MatrixDiagV3", {c[0], band, size, size, Like(c[0], 0)},
            {{"align", "LEFT_RIGHT"}});
  // A band of one diagonal leaves an axis of size 1.
  const Value shape = Concat({Before(Shape(c[0]), -2), Stack({size, size})}, 0);
  return TriangularSolve(Reshape(whole, shape), c[1], lower,
                         c.attr<bool>("adjoint"));
}

const Registration kRegistration([] {
  RegisterExpansion(
      {.name = "TridiagonalMatMul",
       .signature =
           "superdiag: T, maindiag: T, subdiag: T, rhs: T -> output: T",
       .types = {{"T", kInexact}}},
      TridiagonalProduct);
  RegisterExpansion({.name = "BandedTriangularSolve",
                     .signature = "matrix: T, rhs: T -> output: T",
                     .types = {{"T", kInexact}},
                     .attrs = {{"lower", true}, {"adjoint", false}}},
                    SolveBanded);
});

}  // namespace
}  // namespace tfn
