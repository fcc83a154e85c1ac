// The plan of a call for one segment: where the arguments of its program come
// from, the compiled program, and where its results go.

#ifndef CORE_RUNTIME_RUNNER_COMPILED_SEGMENT_H_
#define CORE_RUNTIME_RUNNER_COMPILED_SEGMENT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/compile/segment.h"
#include "core/runtime/executable.h"
#include "core/runtime/runner/cache.h"
#include "core/runtime/runner/call_state.h"
#include "core/runtime/runner/checked_call.h"

namespace tfn {

// Immutable, and so thread-safe.
class CompiledSegment final : public Cache::Item {
 public:
  static absl::StatusOr<std::shared_ptr<const CompiledSegment>> Compile(
      const StepRange& range, Segment segment, const Device& device);

  int32_t end() const { return segment_.end; }
  const std::string& stop_reason() const { return segment_.stop_reason; }
  // Whether it may take milliseconds even without a loop, and so needs an
  // Interrupts::Watch. Such a segment is never resident.
  bool is_heavy() const { return is_heavy_; }

  size_t KeptBytes() const override;
  bool MayBeResident(size_t residents) const override;

  // `locks` holds the range's variables. A long run that writes none of them
  // takes their values and unlocks them, so that threads can share a model.
  absl::Status Run(Slots& slots, VariableLocks& locks) const {
    return segment_.draws.empty() ? Compute(slots, nullptr, locks)
                                  : DrawAndCompute(slots, locks);
  }

  std::string Explain() const;

 private:
  // An input of the program.
  struct Operand : Segment::Place {
    bool may_overwrite;
    Memory* home;  // Where a variable's value is moved, to stay there.
  };

  CompiledSegment(Segment segment, const Device& device)
      : segment_(std::move(segment)), device_(device) {}

  absl::Status DrawAndCompute(Slots& slots, VariableLocks& locks) const;
  absl::Status Compute(Slots& slots, const Tensor* draws,
                       VariableLocks& locks) const;
  absl::Status RunProgram(absl::Span<const Argument> inputs,
                          absl::Span<Tensor> outputs,
                          VariableLocks& locks) const;
  absl::Status RunLong(absl::Span<const Argument> inputs,
                       absl::Span<Tensor> outputs, VariableLocks& locks) const;
  absl::Status Pause(absl::Span<const Argument> inputs,
                     absl::Span<const Argument> in_use,
                     VariableLocks& locks) const;
  absl::Status Execute(absl::Span<const Argument> inputs,
                       absl::Span<Tensor> outputs,
                       const CancelFlag& cancel) const;

  Segment segment_;  // Without its program.
  const Device& device_;
  // One of these is set, unless the program has no outputs.
  std::unique_ptr<Executable> executable_;
  std::unique_ptr<CheckedCall> checked_;
  std::vector<Operand> operands_;
  // If the results go to adjacent slots, in order: the first of them. Else -1.
  int32_t first_result_ = -1;
  std::string signature_;
  size_t own_bytes_ = 0;   // Of its code, and of constants that only it holds.
  bool is_first_ = false;  // Of its graph.
  bool is_last_ = false;
  bool is_long_ = false;  // See LongWork.
  bool is_heavy_ = false;
  bool has_loop_ = false;
  bool writes_ = false;  // A variable.
  // Whether it is worth stopping half way, and that leaves variables whole.
  bool can_stop_ = false;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_COMPILED_SEGMENT_H_
