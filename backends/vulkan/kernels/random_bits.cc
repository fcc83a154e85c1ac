// RANDOM_BITS.

#include <array>
#include <cstdint>

#include "backends/vulkan/kernels/kernel.h"
#include "backends/vulkan/kernels/nodes.h"

namespace tfn::vulkan {

// Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
void EmitRandomBits(Target& target, const PlacedNode& placed) {
  const int64_t count = placed.result().elements();
  Kernel k(target, placed.name);
  const Elements out = k.Write(placed.output, TFN_UINT32, /*aligned=*/true);
  k.ForEachThread(CeilDiv(count, 4), [&](Val thread) {
    Vals key = k.Read(placed.inputs[0], TFN_UINT32).Load(k.U32(0), 2);
    Vals x = k.Read(placed.inputs[1], TFN_UINT32).Load(k.U32(0), 4);
    Val carry = thread;
    for (Val& word : x) {
      word = word + carry;
      carry = To(word < carry, Type::kU32);
    }
    for (int round = 0; round < 10; ++round) {
      constexpr std::array<uint32_t, 2> kFactors = {0xD2511F53, 0xCD9E8D57};
      x = {MulHigh(x[2], kFactors[1]) ^ x[1] ^ key[0], x[2] * kFactors[1],
           MulHigh(x[0], kFactors[0]) ^ x[3] ^ key[1], x[0] * kFactors[0]};
      key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
    }
    const Val first = thread * 4;
    const Val end = k.Size(count);
    k.If(
        first + 4 <= end, [&] { out.Store(first, x); },
        [&] {
          for (int i = 0; i < 3; ++i) {
            k.If(first + i < end, [&] { out.Store(first + i, x[i]); });
          }
        });
  });
}

}  // namespace tfn::vulkan
