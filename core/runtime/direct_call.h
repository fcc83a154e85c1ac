// The way to run a program that is one kernel on host memory: with no frame,
// no lock, and no allocation but the outputs.

#ifndef CORE_RUNTIME_DIRECT_CALL_H_
#define CORE_RUNTIME_DIRECT_CALL_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "core/runtime/executable.h"
#include "core/runtime/partition.h"
#include "core/runtime/sharing.h"

namespace tfn::runtime {

// Pointers to this many operands of a kernel fit on the stack.
inline constexpr size_t kOperandsOnStack = 256;

class DirectCall {
 public:
  static bool Suits(const Program& program, const Device& device,
                    const Partition& partition);

  absl::Status Compile(Program program, const Executable::Options& options);
  absl::Status Run(absl::Span<const Argument> inputs,
                   absl::Span<Tensor> outputs, const CancelFlag& cancel) const;
  std::string Explain() const;
  size_t KeptBytes() const { return kernel_->KeptBytes(); }

 private:
  absl::Status RunOnCopies(absl::Span<const Argument> inputs,
                           absl::Span<Tensor> outputs,
                           const CancelFlag& cancel) const;

  const Device* device_ = nullptr;
  size_t instruction_count_ = 0;
  std::unique_ptr<Kernel> kernel_;
  absl::InlinedVector<Type, 1> output_types_;
  Sharing sharing_;
};

// "3 instructions on /device:CPU:0", then `notes` and the kernel's own lines.
std::string ExplainKernel(const Kernel& kernel, size_t instruction_count,
                          const Device& device, std::string_view notes = "");

}  // namespace tfn::runtime

#endif  // CORE_RUNTIME_DIRECT_CALL_H_
