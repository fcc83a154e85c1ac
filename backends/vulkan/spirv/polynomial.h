// Polynomials that stand in for smooth functions.

#ifndef BACKENDS_VULKAN_SPIRV_POLYNOMIAL_H_
#define BACKENDS_VULKAN_SPIRV_POLYNOMIAL_H_

#include <array>
#include <vector>

#include "backends/vulkan/spirv/shader.h"

namespace tfn::vulkan {

// Interpolates a function at Chebyshev's nodes, which is nearly the best fit.
// The coefficients are thus computed, in extended precision, and not listed.
class Polynomial {
 public:
  struct Terms {
    int float32, float64;
  };

  // `function` is not asked for its value at either end, nor, with an even
  // number of terms, in the middle.
  Polynomial(long double (*function)(long double), long double low,
             long double high, Terms terms);

  Val operator()(Val x) const;

 private:
  std::array<std::vector<double>, 2> coefficients_;  // The constant first.
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_SPIRV_POLYNOMIAL_H_
