// The short way to run a graph that is all one segment.

#ifndef CORE_RUNTIME_RUNNER_SHORTCUT_H_
#define CORE_RUNTIME_RUNNER_SHORTCUT_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/runtime/runner/site.h"

namespace tfn {

// Takes a call's inputs straight to a segment's program, with no slots, no key
// and no lock but those of its variables: these would be most of the cost of a
// small call. It serves calls like the one that it was made for. Immutable.
class Shortcut {
 public:
  // `pinned` is as Site::FindForShortcut gives it. Null if the call has a
  // variable twice or of no fixed shape, or a pinned value on a device.
  static std::unique_ptr<Shortcut> Make(const Stretch& stretch,
                                        Site::SegmentPtr segment,
                                        const std::vector<bool>& pinned,
                                        const Tensor* slots);

  // The inputs need not fit the graph's specs.
  bool Serves(absl::Span<const Argument> inputs) const;
  // Whether all inputs that it serves do fit them.
  bool sees_all_inputs() const { return sees_all_inputs_; }
  // Nothing, having done nothing, if a variable has no value yet.
  std::optional<absl::Status> Run(absl::Span<const Argument> inputs,
                                  absl::Span<Tensor> outputs) const;

 private:
  struct Input {
    int32_t position;  // Among the graph's.
    DType dtype;
    Dims shape;
    Tensor pinned;  // Null if any value will do.
  };
  struct Operand {
    int32_t position;  // Among the graph's inputs, or the segment's draws.
    Segment::Place::Kind kind;
    bool given;
  };
  struct Output {
    enum class From : uint8_t { kResult, kInput, kConstant };
    From from;
    int32_t index;
    Tensor constant;
  };

  class VariableLocks;

  void MapOutputs(const Graph& graph);
  absl::Status Compute(absl::Span<const Argument> inputs,
                       absl::Span<Tensor> outputs, const Tensor* draws,
                       CompiledSegment::Locks& locks) const;
  absl::Status DrawAndCompute(absl::Span<const Argument> inputs,
                              absl::Span<Tensor> outputs,
                              CompiledSegment::Locks& locks) const;

  Site::SegmentPtr segment_;
  bool sees_all_inputs_ = false;
  bool has_own_device_ = false;
  bool is_on_default_ = false;  // The default device, when it was made.
  std::vector<Input> tensors_;
  std::vector<Input> variables_;  // By id.
  std::vector<Operand> arguments_;
  // For each of the program's results: a variable's position, or -1.
  std::vector<int32_t> written_;
  std::vector<Output> outputs_;
  bool results_are_outputs_ = false;
};

// The shortcuts of one graph, for the first kinds of small call that it gets.
// None is freed before the graph, so finding one takes no lock. Thread-safe.
class Shortcuts {
 public:
  Shortcuts() = default;
  Shortcuts(const Shortcuts&) = delete;
  Shortcuts& operator=(const Shortcuts&) = delete;
  ~Shortcuts();

  const Shortcut* Find(absl::Span<const Argument> inputs) {
    const Shortcut* const last = last_.load(std::memory_order_acquire);
    return last == nullptr || last->Serves(inputs) ? last : Search(inputs);
  }

  bool may_learn() const { return may_learn_.load(std::memory_order_relaxed); }
  void GiveUp() { may_learn_.store(false, std::memory_order_relaxed); }
  // `site` is the graph's first, and `slots` hold the inputs too.
  void Learn(Site& site, absl::Span<const Argument> inputs,
             const Tensor* slots);

 private:
  static constexpr size_t kPlaces = 64;
  static constexpr size_t kProbes = 4;

  const Shortcut* Search(absl::Span<const Argument> inputs);
  size_t FirstPlace(absl::Span<const Argument> inputs) const;

  std::atomic<const Shortcut*> last_ = nullptr;
  std::atomic<bool> may_learn_ = true;
  std::atomic<uint64_t> pinned_ = 0;  // A bit for each of the first inputs.
  std::array<std::atomic<const Shortcut*>, kPlaces + kProbes> places_{};
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_SHORTCUT_H_
