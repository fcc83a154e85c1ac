// Fourier transforms, frames and windows, for the builders of other ops.

#ifndef CORE_OPS_SIGNAL_SIGNAL_H_
#define CORE_OPS_SIGNAL_SIGNAL_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/ops/signal/count.h"

namespace tfn {

// Over one last axis for each of `lengths`. The input is cut or padded to fit.
Value Rfft(const Value& x, Counts lengths);
Value Irfft(const Value& x, Counts lengths);

// Of type 1 to 4, along the last axis. `norm` is "ortho" or none.
Value Dct(const Value& x, int64_t type, std::optional<int64_t> length,
          std::optional<std::string_view> norm);

// With `pad_end`, there is a frame for each step that starts in the signal, and
// `fill` or zeros follow its end.
Value Frames(const Value& signal, const Count& length, const Count& step,
             bool pad_end, const std::optional<Value>& fill = {},
             int64_t axis = -1);
Value OverlapAndAdd(const Value& frames, const Count& step);

Value HannWindow(const Count& length, DType dtype);
Value VorbisWindow(const Count& length, DType dtype);

}  // namespace tfn

#endif  // CORE_OPS_SIGNAL_SIGNAL_H_
