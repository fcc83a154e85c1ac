// The composites "fft", "ifft", "rfft" and "irfft".

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string>

#include "backends/common/layout.h"
#include "backends/xnnpack/kernels/node_kernels.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/simd/fft_plan.h"

namespace tfn::cpu {
namespace {

// Lines that share vectors each need their scratch memory at once, which for
// longer ones is too much.
constexpr int64_t kLongestOnVectors = 1 << 18;

FftShape ShapeOf(const NodeSpec& spec) {
  const bool is_real = spec.node.name.ends_with("rfft");
  const bool is_inverse = spec.node.name.starts_with("i");
  const auto line = [](const sdk::Value& value, bool of_reals) {
    return of_reals ? value.dims.back() : 2 * value.dims.end()[-2];
  };
  FftShape shape = {.is_double = spec.output().dtype == TFN_FLOAT64,
                    .is_real = is_real,
                    .is_inverse = is_inverse,
                    .length = spec.node.params[0],
                    .given = line(spec.input(0), is_real && !is_inverse),
                    .kept = line(spec.output(), is_real && is_inverse)};
  fusion::Layout lines = {{spec.output().elements() / shape.kept, shape.given}};
  if (is_real && !is_inverse) {
    lines = spec.views[0].layout;
    lines.pop_back();
  }
  for (const fusion::Axis& axis : fusion::Coalesce(lines))
    shape.starts.insert(shape.starts.begin(), {axis.size, axis.stride});
  return shape;
}

class Fft : public Kernel {
 public:
  explicit Fft(const NodeSpec& spec)
      : shape_(ShapeOf(spec)),
        has_window_(spec.node.inputs.size() > 1),
        lines_(spec.output().elements() / shape_.kept),
        plan_(MakeFftPlan(shape_,
                          lines_ > 2 && shape_.length <= kLongestOnVectors)) {}

  void Run(void* const* args, const Context&) const override {
    const int64_t lanes = plan_->lanes();
    const auto numbers = static_cast<double>(shape_.kept);
    ParallelRanges(CeilDiv(lines_, lanes), numbers * (std::log2(numbers) + 4),
                   [&](int64_t begin, int64_t end) {
                     plan_->Run(args[0], has_window_ ? args[1] : nullptr,
                                args[has_window_ ? 2 : 1], begin * lanes,
                                std::min(end * lanes, lines_));
                   });
  }

  std::string Method() const override {
    return plan_->lanes() > 1 ? "lines in vectors" : "";
  }

  int64_t KeptBytes() const override {
    return shape_.kept * (shape_.is_double ? 8 : 4);
  }

 private:
  const FftShape shape_;
  const bool has_window_;
  const int64_t lines_;
  const std::unique_ptr<const FftPlan> plan_;
};

}  // namespace

std::unique_ptr<Kernel> MakeFft(const NodeSpec& spec) {
  return std::make_unique<Fft>(spec);
}

}  // namespace tfn::cpu
