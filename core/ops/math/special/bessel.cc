// The modified Bessel functions of the first kind.

#include <vector>

#include "core/ops/math/special/coefficients.h"
#include "core/ops/math/special/functions.h"
#include "core/ops/math/special/terms.h"

namespace tfn::special {

// Near 0 it is the power series, whose terms are all positive.
Term BesselI(int order, bool is_scaled, Term x) {
  std::vector<double> coefficients = {order == 0 ? 1 : 0.5};
  for (int k = 1; k < (IsDouble(x) ? 22 : 15); ++k)
    coefficients.push_back(coefficients.back() / (k * (k + order)));
  const Term size = Abs(x);
  Term near = Polynomial(size * size * 0.25, coefficients);
  if (order == 1) near = near * x;

  const Fit& fit = order == 0 ? kBesselI0 : kBesselI1;
  Term far = fit(1 / size) / Sqrt(size);
  if (is_scaled) {
    near = near * Exp(-size);
  } else {
    const Term root = Exp(size * 0.5);  // Its square overflows too early.
    far = Select(Is(size, kInfinity), size, far * root * root);
  }
  if (order == 1) far = Select(IsBelow(x, 0), -far, far);
  return Select(IsBelow(size, 1 / fit.high), near, far);
}

}  // namespace tfn::special
