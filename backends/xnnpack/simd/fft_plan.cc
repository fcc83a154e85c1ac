#include "backends/xnnpack/simd/fft_plan.h"

// These include all that pocketfft does, as it is read inside a namespace.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "backends/xnnpack/simd/isa.h"

namespace tfn::cpu {
namespace {

namespace scalar {
constexpr size_t kVectorBytes = 0;
#include "backends/xnnpack/simd/fft_plan-inl.h"
}  // namespace scalar

// AVX-512 uses this too, as each copy of the library takes seconds to compile.
#ifdef __x86_64__
#pragma clang attribute push(__attribute__((target("avx2"))), \
                             apply_to = function)
namespace avx2 {
constexpr size_t kVectorBytes = 32;
#include "backends/xnnpack/simd/fft_plan-inl.h"  // NOLINT(readability-duplicate-include)
}  // namespace avx2
#pragma clang attribute pop
#endif

}  // namespace

std::unique_ptr<FftPlan> MakeFftPlan(const FftShape& shape, bool on_vectors) {
#ifdef __x86_64__
  if (on_vectors && CurrentIsa() >= Isa::kAvx2) return avx2::MakePlan(shape);
#endif
  return scalar::MakePlan(shape);
}

}  // namespace tfn::cpu
