// The discrete Fourier transform behind the reference kernels.

#ifndef CORE_OPS_SIGNAL_DFT_DFT_H_
#define CORE_OPS_SIGNAL_DFT_DFT_H_

#include <complex>
#include <cstddef>
#include <functional>

namespace tfn {

// Replaces a line with its transform, in O(n log n) for any length.
using Dft = std::function<void(std::complex<double>* line)>;

// The inverse divides by the length, which must be positive.
Dft PlanDft(size_t length, bool inverse);

}  // namespace tfn

#endif  // CORE_OPS_SIGNAL_DFT_DFT_H_
