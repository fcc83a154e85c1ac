// The composites for Fourier transforms, which docs/plugins.md defines.

#ifndef CORE_OPS_SIGNAL_FFT_TERMS_H_
#define CORE_OPS_SIGNAL_FFT_TERMS_H_

#include <cstdint>

#include "core/program/program_builder.h"

namespace tfn::prim {

// Complex numbers are pairs along a last axis. No operand may be empty.
Term Fft(Term pairs, int64_t axis, bool inverse);
Term Rfft(Term x);
Term Irfft(Term pairs, int64_t length);

}  // namespace tfn::prim

#endif  // CORE_OPS_SIGNAL_FFT_TERMS_H_
