// A program made ready to run: a flat list of steps over a planned arena.

#ifndef CORE_RUNTIME_EXECUTABLE_H_
#define CORE_RUNTIME_EXECUTABLE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/program/program.h"
#include "core/runtime/device.h"

namespace tfn {

// A tensor for a call to read, or to take if its holder needs it no longer. A
// tensor that is taken, and that nothing else holds, may be updated in place.
class Argument {
 public:
  Argument() = default;  // Not initialised, so that a call's array is free.
  static Argument Lend(const Tensor& tensor) { return {&tensor, false}; }
  static Argument Give(Tensor& tensor) { return {&tensor, true}; }

  const Tensor& tensor() const { return *tensor_; }
  bool given() const { return given_; }
  // The holder's own tensor; only if it is given.
  Tensor& held() const { return const_cast<Tensor&>(*tensor_); }
  Tensor Take() const { return given_ ? std::move(held()) : Tensor(*tensor_); }

 private:
  Argument(const Tensor* tensor, bool given) : tensor_(tensor), given_(given) {}

  const Tensor* tensor_;
  bool given_;
};

// Thread-safe, and re-entrant.
class Executable {
 public:
  struct Options {
    const Device* device = nullptr;
    // Makes it an error for work on float arrays to fall back from the device.
    bool strict = false;
    // For each output, if not empty: -1, or an input that it might overwrite.
    std::vector<int32_t> sharing;
  };

  // What the device refuses runs on its fallback, or else on the reference
  // kernels; of a composite it is first offered the definition. The program is
  // not optimised, and its outputs may be any of its values.
  static absl::StatusOr<std::unique_ptr<Executable>> Compile(
      Program program, const Options& options);

  ~Executable();

  // The inputs have the program's types, in any memory. If a run fails, the
  // tensors that were given are still there and whole, unless one of the
  // program's instructions CanFail or `cancel` is set. A Tensor object that is
  // given must not also be another argument, or one of the outputs.
  absl::Status Run(absl::Span<const Argument> inputs,
                   absl::Span<Tensor> outputs, const CancelFlag& cancel) const;

  // The steps, where each runs and why, and the size of the arena.
  std::string Explain() const;

  // As Kernel::KeptBytes, for all its kernels and its arena.
  size_t KeptBytes() const;

 private:
  class Plan;
  explicit Executable(std::unique_ptr<Plan> plan);

  std::unique_ptr<Plan> plan_;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_EXECUTABLE_H_
