#include "backends/vulkan/spirv/polynomial.h"

#include <cmath>
#include <numbers>

#include "backends/vulkan/spirv/operators.h"

namespace tfn::vulkan {
namespace {

using Reals = std::vector<long double>;

std::vector<double> Fit(long double (*function)(long double), long double low,
                        long double high, int terms) {
  const auto angle = [&](int node) {
    return std::numbers::pi_v<long double> * (node + 0.5L) / terms;
  };
  // t = slope * x + shift runs from -1 to 1.
  const long double slope = 2 / (high - low);
  const long double shift = -(high + low) / (high - low);
  Reals values(terms);
  for (int node = 0; node < terms; ++node) {
    values[node] = function((std::cos(angle(node)) - shift) / slope);
  }

  // Chebyshev's polynomials of t, in powers of x.
  Reals sum(terms), before(terms + 1), current(terms + 1);
  current[0] = 1;
  for (int degree = 0; degree < terms; ++degree) {
    long double weight = 0;
    for (int node = 0; node < terms; ++node) {
      weight += values[node] * std::cos(degree * angle(node));
    }
    const long double factor = degree == 0 ? 1 : 2;
    for (int i = 0; i <= degree; ++i) {
      sum[i] += factor * weight / terms * current[i];
    }
    for (int i = 0; i <= degree + 1; ++i) {
      const long double raised = i > 0 ? slope * current[i - 1] : 0;
      before[i] = factor * (raised + shift * current[i]) - before[i];
    }
    before.swap(current);
  }
  return {sum.begin(), sum.end()};
}

}  // namespace

Polynomial::Polynomial(long double (*function)(long double), long double low,
                       long double high, Terms terms)
    : coefficients_{Fit(function, low, high, terms.float32),
                    Fit(function, low, high, terms.float64)} {}

Val Polynomial::operator()(Val x) const {
  const std::vector<double>& c = coefficients_[x.type == Type::kF64 ? 1 : 0];
  Val sum = Like(x, c.back());
  for (size_t i = c.size() - 1; i-- > 0;) sum = MulAdd(sum, x, c[i]);
  return sum;
}

}  // namespace tfn::vulkan
