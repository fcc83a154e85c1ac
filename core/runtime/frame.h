// The state of one call of a schedule.

#ifndef CORE_RUNTIME_FRAME_H_
#define CORE_RUNTIME_FRAME_H_

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "core/runtime/schedule.h"

namespace tfn::runtime {

// Serves one call at a time, and holds none of its tensors afterwards.
class Frame {
 public:
  static absl::StatusOr<std::unique_ptr<Frame>> New(const Schedule& schedule);

  absl::Status Run(absl::Span<const Argument> inputs,
                   absl::Span<Tensor> outputs, const CancelFlag& cancel);

 private:
  // A slot's tensor: the frame's own, the caller's, a constant, or in the
  // arena.
  struct Cell {
    Argument held;
    Tensor own;
    bool in_arena = false;
  };

  explicit Frame(const Schedule& schedule)
      : schedule_(schedule), cells_(schedule.slots.size()) {}

  void Put(SlotId slot, Tensor tensor);
  // Gives the tensor if `step` may use it up, and lends it otherwise.
  Argument Offer(const Step& step, SlotId slot, bool last_read) const;
  Argument Offer(const Step& step, size_t input) const;

  absl::Status RunSteps(const CancelFlag& cancel);
  absl::Status RunStep(const Step& step, const CancelFlag& cancel);
  absl::Status PlaceOutputs(const Step& step);
  absl::Status Compute(const Step& step, const CancelFlag& cancel);
  absl::Status Copy(const Step& step);
  absl::Status Branch(const Step& step, const CancelFlag& cancel);
  absl::Status Loop(const Step& step, const CancelFlag& cancel);

  const Schedule& schedule_;
  std::vector<Cell> cells_;
  // Working space of the current step.
  std::vector<const Tensor*> inputs_;
  std::vector<Tensor*> outputs_;
  std::vector<Argument> lent_;
  std::vector<Argument> given_;
  std::vector<Tensor> results_;
};

// Keeps idle frames. It has no lock, so a fork at any moment is safe.
class FramePool {
 public:
  FramePool() = default;
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;
  ~FramePool();

  std::unique_ptr<Frame> Take();  // Null if none is idle.
  void Give(std::unique_ptr<Frame> frame);

 private:
  std::array<std::atomic<Frame*>, 16> idle_{};
};

}  // namespace tfn::runtime

#endif  // CORE_RUNTIME_FRAME_H_
