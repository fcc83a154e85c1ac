#include "core/serialize/plan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/serialize/attr_proto.h"
#include "core/serialize/structure.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

class Planner {
 public:
  Planner(const NodeIndex& index, absl::Span<const TensorName> arguments)
      : index_(index), links_(index.nodes().size()) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      arguments_[{arguments[i].node, arguments[i].index}] =
          static_cast<int32_t>(i);
    }
  }

  absl::StatusOr<Plan> Make(absl::Span<const TensorName> goals);

 private:
  // Until the order is known, a Source's `step` is a place in the file.
  struct Links {
    bool needed = false;
    Role role = Role::kPlain;
    std::vector<Source> inputs;
    std::vector<int32_t> after;   // By control edges.
    std::vector<int32_t> before;  // By data and control edges.
  };

  absl::Status Link(const TensorName& name, Links& from) const;
  absl::Status MarkNeeded(std::vector<int32_t> pending);
  std::vector<int32_t> Order(Plan& plan) const;

  const NodeIndex& index_;
  absl::flat_hash_map<std::pair<std::string_view, int32_t>, int32_t> arguments_;
  std::vector<Links> links_;
};

absl::Status Planner::Link(const TensorName& name, Links& from) const {
  const int place = index_.Find(name.node);
  const auto argument = arguments_.find({name.node, name.index});
  if (argument != arguments_.end() && name.port.empty()) {
    if (!name.is_control) {
      from.inputs.push_back({.index = argument->second});
      return absl::OkStatus();
    }
    // As in TensorFlow, any other node that is fed must still run for those
    // that wait for it.
    if (place < 0 ||
        absl::StartsWith(index_.nodes()[place].op(), "Placeholder")) {
      return absl::OkStatus();
    }
  }
  if (place < 0) return InvalidArgument("there is no node ", Quoted(name.node));
  if (name.index > 0 && index_.nodes()[place].op() == "Placeholder") {
    return InvalidArgument("node ", Quoted(name.node), " has no output `",
                           name.index, "`");
  }
  from.before.push_back(place);
  if (name.is_control) {
    from.after.push_back(place);
  } else {
    from.inputs.push_back({place, name.port, name.index});
  }
  return absl::OkStatus();
}

absl::Status Planner::MarkNeeded(std::vector<int32_t> pending) {
  while (!pending.empty()) {
    const wire::NodeDef& node = index_.nodes()[pending.back()];
    Links& links = links_[pending.back()];
    pending.pop_back();
    if (std::exchange(links.needed, true)) continue;
    links.role = RoleOf(node.op());
    for (const std::string& input : node.input()) {
      const absl::StatusOr<TensorName> name = TensorName::Parse(input);
      const absl::Status status =
          name.ok() ? Link(*name, links) : name.status();
      if (!status.ok()) {
        return Prefixed("an input of node " + Quoted(node.name()), status);
      }
    }
    pending.insert(pending.end(), links.before.begin(), links.before.end());
  }
  return absl::OkStatus();
}

std::vector<int32_t> Planner::Order(Plan& plan) const {
  enum State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(links_.size(), kNew);
  std::vector<int32_t> order;
  std::vector<std::pair<int32_t, size_t>> stack;  // A node, and its next edge.
  const auto visit = [&](int32_t place) {
    if (states[place] == kOpen && plan.fault.ok()) {
      plan.fault = InvalidArgument(
          "node ", Quoted(index_.nodes()[place].name()), " depends on itself");
    }
    if (states[place] != kNew) return;
    states[place] = kOpen;
    stack.emplace_back(place, 0);
  };
  for (int32_t root = 0; root < std::ssize(links_); ++root) {
    if (links_[root].needed) visit(root);
    while (!stack.empty()) {
      auto& [place, next] = stack.back();
      if (next < links_[place].before.size()) {
        const int32_t earlier = links_[place].before[next++];
        if (links_[place].role != Role::kMerge ||
            links_[earlier].role != Role::kNextIteration) {
          visit(earlier);
        }
        continue;
      }
      states[place] = kDone;
      order.push_back(place);
      stack.pop_back();
    }
  }
  return order;
}

absl::StatusOr<Plan> Planner::Make(absl::Span<const TensorName> goals) {
  Links end;
  for (const TensorName& goal : goals) TFN_RETURN_IF_ERROR(Link(goal, end));
  TFN_RETURN_IF_ERROR(MarkNeeded(end.before));

  Plan plan;
  const std::vector<int32_t> order = Order(plan);
  std::vector<int32_t> step_of(links_.size());
  for (int32_t i = 0; i < std::ssize(order); ++i) step_of[order[i]] = i;
  const auto renumber = [&](Links& links) {
    for (Source& source : links.inputs) {
      if (source.step >= 0) source.step = step_of[source.step];
    }
    for (int32_t& step : links.after) step = step_of[step];
  };
  for (int32_t place : order) {
    Links& links = links_[place];
    renumber(links);
    plan.steps.push_back({&index_.nodes()[place], links.role,
                          std::move(links.inputs), std::move(links.after)});
  }
  renumber(end);
  plan.results = std::move(end.inputs);
  plan.targets = std::move(end.after);
  return plan;
}

}  // namespace

absl::StatusOr<TensorName> TensorName::Parse(std::string_view text) {
  TensorName name{.node = text};
  name.is_control = absl::ConsumePrefix(&name.node, "^");
  const size_t first = name.node.find(':');
  if (first == std::string_view::npos) return name;
  const size_t last = name.node.rfind(':');
  if (name.is_control ||
      !absl::SimpleAtoi(name.node.substr(last + 1), &name.index) ||
      name.index < 0) {
    return InvalidArgument(Quoted(text), " is no name of a tensor, like `x:0`");
  }
  if (last > first) name.port = name.node.substr(first + 1, last - first - 1);
  name.node = name.node.substr(0, first);
  return name;
}

absl::StatusOr<NodeIndex> NodeIndex::Of(const NodeDefs& nodes) {
  NodeIndex index;
  index.nodes_ = &nodes;
  index.places_.reserve(nodes.size());
  for (int i = 0; i < nodes.size(); ++i) {
    if (!index.places_.emplace(nodes[i].name(), i).second) {
      return InvalidArgument("two nodes are called ", Quoted(nodes[i].name()));
    }
  }
  return index;
}

int NodeIndex::Find(std::string_view name) const {
  const auto found = places_.find(name);
  return found == places_.end() ? -1 : found->second;
}

absl::StatusOr<Plan> MakePlan(const NodeIndex& index,
                              absl::Span<const TensorName> arguments,
                              absl::Span<const TensorName> goals,
                              const LoadOptions& options) {
  TFN_ASSIGN_OR_RETURN(Plan plan, Planner(index, arguments).Make(goals));
  if (plan.fault.ok()) plan.fault = Structure(plan, options);
  if (!plan.fault.ok()) {
    for (Plan::Step& step : plan.steps) step.runs = true;
  }
  return plan;
}

absl::StatusOr<Plan> MakePlan(const wire::FunctionDef& function,
                              const LoadOptions& options) {
  TFN_ASSIGN_OR_RETURN(const NodeIndex index,
                       NodeIndex::Of(function.node_def()));
  std::vector<TensorName> arguments;
  for (const auto& arg : function.signature().input_arg()) {
    arguments.push_back({.node = arg.name()});
  }
  absl::flat_hash_map<std::string_view, std::string_view> returned;
  for (const auto& entry : function.ret()) {
    returned[entry.key()] = entry.value();
  }
  std::vector<TensorName> goals;
  for (const auto& arg : function.signature().output_arg()) {
    TFN_ASSIGN_OR_RETURN(const TensorName goal,
                         TensorName::Parse(returned[arg.name()]));
    if (goal.node.empty() || goal.is_control) {
      return InvalidArgument("no tensor is returned as ", Quoted(arg.name()));
    }
    goals.push_back(goal);
  }
  for (const auto& entry : function.control_ret()) {
    goals.push_back({.node = entry.value(), .is_control = true});
  }
  return MakePlan(index, arguments, goals, options);
}

Role RoleOf(std::string_view op) {
  using enum Role;
  static constexpr std::pair<std::string_view, Role> kRoles[] = {
      {"Switch", kSwitch},     {"_SwitchN", kSwitch},
      {"Merge", kMerge},       {"Enter", kEnter},
      {"Exit", kExit},         {"NextIteration", kNextIteration},
      {"LoopCond", kLoopCond},
  };
  absl::ConsumePrefix(&op, "Ref");
  for (const auto& [name, role] : kRoles) {
    if (op == name) return role;
  }
  return kPlain;
}

absl::Status TooDeepError(const LoadOptions& options) {
  return absl::ResourceExhaustedError(absl::StrCat(
      "its calls, branches and loops are nested more than ",
      options.max_nesting, " deep, which is the limit (max_nesting)"));
}

absl::Status TooManyNodesError(const LoadOptions& options) {
  return absl::ResourceExhaustedError(absl::StrCat(
      "with its calls written out it has more than ", options.max_nodes,
      " nodes, which is the limit (max_nodes)"));
}

}  // namespace tfn
