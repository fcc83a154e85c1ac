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

namespace tfn {

class CompiledSegment {
 public:
  static absl::StatusOr<std::shared_ptr<const CompiledSegment>> Compile(
      const Stretch& stretch, Segment segment, const Device& device);

  int32_t end() const { return segment_.end; }
  const std::string& stop_reason() const { return segment_.stop_reason; }
  bool is_long() const { return is_long_; }  // See LongWork.
  const Device& device() const { return device_; }
  const Segment& places() const { return segment_; }
  // Null if there is nothing to compute, or it takes more than one.
  const Executable* executable() const { return executable_.get(); }

  // The stretch's variables are locked.
  absl::Status Run(Tensor* slots) const;

  std::string Explain() const;

 private:
  CompiledSegment(Segment segment, const Device& device)
      : segment_(std::move(segment)),
        device_(device),
        memory_(device.memory()) {}

  absl::Status Compute(Tensor* slots, Tensor* draws) const;

  Segment segment_;  // Without its program.
  const Device& device_;
  Memory* const memory_;
  // At most one of these is set.
  std::unique_ptr<Executable> executable_;
  std::unique_ptr<CheckedCall> checked_;
  std::vector<char> given_;        // For each input.
  std::vector<int32_t> finished_;  // Slots that no later step reads.
  std::string signature_;
  bool is_long_ = false;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_COMPILED_SEGMENT_H_
