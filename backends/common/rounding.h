// Division that rounds up, for sizes that are not negative.

#ifndef BACKENDS_COMMON_ROUNDING_H_
#define BACKENDS_COMMON_ROUNDING_H_

#include <cstdint>

namespace tfn {

constexpr int64_t CeilDiv(int64_t x, int64_t y) { return (x + y - 1) / y; }
constexpr int64_t RoundUp(int64_t x, int64_t unit) {
  return CeilDiv(x, unit) * unit;
}

}  // namespace tfn

#endif  // BACKENDS_COMMON_ROUNDING_H_
