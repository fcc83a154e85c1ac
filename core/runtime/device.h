// Something that runs programs.

#ifndef CORE_RUNTIME_DEVICE_H_
#define CORE_RUNTIME_DEVICE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/program/program.h"
#include "core/tensor/tensor.h"
#include "core/threads/cancel_flag.h"

namespace tfn {

// A program that a device has compiled. Thread-safe.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // All tensors are in the device's memory. Each output comes from
  // AllocateValue, or is the writable input that Compile agreed to share with
  // it. An error names the instruction at fault.
  virtual absl::Status Run(absl::Span<const Tensor* const> inputs,
                           absl::Span<Tensor* const> outputs,
                           const CancelFlag& cancel) const = 0;

  virtual std::string Describe() const = 0;  // Lines for people; may be empty.

  // About how much memory it now keeps between runs, apart from its constants.
  virtual size_t KeptBytes() const { return 0; }
};

// A number about a device: see tfn_plugin.report.
struct Figure {
  bool is_counter;  // Else it is a limit.
  std::string name;
  int64_t value;
};

// Thread-safe, and alive for as long as the process.
class Device : public Target {
 public:
  virtual const std::string& name() const = 0;  // "/device:CPU:0".
  virtual const std::string& description() const = 0;
  virtual Memory* memory() const = 0;
  virtual std::vector<Figure> Figures() const { return {}; }
  // Whether its kernels ask MustStop before they give up for their cancel flag.
  virtual bool pauses() const { return true; }
  // The device that is offered what this one refuses, before the reference
  // kernels; or null. It computes on host memory.
  virtual const Device* fallback() const { return nullptr; }

  // Takes claimed instructions only, whose outputs are as the ABI demands. See
  // tfn_plugin.compile for `sharing`. kUnimplemented refuses the program.
  virtual absl::StatusOr<std::unique_ptr<Kernel>> Compile(
      Program program, absl::Span<int32_t> sharing) const = 0;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_DEVICE_H_
