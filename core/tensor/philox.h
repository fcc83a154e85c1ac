// The generator behind all random numbers.

#ifndef CORE_TENSOR_PHILOX_H_
#define CORE_TENSOR_PHILOX_H_

#include <array>
#include <cstdint>

namespace tfn {

using PhiloxBlock = std::array<uint32_t, 4>;

// Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
inline PhiloxBlock Philox(std::array<uint32_t, 2> key, PhiloxBlock x) {
  for (int round = 0; round < 10; ++round) {
    const uint64_t a = uint64_t{0xD2511F53} * x[0];
    const uint64_t b = uint64_t{0xCD9E8D57} * x[2];
    x = {static_cast<uint32_t>(b >> 32) ^ x[1] ^ key[0],
         static_cast<uint32_t>(b),
         static_cast<uint32_t>(a >> 32) ^ x[3] ^ key[1],
         static_cast<uint32_t>(a)};
    key[0] += 0x9E3779B9;
    key[1] += 0xBB67AE85;
  }
  return x;
}

}  // namespace tfn

#endif  // CORE_TENSOR_PHILOX_H_
