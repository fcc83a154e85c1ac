// Combines numbers one by one. The error of a sum of floats does not grow with
// their number, as each addition takes in what the one before rounded off.

#ifndef BACKENDS_VULKAN_KERNELS_RUNNING_TOTAL_H_
#define BACKENDS_VULKAN_KERNELS_RUNNING_TOTAL_H_

#include <optional>

#include "backends/vulkan/spirv/ieee.h"
#include "backends/vulkan/spirv/primitives.h"
#include "core/plugin/abi.h"

namespace tfn::vulkan {

class RunningTotal {
 public:
  // A combiner of 0 keeps the last number. The dtype is no 16-bit float.
  RunningTotal(tfn_op combiner, tfn_dtype dtype, Val start)
      : combiner_(combiner), dtype_(dtype), total_(start) {
    if (combiner == TFN_OP_ADD && IsFloat(start.type))
      lost_.emplace(Like(start, 0));
  }

  Val get() const { return total_.get(); }

  void Add(Val x) const {
    const Val before = total_.get();
    if (!lost_) {
      return total_.set(combiner_ == 0 ? x
                                       : Binary(combiner_, dtype_, before, x));
    }
    // Knuth's two-sum. What is lost is NaN beside an infinity, and a 0 would
    // change the sign of -0.
    const Val sum = before + x;
    const Val taken = sum - before;
    const Val lost = (before - (sum - taken)) + (x - taken) + lost_->get();
    const Val counts = Abs(lost) > 0;
    const Val total = Select(counts, sum + lost, sum);
    total_.set(total);
    lost_->set(Select(counts, lost - (total - sum), 0));
  }

 private:
  tfn_op combiner_;
  tfn_dtype dtype_;
  Var total_;
  std::optional<Var> lost_;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_KERNELS_RUNNING_TOTAL_H_
