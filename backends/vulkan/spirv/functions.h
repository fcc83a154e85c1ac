// The elementary functions, for float32 and float64, with C's special cases.
// Vulkan's own are float32 only, are undefined outside their domains, and may
// be thousands of ulp off, so none of them is used.

#ifndef BACKENDS_VULKAN_SPIRV_FUNCTIONS_H_
#define BACKENDS_VULKAN_SPIRV_FUNCTIONS_H_

#include "backends/vulkan/spirv/shader.h"

namespace tfn::vulkan {

// exponential.cc
Val Exp(Val x);
Val Expm1(Val x);
Val Log(Val x);
Val Log1p(Val x);
Val Pow(Val x, Val y);
Val Rsqrt(Val x);
Val Sinh(Val x);
Val Cosh(Val x);
Val Tanh(Val x);
Val Asinh(Val x);
Val Acosh(Val x);
Val Atanh(Val x);
Val Sigmoid(Val x);
Val Erf(Val x);
Val Erfc(Val x);

// trigonometric.cc
Val Sin(Val x);
Val Cos(Val x);
Val Tan(Val x);
Val Asin(Val x);
Val Acos(Val x);
Val Atan(Val x);
Val Atan2(Val y, Val x);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_SPIRV_FUNCTIONS_H_
