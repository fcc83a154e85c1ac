#include "backends/xnnpack/simd/philox.h"

#include <cstdint>

// clang-format off
#include "backends/xnnpack/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/xnnpack/simd/philox.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "backends/xnnpack/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {
namespace {

constexpr int kRounds = 10;
constexpr uint32_t kFactors[] = {0xd2511f53, 0xcd9e8d57};
constexpr uint32_t kKeySteps[] = {0x9e3779b9, 0xbb67ae85};

void MakeBlock(const uint32_t* key, unsigned __int128 counter, int64_t count,
               uint32_t* out) {
  uint32_t w[4];
  for (int i = 0; i < 4; ++i) w[i] = static_cast<uint32_t>(counter >> (32 * i));
  for (uint32_t round = 0; round < kRounds; ++round) {
    const uint64_t first = uint64_t{kFactors[0]} * w[0];
    const uint64_t second = uint64_t{kFactors[1]} * w[2];
    w[0] = static_cast<uint32_t>(second >> 32) ^ w[1] ^
           (key[0] + round * kKeySteps[0]);
    w[1] = static_cast<uint32_t>(second);
    w[2] = static_cast<uint32_t>(first >> 32) ^ w[3] ^
           (key[1] + round * kKeySteps[1]);
    w[3] = static_cast<uint32_t>(first);
  }
  for (int i = 0; i < 4; ++i) {
    if (i < count) out[i] = w[i];
  }
}

// A block takes an even lane of four vectors, whose odd lanes do not count.
constexpr int kGroups = 3;
constexpr int64_t kBlocks = kGroups * kLanes<uint64_t>;

// The counter's lowest word does not wrap.
void MakeBlocks(const uint32_t* key, unsigned __int128 counter, uint32_t* out) {
  const Tag<uint32_t> d;
  const Tag<uint64_t> wide;
  const auto word = [&](int i) {
    return static_cast<uint32_t>(counter >> (32 * i));
  };
  Vec<uint32_t> w[kGroups][4];
  for (int g = 0; g < kGroups; ++g) {
    w[g][0] = hn::BitCast(d, hn::Iota(wide, word(0) + g * kLanes<uint64_t>));
    for (int i = 1; i < 4; ++i) w[g][i] = hn::Set(d, word(i));
  }
  const auto high = [&](Vec<uint64_t> product) HWY_ATTR {
    return hn::BitCast(d, hn::ShiftRight<32>(product));
  };
#pragma clang loop unroll(disable)
  for (uint32_t round = 0; round < kRounds; ++round) {
#pragma clang loop unroll(full)
    for (auto& v : w) {
      const auto first = hn::MulEven(v[0], hn::Set(d, kFactors[0]));
      const auto second = hn::MulEven(v[2], hn::Set(d, kFactors[1]));
      v[0] = hn::Xor3(high(second), v[1],
                      hn::Set(d, key[0] + round * kKeySteps[0]));
      v[1] = hn::BitCast(d, second);
      v[2] = hn::Xor3(high(first), v[3],
                      hn::Set(d, key[1] + round * kKeySteps[1]));
      v[3] = hn::BitCast(d, first);
    }
  }
  const auto join = [&](Vec<uint32_t> low, Vec<uint32_t> next) HWY_ATTR {
    return hn::BitCast(wide, hn::OddEven(hn::DupEven(next), low));
  };
#pragma clang loop unroll(full)
  for (int g = 0; g < kGroups; ++g) {
    hn::StoreInterleaved2(
        join(w[g][0], w[g][1]), join(w[g][2], w[g][3]), wide,
        reinterpret_cast<uint64_t*>(out) + 2 * g * kLanes<uint64_t>);
  }
}

void Philox(const uint32_t* key, unsigned __int128 counter, int64_t count,
            uint32_t* out) {
  while (count > 0) {
    const bool many = count >= 4 * kBlocks &&
                      static_cast<uint32_t>(counter) <= UINT32_MAX - kBlocks;
    many ? MakeBlocks(key, counter, out) : MakeBlock(key, counter, count, out);
    const int64_t blocks = many ? kBlocks : 1;
    counter += blocks;
    count -= 4 * blocks;
    out += 4 * blocks;
  }
}

PhiloxFn FindPhilox() { return &Philox; }

}  // namespace
}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tfn::cpu {

HWY_EXPORT(FindPhilox);

PhiloxFn BestPhiloxFn() { return HWY_DYNAMIC_DISPATCH(FindPhilox)(); }

}  // namespace tfn::cpu
#endif  // HWY_ONCE
