// Primitives that make a vector out of next to nothing.

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/program/reference/kernels.h"

namespace tfn::reference {
namespace {

using Block = std::array<uint32_t, 4>;

// Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
Block Philox(std::array<uint32_t, 2> key, Block x) {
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

}  // namespace

absl::Status Iota(const Call& call) {
  VisitDType<kIndices>(call.out.dtype(), [&]<typename T>() {
    int64_t next = 0;
    for (T& each : call.out.mutable_elements<T>())
      each = static_cast<T>(next++);
  });
  return absl::OkStatus();
}

absl::Status RandomBits(const Call& call) {
  const auto key = call.in(0).elements<uint32_t>();
  Block counter;
  std::ranges::copy(call.in(1).elements<uint32_t>(), counter.begin());
  const auto out = call.out.mutable_elements<uint32_t>();
  for (size_t at = 0; at < out.size(); at += counter.size()) {
    const Block bits = Philox({key[0], key[1]}, counter);
    std::copy_n(bits.begin(), std::min(bits.size(), out.size() - at), &out[at]);
    for (uint32_t& word : counter) {
      if (++word != 0) break;
    }
  }
  return absl::OkStatus();
}

}  // namespace tfn::reference
