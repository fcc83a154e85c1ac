// The shape of a convolution or pool.

#ifndef TESTS_CONFORMANCE_WINDOW_H_
#define TESTS_CONFORMANCE_WINDOW_H_

#include <cstdint>

#include "core/plugin/abi.h"
#include "core/tensor/shape.h"

namespace tfn::conformance {

struct Window {
  Dims image;
  int64_t channels_out;
  Dims params;  // Indexed by TFN_WINDOW_*.

  Dims filter() const {
    return {params[TFN_WINDOW_HEIGHT], params[TFN_WINDOW_WIDTH],
            image[3] / params[TFN_WINDOW_GROUPS], channels_out};
  }
  Dims result() const { return {image[0], Along(0), Along(1), channels_out}; }

  // The number of windows down (0) or across (1).
  int64_t Along(int64_t axis) const {
    const int64_t padded = image[1 + axis] +
                           params[TFN_WINDOW_PAD_TOP + 2 * axis] +
                           params[TFN_WINDOW_PAD_BOTTOM + 2 * axis];
    const int64_t span = (params[TFN_WINDOW_HEIGHT + axis] - 1) *
                             params[TFN_WINDOW_DILATION_H + axis] +
                         1;
    return padded < span
               ? 0
               : (padded - span) / params[TFN_WINDOW_STRIDE_H + axis] + 1;
  }
};

}  // namespace tfn::conformance

#endif  // TESTS_CONFORMANCE_WINDOW_H_
