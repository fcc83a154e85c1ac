// Philox-4x32-10, of Salmon and others, "Parallel random numbers: as easy as 1,
// 2, 3".

#ifndef BACKENDS_XNNPACK_SIMD_PHILOX_H_
#define BACKENDS_XNNPACK_SIMD_PHILOX_H_

#include <cstdint>

namespace tfn::cpu {

// Writes `count` words, four for each counter from this one on.
using PhiloxFn = void (*)(const uint32_t* key, unsigned __int128 counter,
                          int64_t count, uint32_t* out);

// The best for this processor.
PhiloxFn BestPhiloxFn();

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_SIMD_PHILOX_H_
