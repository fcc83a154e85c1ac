// TFN_OP_RANDOM_BITS.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>

#include "backends/xnnpack/kernels/node_kernels.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/simd/philox.h"

namespace tfn::cpu {
namespace {

class RandomBits : public Kernel {
 public:
  explicit RandomBits(int64_t count) : count_(count) {}

  void Run(void* const* args, const Context&) const override {
    unsigned __int128 counter = 0;
    std::memcpy(&counter, args[1], sizeof counter);
    ParallelRanges(CeilDiv(count_, 4), 8, [&](int64_t begin, int64_t end) {
      philox_(static_cast<const uint32_t*>(args[0]), counter + begin,
              std::min(4 * end, count_) - 4 * begin,
              static_cast<uint32_t*>(args[2]) + 4 * begin);
    });
  }

 private:
  const int64_t count_;
  const PhiloxFn philox_ = BestPhiloxFn();
};

}  // namespace

std::unique_ptr<Kernel> MakeRandomBits(const NodeSpec& spec) {
  return std::make_unique<RandomBits>(spec.output().elements());
}

}  // namespace tfn::cpu
