// TensorFlow 1's control flow in a plan: its loop frames, and the edges that
// carry a value only if a Switch goes one way.

#ifndef CORE_SERIALIZE_IMPORT_DATAFLOW_H_
#define CORE_SERIALIZE_IMPORT_DATAFLOW_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/serialize/import/plan.h"

namespace tfn {

// A unit is a step, or a whole loop as it is seen from outside. Loops are
// numbered after the steps.
class Dataflow {
 public:
  struct Link {
    int32_t unit = Source::kArgument;
    bool is_control = false;
    std::optional<Outcome> only_if;
  };
  struct Frame {
    int32_t parent = -1;
    std::string_view name;
    int32_t condition = -1;
    std::vector<int32_t> enters;
    std::vector<int32_t> exits;
    std::vector<Block::Loop::Variable> variables;
  };

  // `plan`, which has no cycle, must outlive the result.
  static absl::StatusOr<Dataflow> Of(const Plan& plan);

  const Plan& plan() const { return *plan_; }
  int32_t num_units() const { return static_cast<int32_t>(links_.size()); }
  const Frame* LoopOf(int32_t unit) const;  // Null for a step.
  // A step of the unit: for a loop, its first Exit.
  int32_t StepOf(int32_t unit) const;
  bool IsMerge(int32_t unit) const;

  // A step's data links come first, in the order of its inputs.
  const std::vector<Link>& links(int32_t unit) const { return links_[unit]; }
  const std::vector<Link>& goals() const { return goals_; }
  // The unit that gives `source`.
  int32_t UnitOf(const Source& source) const;

 private:
  explicit Dataflow(const Plan& plan) : plan_(&plan) {}

  absl::Status Fault(int32_t step, std::string_view reason) const;
  absl::Status AssignFrames();
  void FindOrigins();
  absl::Status FindVariables();
  absl::Status MakeLinks();
  absl::StatusOr<Link> LinkTo(const Source& source, bool is_control) const;
  int32_t FrameAfter(int32_t step) const;
  bool IsBackEdge(const Source& source) const;
  Source OriginOf(const Source& source) const;

  const Plan* plan_;
  std::vector<Frame> frames_;  // The first is no loop, but the plan itself.
  // By step.
  std::vector<int32_t> frame_of_;  // For an Enter, the one that it enters.
  std::vector<Source> origins_;    // For a step that only forwards a tensor.
  std::vector<std::vector<Link>> links_;
  std::vector<Link> goals_;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_DATAFLOW_H_
