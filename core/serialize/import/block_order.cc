#include "core/serialize/import/block_order.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace tfn {
namespace {

// Sets of guarded units that share work, with the Merges that end them.
class Clusters {
 public:
  Clusters(const Dataflow& flow, const Liveness& liveness) {
    for (int32_t unit : liveness.order()) {
      if (liveness[unit].guard.empty() && !liveness[unit].fork) continue;
      if (!IsFree(flow, unit)) parents_[unit] = unit;
      for (int32_t need : liveness[unit].needs) {
        if (liveness[need].guard.empty() || !parents_.contains(need)) continue;
        parents_.try_emplace(unit, unit);
        const int32_t root = Of(unit);
        parents_[Of(need)] = root;
      }
    }
  }

  int32_t Of(int32_t unit) {
    while (parents_[unit] != unit) {
      unit = parents_[unit] = parents_[parents_[unit]];
    }
    return unit;
  }

 private:
  // Whether it costs nothing to have in several branches.
  static bool IsFree(const Dataflow& flow, int32_t unit) {
    if (flow.LoopOf(unit) != nullptr) return false;
    const Plan::Step& step = flow.plan().steps[unit];
    const std::string_view op = step.node->op();
    return step.role == Role::kSwitch || op == "Identity" || op == "Const" ||
           op == "NoOp";
  }

  absl::flat_hash_map<int32_t, int32_t> parents_;
};

class Orderer {
 public:
  Orderer(const Dataflow& flow, const Liveness& liveness)
      : flow_(flow), liveness_(liveness), clusters_(flow, liveness) {}

  std::vector<std::vector<int32_t>> Run() {
    for (int32_t unit : liveness_.order()) {
      const Liveness::Unit& facts = liveness_[unit];
      if (facts.fork) ++pending_[GroupOf(unit)];
      for (int32_t need : facts.needs) users_[need].push_back(unit);
      waiting_[unit] = facts.needs.size();
      if (facts.needs.empty()) ready_.emplace(flow_.StepOf(unit), unit);
    }
    while (!ready_.empty() || !held_.empty()) {
      if (ready_.empty()) {
        Release(held_.begin()->first);
        continue;
      }
      const int32_t unit = ready_.extract(ready_.begin()).value().second;
      if (liveness_[unit].fork) {
        const Group group = GroupOf(unit);
        held_[group].push_back(unit);
        if (--pending_[group] == 0) Release(group);
        continue;
      }
      if (liveness_[unit].guard.empty()) groups_.push_back({unit});
      Finish(unit);
    }
    return std::move(groups_);
  }

 private:
  using Group = std::pair<int32_t, PredicateKey>;

  Group GroupOf(int32_t merge) {
    return {clusters_.Of(merge), KeyOf(*liveness_[merge].fork)};
  }

  void Release(Group group) {
    groups_.push_back(std::move(held_.extract(group).mapped()));
    for (int32_t merge : groups_.back()) Finish(merge);
  }

  void Finish(int32_t unit) {
    for (int32_t user : users_[unit]) {
      if (--waiting_[user] == 0) ready_.emplace(flow_.StepOf(user), user);
    }
  }

  const Dataflow& flow_;
  const Liveness& liveness_;
  Clusters clusters_;
  absl::flat_hash_map<int32_t, std::vector<int32_t>> users_;
  absl::flat_hash_map<int32_t, size_t> waiting_;
  std::set<std::pair<int32_t, int32_t>> ready_;  // A step, and its unit.
  // The Merges that are not ready yet, and those that wait for them.
  std::map<Group, int32_t> pending_;
  std::map<Group, std::vector<int32_t>> held_;
  std::vector<std::vector<int32_t>> groups_;
};

}  // namespace

std::vector<std::vector<int32_t>> OrderBlock(const Dataflow& flow,
                                             const Liveness& liveness) {
  return Orderer(flow, liveness).Run();
}

}  // namespace tfn
