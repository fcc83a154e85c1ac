// Primitives that make a vector out of next to nothing.

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/program/reference/kernels.h"
#include "core/tensor/philox.h"

namespace tfn::reference {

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
  PhiloxBlock counter;
  std::ranges::copy(call.in(1).elements<uint32_t>(), counter.begin());
  const auto out = call.out.mutable_elements<uint32_t>();
  for (size_t at = 0; at < out.size(); at += counter.size()) {
    const PhiloxBlock bits = Philox({key[0], key[1]}, counter);
    std::copy_n(bits.begin(), std::min(bits.size(), out.size() - at), &out[at]);
    for (uint32_t& word : counter) {
      if (++word != 0) break;
    }
  }
  return absl::OkStatus();
}

}  // namespace tfn::reference
