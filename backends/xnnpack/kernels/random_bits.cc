// Philox-4x32-10, of Salmon and others, "Parallel random numbers: as easy as 1,
// 2, 3".

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>

#include "backends/xnnpack/kernels/node_kernels.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"

namespace tfn::cpu {
namespace {

// Blocks are made several at a time, which lets the compiler vectorise the
// rounds.
constexpr int kBlocks = 16;
constexpr int64_t kBatch = 4 * kBlocks;

void MakeBatch(const uint32_t* key, unsigned __int128 counter, uint32_t* out) {
  uint32_t words[4][kBlocks];
  for (int b = 0; b < kBlocks; ++b, ++counter) {
    for (int w = 0; w < 4; ++w)
      words[w][b] = static_cast<uint32_t>(counter >> (32 * w));
  }
  uint32_t key0 = key[0];
  uint32_t key1 = key[1];
  for (int round = 0; round < 10;
       ++round, key0 += 0x9e3779b9, key1 += 0xbb67ae85) {
#pragma clang loop unroll(disable)
    for (int b = 0; b < kBlocks; ++b) {
      const uint64_t first = uint64_t{0xd2511f53} * words[0][b];
      const uint64_t second = uint64_t{0xcd9e8d57} * words[2][b];
      words[0][b] = static_cast<uint32_t>(second >> 32) ^ words[1][b] ^ key0;
      words[1][b] = static_cast<uint32_t>(second);
      words[2][b] = static_cast<uint32_t>(first >> 32) ^ words[3][b] ^ key1;
      words[3][b] = static_cast<uint32_t>(first);
    }
  }
  for (int i = 0; i < kBatch; ++i) out[i] = words[i % 4][i / 4];
}

class RandomBits : public Kernel {
 public:
  explicit RandomBits(int64_t count) : count_(count) {}

  void Run(void* const* args, const Context&) const override {
    unsigned __int128 counter = 0;
    std::memcpy(&counter, args[1], sizeof counter);
    ParallelRanges(
        CeilDiv(count_, kBatch), 6 * kBatch, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            uint32_t batch[kBatch];
            MakeBatch(static_cast<const uint32_t*>(args[0]),
                      counter + i * kBlocks, batch);
            std::copy_n(batch, std::min(kBatch, count_ - i * kBatch),
                        static_cast<uint32_t*>(args[2]) + i * kBatch);
          }
        });
  }

 private:
  int64_t count_;
};

}  // namespace

std::unique_ptr<Kernel> MakeRandomBits(const NodeSpec& spec) {
  return std::make_unique<RandomBits>(spec.output().elements());
}

}  // namespace tfn::cpu
