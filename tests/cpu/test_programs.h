// What the plugin's tests and benchmarks share.

#ifndef TESTS_CPU_TEST_PROGRAMS_H_
#define TESTS_CPU_TEST_PROGRAMS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/runtime/device.h"
#include "tests/conformance/case.h"
#include "tests/conformance/control.h"
#include "tests/conformance/window.h"

namespace tfn::conformance {

// "avx2" or "portable" if the test is for that instruction set, or else "".
std::string LimitedIsa();

// The device of the plugin that was built with this program.
const Device& Cpu();

// A case, compiled as one kernel, with outputs to run it into.
class Compiled {
 public:
  explicit Compiled(Case given, std::vector<int32_t> sharing = {});

  absl::Status Run(const CancelFlag& cancel = kNotCancelled) {
    return kernel_->Run(inputs_, output_pointers_, cancel);
  }

  std::string Describe() const { return kernel_->Describe(); }
  const std::vector<int32_t>& sharing() const { return sharing_; }
  const Tensor& output(size_t i = 0) const { return outputs_[i]; }
  // Later runs write to new memory.
  Tensor TakeOutput(size_t i);

 private:
  static constinit inline const CancelFlag kNotCancelled = 0;

  Case case_;
  std::vector<int32_t> sharing_;
  std::unique_ptr<Kernel> kernel_;
  std::vector<const Tensor*> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<Tensor*> output_pointers_;
};

// Random float32 constants.
Term Weights(CaseBuilder& c, const Dims& shape);

// A square window with the padding that TensorFlow calls SAME.
Window SameWindow(const Dims& image, int64_t filters, int64_t side,
                  int64_t stride = 1, int64_t groups = 1);
Term Convolve(Term x, Term filter, const Window& window);

Term Relu(Term x);
Term Softmax(Term x);
Term LayerNorm(Term x);

}  // namespace tfn::conformance

#endif  // TESTS_CPU_TEST_PROGRAMS_H_
