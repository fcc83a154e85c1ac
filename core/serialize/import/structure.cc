// A block is built under assumptions about some predicates. Whatever is
// then sure to have a value runs in it. A Merge that is still in doubt becomes
// a branch, each arm of which is a block under one more assumption. A loop's
// body is a block that assumes that its condition holds.

#include "core/serialize/import/structure.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/serialize/import/block_order.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"
#include "core/threads/stack.h"

namespace tfn {
namespace {

using Link = Dataflow::Link;

std::vector<Link> LinksTo(absl::Span<const int32_t> steps) {
  std::vector<Link> links;
  for (int32_t step : steps) links.push_back({step});
  return links;
}

// Whether running a node twice does no more than running it once.
bool IsRepeatable(const wire::NodeDef& node) {
  const OpDef* const op = FindOp(node.op());
  return op != nullptr && op->effect != Effect::kWrites &&
         std::ranges::none_of(op->attrs, [](const AttrDef& attr) {
           return attr.kind == AttrKind::kGraph ||
                  attr.kind == AttrKind::kGraphs;
         });
}

// The output that a Switch takes, if `predicate` is a constant.
std::optional<int32_t> TakenBy(const wire::NodeDef& predicate, int32_t count) {
  const wire::AttrValue* const value = FindAttr(predicate.attr(), "value");
  if (predicate.op() != "Const" || value == nullptr) return std::nullopt;
  int64_t allowance = 8;
  const absl::StatusOr<Tensor> tensor =
      DecodeTensor(value->tensor(), allowance);
  if (!tensor.ok() || tensor->rank() != 0 ||
      (tensor->dtype() != DType::kBool && tensor->dtype() != DType::kInt32)) {
    return std::nullopt;
  }
  const int64_t index = IntAt(*tensor, 0);
  return index >= 0 && index < count ? index : count - 1;
}

class BlockBuilder {
 public:
  BlockBuilder(Plan& plan, const Dataflow& flow, const LoadLimits& limits)
      : plan_(plan), flow_(flow), limits_(limits) {
    state_.done.resize(flow.num_units());
    for (int32_t unit = 0; unit < flow.num_units(); ++unit) {
      AssumeConstants(flow.links(unit));
    }
    AssumeConstants(flow.goals());
  }

  // What the block makes known holds only inside it.
  absl::StatusOr<Block> BuildBlock(absl::Span<const Link> goals);

 private:
  // Undoes, when it ends, all that was finished or assumed in its life.
  class Scope {
   public:
    explicit Scope(BlockBuilder& owner)
        : owner_(owner),
          finished_(owner.finished_.size()),
          assumed_(owner.assumed_.size()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      for (auto& units = owner_.finished_; units.size() > finished_;) {
        owner_.state_.done[units.back()] = false;
        units.pop_back();
      }
      for (auto& keys = owner_.assumed_; keys.size() > assumed_;) {
        owner_.state_.taken.erase(keys.back());
        keys.pop_back();
      }
    }

   private:
    BlockBuilder& owner_;
    size_t finished_;
    size_t assumed_;
  };

  std::string NameOf(int32_t unit) const {
    return Quoted(plan_.steps[flow_.StepOf(unit)].node->name());
  }
  void AssumeConstants(absl::Span<const Link> links);
  void Assume(PredicateKey predicate, int32_t taken);
  void Finish(int32_t unit);
  absl::Status Append(absl::Span<const Link> goals, Block& block);
  absl::Status AppendUnits(const Liveness& liveness, Block& block);
  absl::StatusOr<Block::Branch> MakeBranch(const Outcome& fork,
                                           const std::vector<int32_t>& merges);
  absl::StatusOr<Block::Loop> MakeLoop(const Dataflow::Frame& frame);

  Plan& plan_;
  const Dataflow& flow_;
  const LoadLimits& limits_;
  BlockState state_;
  std::vector<int32_t> finished_;
  std::vector<PredicateKey> assumed_;
  int depth_ = -1;
  int64_t work_ = 0;
};

void BlockBuilder::AssumeConstants(absl::Span<const Link> links) {
  for (const Link& link : links) {
    if (!link.only_if || link.only_if->predicate.step < 0 ||
        state_.taken.contains(KeyOf(*link.only_if))) {
      continue;
    }
    const Outcome& outcome = *link.only_if;
    if (const std::optional<int32_t> taken =
            TakenBy(*plan_.steps[outcome.predicate.step].node, outcome.count)) {
      Assume(KeyOf(outcome), *taken);
    }
  }
}

void BlockBuilder::Assume(PredicateKey predicate, int32_t taken) {
  state_.taken[predicate] = taken;
  assumed_.push_back(predicate);
}

void BlockBuilder::Finish(int32_t unit) {
  state_.done[unit] = true;
  finished_.push_back(unit);
  if (flow_.LoopOf(unit) == nullptr) plan_.steps[unit].runs = true;
}

absl::StatusOr<Block> BlockBuilder::BuildBlock(absl::Span<const Link> goals) {
  plan_.depth = std::max(plan_.depth, ++depth_);
  const absl::Cleanup leave = [&] { --depth_; };
  if (depth_ > limits_.max_nesting) return TooDeepError(limits_);
  TFN_RETURN_IF_ERROR(CheckStack());
  const Scope scope(*this);
  Block block;
  TFN_RETURN_IF_ERROR(Append(goals, block));
  return block;
}

absl::Status BlockBuilder::Append(absl::Span<const Link> goals, Block& block) {
  while (true) {
    TFN_ASSIGN_OR_RETURN(const Liveness liveness,
                         Liveness::Of(flow_, state_, goals,
                                      static_cast<int>(limits_.max_nesting)));
    work_ += static_cast<int64_t>(liveness.visited() + goals.size());
    if (work_ > WorkAllowed(flow_.num_units(), limits_))
      return TooManyNodesError(limits_);

    std::optional<Outcome> doubt;
    for (const Link& goal : goals) {
      const Liveness::Condition condition = liveness.Along(goal);
      if (condition.is_dead && !goal.is_control) {
        return InvalidArgument("node ", NameOf(goal.unit),
                               " is needed where a Switch leaves it no value");
      }
      if (condition.is_dead || condition.guard.empty()) continue;
      const auto first = std::ranges::find_if(
          condition.guard,
          [&](const Outcome& outcome) { return liveness.CanDecide(outcome); });
      if (goal.is_control || first == condition.guard.end()) {
        return Unimplemented("node ", NameOf(goal.unit),
                             " is in a branch that no Merge ends");
      }
      doubt = *first;
      break;
    }
    if (!doubt) return AppendUnits(liveness, block);
    // As in TensorFlow, a call fails if a result turns out to have no value.
    TFN_RETURN_IF_ERROR(Append({{flow_.UnitOf(doubt->predicate)}}, block));
    block.items.emplace_back(Block::Requirement{*doubt});
    Assume(KeyOf(*doubt), doubt->taken);
  }
}

absl::Status BlockBuilder::AppendUnits(const Liveness& liveness, Block& block) {
  for (const std::vector<int32_t>& group : OrderBlock(flow_, liveness)) {
    const int32_t unit = group[0];
    if (const std::optional<Outcome>& fork = liveness[unit].fork) {
      TFN_ASSIGN_OR_RETURN(block.items.emplace_back(),
                           MakeBranch(*fork, group));
    } else if (const Dataflow::Frame* const frame = flow_.LoopOf(unit)) {
      TFN_ASSIGN_OR_RETURN(block.items.emplace_back(), MakeLoop(*frame));
    } else if (const std::optional<int32_t> input = liveness[unit].choice) {
      block.items.emplace_back(Block::Choice{unit, *input});
    } else if (plan_.steps[unit].runs &&
               !IsRepeatable(*plan_.steps[unit].node)) {
      return Unimplemented("node ", NameOf(unit),
                           " has an effect, and two separate branches or parts "
                           "of a loop need it");
    } else {
      block.items.emplace_back(unit);
    }
    for (int32_t member : group) Finish(member);
  }
  return absl::OkStatus();
}

absl::StatusOr<Block::Branch> BlockBuilder::MakeBranch(
    const Outcome& fork, const std::vector<int32_t>& merges) {
  Block::Branch branch = {fork.predicate, merges};
  for (int32_t taken = 0; taken < fork.count; ++taken) {
    const Scope scope(*this);
    Assume(KeyOf(fork), taken);
    TFN_ASSIGN_OR_RETURN(branch.arms.emplace_back(),
                         BuildBlock(LinksTo(merges)));
  }
  return branch;
}

absl::StatusOr<Block::Loop> BlockBuilder::MakeLoop(
    const Dataflow::Frame& frame) {
  Block::Loop loop = {frame.condition, frame.variables};
  const Scope scope(*this);
  std::vector<int32_t> next;
  for (const Block::Loop::Variable& variable : frame.variables) {
    Finish(variable.merge);
    next.push_back(variable.next.step);
  }
  TFN_ASSIGN_OR_RETURN(loop.parts.emplace_back(),
                       BuildBlock(LinksTo({frame.condition})));
  Finish(frame.condition);
  for (const bool holds : {true, false}) {
    const Scope part(*this);
    Assume({frame.condition, 0}, holds);
    TFN_ASSIGN_OR_RETURN(loop.parts.emplace_back(),
                         BuildBlock(LinksTo(holds ? next : frame.exits)));
  }
  return loop;
}

}  // namespace

absl::Status Structure(Plan& plan, const LoadLimits& limits) {
  const auto is_plain = [](const Plan::Step& step) {
    return step.role == Role::kPlain;
  };
  if (std::ranges::all_of(plan.steps, is_plain)) {
    for (int32_t i = 0; i < std::ssize(plan.steps); ++i) {
      plan.block.items.emplace_back(i);
    }
    return absl::OkStatus();
  }
  TFN_ASSIGN_OR_RETURN(const Dataflow flow, Dataflow::Of(plan));
  for (Plan::Step& step : plan.steps) step.runs = false;
  TFN_ASSIGN_OR_RETURN(
      plan.block, BlockBuilder(plan, flow, limits).BuildBlock(flow.goals()));
  return absl::OkStatus();
}

}  // namespace tfn
