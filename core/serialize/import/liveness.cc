#include "core/serialize/import/liveness.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

using Condition = Liveness::Condition;

const Outcome* Find(const Condition& condition, const Outcome& like) {
  const auto found = std::ranges::find(condition.guard, KeyOf(like), KeyOf);
  return found == condition.guard.end() ? nullptr : &*found;
}

void Require(Condition& condition, const Outcome& outcome) {
  if (const Outcome* const known = Find(condition, outcome)) {
    condition.is_dead |= known->taken != outcome.taken;
  } else {
    condition.guard.push_back(outcome);
  }
}

}  // namespace

absl::StatusOr<Liveness> Liveness::Of(const Dataflow& flow,
                                      const BlockState& state,
                                      absl::Span<const Dataflow::Link> goals,
                                      int max_guard) {
  Liveness liveness(flow, state);
  for (const Dataflow::Link& goal : goals) {
    TFN_RETURN_IF_ERROR(liveness.Visit(goal.unit, max_guard));
  }
  liveness.KeepNeeded(goals);
  return liveness;
}

Condition Liveness::Along(const Dataflow::Link& link) const {
  Condition condition;
  if (!IsDone(link.unit)) condition = units_.at(link.unit);
  if (!link.only_if) return condition;
  const auto known = state_->taken.find(KeyOf(*link.only_if));
  if (known == state_->taken.end()) {
    Require(condition, *link.only_if);
  } else {
    condition.is_dead |= known->second != link.only_if->taken;
  }
  return condition;
}

bool Liveness::CanDecide(const Outcome& outcome) const {
  const int32_t unit = flow_->UnitOf(outcome.predicate);
  if (IsDone(unit)) return true;
  const auto found = units_.find(unit);
  return found != units_.end() && found->second.guard.empty();
}

absl::Status Liveness::Visit(int32_t root, int max_guard) {
  const auto name = [&](int32_t unit) {
    return Quoted(flow_->plan().steps[flow_->StepOf(unit)].node->name());
  };
  absl::flat_hash_set<int32_t> open;
  std::vector<std::pair<int32_t, size_t>> stack;  // A unit, and its next link.
  const auto enter = [&](int32_t unit) {
    if (IsDone(unit) || units_.contains(unit)) return absl::OkStatus();
    if (!open.insert(unit).second) {
      return InvalidArgument("node ", name(unit), " depends on itself");
    }
    stack.emplace_back(unit, 0);
    return absl::OkStatus();
  };
  TFN_RETURN_IF_ERROR(enter(root));
  while (!stack.empty()) {
    const int32_t unit = stack.back().first;
    if (const size_t next = stack.back().second++;
        next < flow_->links(unit).size()) {
      TFN_RETURN_IF_ERROR(enter(flow_->links(unit)[next].unit));
      continue;
    }
    TFN_ASSIGN_OR_RETURN(Unit classified, flow_->IsMerge(unit)
                                              ? ClassifyMerge(unit)
                                              : Classify(unit));
    if (std::ssize(classified.guard) > max_guard) {
      return PastLimit("node " + name(unit) + " is inside too many branches",
                       "max_nesting", max_guard);
    }
    std::erase_if(classified.needs, [&](int32_t need) { return IsDone(need); });
    units_.emplace(unit, std::move(classified));
    order_.push_back(unit);
    open.erase(unit);
    stack.pop_back();
  }
  return absl::OkStatus();
}

Liveness::Unit Liveness::Classify(int32_t unit) const {
  Unit classified;
  for (const Dataflow::Link& link : flow_->links(unit)) {
    const Condition input = Along(link);
    classified.is_dead |= input.is_dead;
    for (const Outcome& outcome : input.guard) Require(classified, outcome);
    classified.needs.push_back(link.unit);
  }
  if (classified.is_dead) classified.guard.clear();
  return classified;
}

absl::StatusOr<Liveness::Unit> Liveness::ClassifyMerge(int32_t unit) const {
  // A Merge has a value if any input has, and waits for those that it can.
  Unit classified;
  std::vector<Condition> inputs;
  std::vector<int32_t> waits;
  bool waits_in_doubt = false;
  const std::vector<Dataflow::Link>& links = flow_->links(unit);
  for (int32_t i = 0; i < std::ssize(links); ++i) {
    Condition input = Along(links[i]);
    if (input.is_dead) continue;
    if (links[i].is_control) {
      waits.push_back(links[i].unit);
      waits_in_doubt |= !input.guard.empty();
    } else if (!classified.choice) {
      if (input.guard.empty()) {
        classified.choice = i;
        classified.needs.clear();
        inputs.clear();
      }
      classified.needs.push_back(links[i].unit);
      inputs.push_back(std::move(input));
    }
  }
  classified.needs.insert(classified.needs.end(), waits.begin(), waits.end());
  classified.is_dead = inputs.empty();
  if (classified.is_dead || (classified.choice && !waits_in_doubt))
    return classified;

  int64_t most = 0;
  for (const Outcome& outcome : inputs[0].guard) {
    int64_t mentions = 0;
    int64_t agree = 0;
    for (const Condition& input : inputs) {
      const Outcome* const other = Find(input, outcome);
      mentions += other != nullptr;
      agree += other != nullptr && other->taken == outcome.taken;
    }
    if (agree == std::ssize(inputs)) {
      classified.guard.push_back(outcome);
    } else if (mentions > most && CanDecide(outcome)) {
      most = mentions;
      classified.fork = outcome;
    }
  }
  if (!classified.guard.empty()) classified.fork.reset();
  if (classified.fork || !classified.guard.empty()) return classified;
  return Unimplemented("no branch can express the Merge ",
                       Quoted(flow_->plan().steps[unit].node->name()));
}

void Liveness::KeepNeeded(absl::Span<const Dataflow::Link> goals) {
  absl::flat_hash_set<int32_t> needed;
  for (const Dataflow::Link& goal : goals) {
    if (!Along(goal).is_dead) needed.insert(goal.unit);
  }
  for (size_t i = order_.size(); i-- > 0;) {
    if (!needed.contains(order_[i])) continue;
    const std::vector<int32_t>& needs = units_.at(order_[i]).needs;
    needed.insert(needs.begin(), needs.end());
  }
  std::erase_if(order_, [&](int32_t unit) { return !needed.contains(unit); });
}

}  // namespace tfn
