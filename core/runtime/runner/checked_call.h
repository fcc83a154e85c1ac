// Runs a program that can fail as two, so that the second can update variables
// in place. See SplitOffChecks.

#ifndef CORE_RUNTIME_RUNNER_CHECKED_CALL_H_
#define CORE_RUNTIME_RUNNER_CHECKED_CALL_H_

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/runtime/executable.h"

namespace tfn {

// Thread-safe.
class CheckedCall {
 public:
  // Returns null if it is as cheap to give the outputs in `options.sharing`
  // fresh memory. `stoppable` is as for SplitOffChecks.
  static absl::StatusOr<std::unique_ptr<CheckedCall>> Compile(
      const Program& program, size_t stoppable,
      const Executable::Options& options);

  // As Executable::Run, but the inputs in `options.sharing` stay whole after
  // any failure. Only the first part can be cancelled.
  absl::Status Run(absl::Span<const Argument> inputs,
                   absl::Span<Tensor> outputs, const CancelFlag& cancel) const;

  std::string Explain() const;
  size_t KeptBytes() const;

 private:
  // An operand is numbered among the program's inputs, and then the results of
  // the first part and of the second.
  struct Operand {
    int32_t number;
    bool is_last_use;
  };
  struct Part {
    std::unique_ptr<Executable> executable;
    std::vector<Operand> inputs;
    size_t output_count = 0;
  };

  std::array<Part, 2> parts_;
  std::vector<int32_t> outputs_;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_CHECKED_CALL_H_
