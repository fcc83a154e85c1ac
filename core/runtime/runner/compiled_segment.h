// A segment on a device, which reads and fills the slots of a call.

#ifndef CORE_RUNTIME_RUNNER_COMPILED_SEGMENT_H_
#define CORE_RUNTIME_RUNNER_COMPILED_SEGMENT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/compile/segment.h"
#include "core/runtime/executable.h"
#include "core/runtime/runner/checked_call.h"
#include "core/runtime/runner/device_scope.h"
#include "core/tensor/status.h"
#include "core/threads/cancel.h"

namespace tfn {

class CompiledSegment {
 public:
  // A run's hold on the locks of its variables.
  class Locks {
   public:
    virtual void Lock() = 0;
    virtual void Unlock() = 0;

   protected:
    ~Locks() = default;
  };

  static absl::StatusOr<std::shared_ptr<const CompiledSegment>> Compile(
      const Stretch& stretch, Segment segment, const Device& device);

  int32_t end() const { return segment_.end; }
  const std::string& stop_reason() const { return segment_.stop_reason; }
  bool is_long() const { return is_long_; }  // See LongWork.
  // Whether it may take long enough to need an Interrupts::Watch, even without
  // a loop.
  bool is_heavy() const { return is_heavy_; }
  // Roughly, the memory that it keeps. Runs may add to it.
  size_t KeptBytes() const;
  const Device& device() const { return device_; }
  const Segment& places() const { return segment_; }

  // The stretch's variables are locked. A long run that writes none of them
  // takes their values and unlocks them, so that threads can share a model.
  absl::Status Run(Tensor* slots, Locks& locks) const;

  // The parts of Run, for a shortcut. Whether the program's input
  // may be given to it:
  bool takes(size_t input) const { return given_[input] != 0; }
  // Moves a variable's value to where that input is used, to stay there.
  absl::Status Settle(size_t input, Tensor& value) const {
    if (value.memory() == homes_[input]) return absl::OkStatus();
    TFN_ASSIGN_OR_RETURN(value, value.In(homes_[input]));
    return absl::OkStatus();
  }
  absl::Status RunProgram(absl::Span<const Argument> inputs,
                          absl::Span<Tensor> outputs, Locks& locks) const {
    return is_long_ ? RunLong(inputs, outputs, locks)
                    : Execute(inputs, outputs, kNeverCancelled);
  }
  // So that what takes the place of a failed run gets the same numbers.
  void ReturnDraws(const Tensor* draws) const;

  std::string Explain() const;

 private:
  CompiledSegment(Segment segment, const Device& device)
      : segment_(std::move(segment)), device_(device) {}

  absl::Status Compute(Tensor* slots, Tensor* draws, Locks& locks) const;
  absl::Status RunLong(absl::Span<const Argument> inputs,
                       absl::Span<Tensor> outputs, Locks& locks) const;
  absl::Status Pause(absl::Span<const Argument> inputs,
                     absl::Span<const Argument> in_use, Locks& locks) const;
  absl::Status Execute(absl::Span<const Argument> inputs,
                       absl::Span<Tensor> outputs,
                       const CancelFlag& cancel) const {
    if (executable_ != nullptr)
      return executable_->Run(inputs, outputs, cancel);
    return checked_ != nullptr ? checked_->Run(inputs, outputs, cancel)
                               : absl::OkStatus();
  }

  Segment segment_;  // Without its program.
  const Device& device_;
  // At most one of these is set.
  std::unique_ptr<Executable> executable_;
  std::unique_ptr<CheckedCall> checked_;
  std::vector<char> given_;        // For each input.
  std::vector<Memory*> homes_;     // Likewise.
  std::vector<int32_t> finished_;  // Slots that no later step reads.
  std::string signature_;
  bool is_long_ = false;
  bool is_heavy_ = false;
  bool has_loop_ = false;
  bool writes_ = false;  // A variable.
  // Whether it is worth stopping half way, and that leaves variables whole.
  bool can_stop_ = false;
  size_t own_bytes_ = 0;  // Of its code, and of constants that only it holds.
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_COMPILED_SEGMENT_H_
