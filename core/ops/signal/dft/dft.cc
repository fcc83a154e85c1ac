#include "core/ops/signal/dft/dft.h"

#include <memory>

#include "pocketfft_hdronly.h"

namespace tfn {

Dft PlanDft(size_t length, bool inverse) {
  using pocketfft::detail::cmplx;
  using pocketfft::detail::pocketfft_c;
  const double scale = inverse ? 1 / static_cast<double>(length) : 1;
  return [=, plan = std::make_shared<const pocketfft_c<double>>(length)](
             std::complex<double>* line) {
    plan->exec(reinterpret_cast<cmplx<double>*>(line), scale, !inverse);
  };
}

}  // namespace tfn
