#include "core/serialize/import/dataflow.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

bool HasItsInputs(const Plan::Step& step) {
  switch (step.role) {
    case Role::kPlain:
      return true;
    case Role::kSwitch:
      return step.inputs.size() == 2;
    case Role::kMerge:
      return !step.inputs.empty();
    default:
      return step.inputs.size() == 1;
  }
}

bool PassesOn(const Plan::Step& step) {
  if (step.role == Role::kPlain) {
    return step.inputs.size() == 1 &&
           (step.node->op() == "Identity" ||
            step.node->op() == "PlaceholderWithDefault");
  }
  return step.role == Role::kSwitch || step.role == Role::kEnter ||
         step.role == Role::kNextIteration;
}

// A write to a TensorArray leaves a branch or a loop only by its flow.
absl::Status CheckFlowsGoOn(const Plan& plan) {
  std::vector<bool> used(plan.steps.size());
  const auto use = [&](absl::Span<const Source> sources) {
    for (const Source& source : sources) {
      if (source.step >= 0) used[source.step] = true;
    }
  };
  use(plan.results);
  for (const Plan::Step& step : plan.steps) use(step.inputs);
  for (size_t i = 0; i < used.size(); ++i) {
    const wire::NodeDef& node = *plan.steps[i].node;
    if (!used[i] && (node.op() == "TensorArrayWriteV3" ||
                     node.op() == "TensorArrayScatterV3" ||
                     node.op() == "TensorArraySplitV3")) {
      return Unimplemented("node ", Quoted(node.name()),
                           " writes a TensorArray, but its flow goes nowhere");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Dataflow> Dataflow::Of(const Plan& plan) {
  Dataflow flow(plan);
  TFN_RETURN_IF_ERROR(flow.AssignFrames());
  flow.FindOrigins();
  TFN_RETURN_IF_ERROR(flow.MakeLinks());
  TFN_RETURN_IF_ERROR(flow.FindVariables());
  TFN_RETURN_IF_ERROR(CheckFlowsGoOn(plan));
  return flow;
}

const Dataflow::Frame* Dataflow::LoopOf(int32_t unit) const {
  const int64_t frame = unit - std::ssize(plan_->steps);
  return frame < 0 ? nullptr : &frames_[frame];
}

int32_t Dataflow::StepOf(int32_t unit) const {
  const Frame* const loop = LoopOf(unit);
  return loop != nullptr ? loop->exits[0] : unit;
}

bool Dataflow::IsMerge(int32_t unit) const {
  return LoopOf(unit) == nullptr && plan_->steps[unit].role == Role::kMerge;
}

int32_t Dataflow::UnitOf(const Source& source) const {
  if (source.step < 0 || plan_->steps[source.step].role != Role::kExit) {
    return source.step;
  }
  return static_cast<int32_t>(plan_->steps.size()) + frame_of_[source.step];
}

absl::Status Dataflow::Fault(int32_t step, std::string_view reason) const {
  return InvalidArgument("node ", Quoted(plan_->steps[step].node->name()), " ",
                         reason);
}

int32_t Dataflow::FrameAfter(int32_t step) const {
  if (step == Source::kArgument) return 0;
  const int32_t frame = frame_of_[step];
  return plan_->steps[step].role == Role::kExit ? frames_[frame].parent : frame;
}

bool Dataflow::IsBackEdge(const Source& source) const {
  return source.step >= 0 &&
         plan_->steps[source.step].role == Role::kNextIteration;
}

Source Dataflow::OriginOf(const Source& source) const {
  return source.step >= 0 && PassesOn(plan_->steps[source.step])
             ? origins_[source.step]
             : source;
}

absl::Status Dataflow::AssignFrames() {
  frames_.emplace_back();
  absl::flat_hash_map<std::pair<int32_t, std::string_view>, int32_t> children;
  for (int32_t i = 0; i < std::ssize(plan_->steps); ++i) {
    const Plan::Step& step = plan_->steps[i];
    if (!HasItsInputs(step)) return Fault(i, "has the wrong number of inputs");
    std::vector<Source> before = step.inputs;
    for (int32_t earlier : step.after) before.push_back({earlier});
    int32_t frame = -1;
    for (const Source& source : before) {
      if (IsBackEdge(source)) {
        if (step.role == Role::kMerge) continue;
        return Fault(i, "follows a NextIteration, but is no Merge");
      }
      if (frame >= 0 && frame != FrameAfter(source.step)) {
        return Fault(i,
                     "has inputs from inside and outside a loop. A tensor "
                     "inside a loop cannot be fed.");
      }
      frame = FrameAfter(source.step);
    }
    frame = std::max(frame, 0);
    if (step.role == Role::kEnter) {
      const wire::AttrValue* const name =
          FindAttr(step.node->attr(), "frame_name");
      if (name == nullptr) return Fault(i, "has no frame_name");
      const auto [child, is_new] =
          children.try_emplace({frame, name->s()}, frames_.size());
      if (is_new) frames_.push_back({frame, name->s()});
      frame = child->second;
      frames_[frame].enters.push_back(i);
    } else if (step.role >= Role::kExit && frame == 0) {
      return Fault(i, "is in no loop");
    } else if (step.role == Role::kExit) {
      frames_[frame].exits.push_back(i);
    } else if (step.role == Role::kLoopCond &&
               std::exchange(frames_[frame].condition, i) >= 0) {
      return Fault(i, "is a second condition of its loop");
    }
    frame_of_.push_back(frame);
  }
  return absl::OkStatus();
}

void Dataflow::FindOrigins() {
  origins_.resize(plan_->steps.size());
  for (int32_t i = 0; i < std::ssize(plan_->steps); ++i) {
    const Plan::Step& step = plan_->steps[i];
    if (PassesOn(step)) origins_[i] = OriginOf(step.inputs[0]);
  }
}

absl::StatusOr<Dataflow::Link> Dataflow::LinkTo(const Source& source,
                                                bool is_control) const {
  Link link = {UnitOf(source), is_control};
  if (is_control || source.step < 0) return link;
  const Plan::Step& step = plan_->steps[source.step];
  if (step.role != Role::kSwitch) return link;
  const wire::AttrValue* const outputs =
      FindAttr(step.node->attr(), "num_outs");
  const int64_t count = outputs != nullptr ? outputs->i() : 2;
  const int64_t taken = int64_t{source.index} + (source.port == "output_true");
  if (!std::in_range<int32_t>(count) || taken >= count) {
    return Fault(source.step, absl::StrCat("has no output ", taken));
  }
  link.only_if = {OriginOf(step.inputs[1]), static_cast<int32_t>(taken),
                  static_cast<int32_t>(count), source.step};
  return link;
}

absl::Status Dataflow::MakeLinks() {
  const auto link_all = [&](absl::Span<const Source> data,
                            absl::Span<const int32_t> control,
                            std::vector<Link>& links) -> absl::Status {
    for (const Source& source : data) {
      TFN_ASSIGN_OR_RETURN(links.emplace_back(), LinkTo(source, false));
    }
    for (int32_t step : control) {
      TFN_ASSIGN_OR_RETURN(links.emplace_back(), LinkTo({step}, true));
    }
    return absl::OkStatus();
  };
  for (const Plan::Step& step : plan_->steps) {
    TFN_RETURN_IF_ERROR(
        link_all(step.inputs, step.after, links_.emplace_back()));
  }
  for (const Frame& frame : frames_) {
    TFN_RETURN_IF_ERROR(link_all({}, frame.enters, links_.emplace_back()));
  }
  TFN_RETURN_IF_ERROR(link_all(plan_->results, plan_->targets, goals_));
  for (const Link& goal : goals_) {
    if (goal.unit >= 0 && FrameAfter(StepOf(goal.unit)) != 0) {
      return Fault(StepOf(goal.unit), "is inside a loop, so it is no output");
    }
  }
  return absl::OkStatus();
}

absl::Status Dataflow::FindVariables() {
  for (int32_t i = 0; i < std::ssize(plan_->steps); ++i) {
    const Plan::Step& step = plan_->steps[i];
    const auto is_back = [&](const Source& from) { return IsBackEdge(from); };
    if (std::ranges::any_of(step.after, [&](int32_t earlier) {
          return IsBackEdge({earlier});
        })) {
      return Fault(i, "waits for a NextIteration");
    }
    if (std::ranges::none_of(step.inputs, is_back)) continue;
    const bool back_first = IsBackEdge(step.inputs[0]);
    const Source& initial = back_first ? step.inputs.back() : step.inputs[0];
    const Source& next = back_first ? step.inputs[0] : step.inputs.back();
    if (step.inputs.size() != 2 || initial.step < 0 ||
        plan_->steps[initial.step].role != Role::kEnter ||
        frame_of_[next.step] != frame_of_[i]) {
      return Fault(i, "must merge one Enter and one NextIteration of a loop");
    }
    const Source origin = OriginOf(next);
    frames_[frame_of_[i]].variables.push_back(
        {i, initial, next, /*changes=*/origin.step != i || origin.index != 0});
  }
  for (size_t i = 1; i < frames_.size(); ++i) {
    if (frames_[i].condition < 0 || frames_[i].exits.empty()) {
      return Fault(frames_[i].enters[0],
                   "enters a loop that has no LoopCond or no Exit");
    }
  }
  return absl::OkStatus();
}

}  // namespace tfn
