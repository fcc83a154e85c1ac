// The inverse of the error function, as polynomials in w = -log(1 - x^2). The
// choice of that variable is from Giles, "Approximating the erfinv function".

#include <numbers>

#include "core/ops/math/special/coefficients.h"
#include "core/ops/math/special/functions.h"
#include "core/ops/math/special/terms.h"

namespace tfn::special {
namespace {

// erfinv(x) / x, given 1 - x^2.
Term ErfinvRatio(Term rest) {
  const Term w = -Log(rest);
  const Term log = Log(w);
  const Term tail = Select(IsBelow(log, kErfinvTail.high), kErfinvTail(log),
                           kErfinvFarTail(log));
  return Select(IsBelow(w, kErfinvCentre.high), kErfinvCentre(w),
                Select(Is(rest, 0), kInfinity, tail * Sqrt(w)));
}

}  // namespace

Term Erfinv(Term x) { return x * ErfinvRatio((1 - x) * (x + 1)); }

Term Ndtri(Term p) {
  return (p - 0.5) * (2 * std::numbers::sqrt2) * ErfinvRatio(p * 4 * (1 - p));
}

}  // namespace tfn::special
