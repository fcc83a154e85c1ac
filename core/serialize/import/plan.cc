#include "core/serialize/import/plan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/serialize/import/structure.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

int64_t SizeOfPort(const wire::NodeDef& node, std::string_view name) {
  const OpDef* const op = FindOp(node.op());
  if (op == nullptr) return 1;
  const auto port = std::ranges::find(op->outputs, name, &Port::name);
  return port == op->outputs.end()
             ? 1
             : DeclaredSize(*port, node.attr()).value_or(1);
}

// Each call of a function copies all of a node but its tensors. A usual node
// weighs 1.
int64_t WeightOf(const wire::NodeDef& node, size_t inputs) {
  constexpr int64_t kBytesOfNode = 1024;
  constexpr int64_t kBytesOfInput = 32;
  int64_t bytes =
      std::ssize(node.name()) +
      kBytesOfInput * (static_cast<int64_t>(inputs) + node.attr_size());
  for (const wire::AttrEntry& attr : node.attr()) {
    const wire::AttrValue::ListValue& list = attr.value().list();
    bytes += std::ssize(attr.value().s()) +
             int64_t{8} * (list.i_size() + list.f_size());
    for (const std::string& text : list.s())
      bytes += kBytesOfInput + std::ssize(text);
  }
  if (const OpDef* const op = FindOp(node.op())) {
    for (const Port& port : op->outputs) {
      if (port.count.empty()) continue;  // Else each output is as a node.
      bytes += kBytesOfNode *
               std::min<int64_t>(DeclaredSize(port, node.attr()).value_or(1),
                                 INT32_MAX);
    }
  }
  return 1 + bytes / kBytesOfNode;
}

class Planner {
 public:
  Planner(const NodeIndex& index, absl::Span<const TensorName> arguments,
          const LoadLimits& limits)
      : index_(index), limits_(limits), links_(index.nodes().size()) {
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

  absl::Status Link(const TensorName& name, Links& from);
  absl::Status MarkNeeded(std::vector<int32_t> pending);
  std::vector<int32_t> Order(Plan& plan) const;

  const NodeIndex& index_;
  const LoadLimits& limits_;
  int64_t spread_ = 0;  // The inputs that names of whole ports stand for.
  absl::flat_hash_map<std::pair<std::string_view, int32_t>, int32_t> arguments_;
  std::vector<Links> links_;
};

absl::Status Planner::Link(const TensorName& name, Links& from) {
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
    return absl::OkStatus();
  }
  const int64_t count =
      name.is_whole_port ? SizeOfPort(index_.nodes()[place], name.port) : 1;
  if (count > 1 &&
      (spread_ += std::min(count, limits_.max_nodes + 1)) > limits_.max_nodes) {
    return TooManyNodesError(limits_);
  }
  for (int32_t i = 0; i < count; ++i) {
    from.inputs.push_back({place, name.port, name.index + i});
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
    const wire::NodeDef& node = index_.nodes()[place];
    const int64_t weight = WeightOf(node, links.inputs.size());
    plan.steps.push_back({&node, links.role, std::move(links.inputs),
                          std::move(links.after), weight});
  }
  renumber(end);
  plan.results = std::move(end.inputs);
  plan.targets = std::move(end.after);
  return plan;
}

}  // namespace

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
                              const LoadLimits& limits) {
  TFN_ASSIGN_OR_RETURN(Plan plan,
                       Planner(index, arguments, limits).Make(goals));
  if (plan.fault.ok()) plan.fault = Structure(plan, limits);
  if (absl::IsResourceExhausted(plan.fault)) return plan.fault;
  if (!plan.fault.ok()) {
    for (Plan::Step& step : plan.steps) step.runs = true;
  }
  return plan;
}

absl::StatusOr<Plan> MakePlan(const wire::FunctionDef& function,
                              const LoadLimits& limits) {
  TFN_ASSIGN_OR_RETURN(const NodeIndex index,
                       NodeIndex::Of(function.node_def()));
  std::vector<TensorName> arguments;
  absl::flat_hash_set<std::string_view> names;
  for (const auto& arg : function.signature().input_arg()) {
    if (!names.insert(arg.name()).second) {
      return InvalidArgument("two arguments are called ", Quoted(arg.name()));
    }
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
  TFN_ASSIGN_OR_RETURN(Plan plan, MakePlan(index, arguments, goals, limits));
  if (std::ssize(plan.results) != function.signature().output_arg_size()) {
    return Unimplemented("a result is a list of tensors");
  }
  return plan;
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

int64_t WorkAllowed(int64_t weight, const LoadLimits& limits) {
  return std::min(4 * limits.max_nodes, 32 * weight + limits.max_nodes / 20);
}

absl::Status TooDeepError(const LoadLimits& limits) {
  return PastLimit("its calls, branches and loops are nested too deep",
                   "max_nesting", limits.max_nesting);
}

absl::Status TooManyNodesError(const LoadLimits& limits) {
  return PastLimit(
      "with its calls, branches and loops written out it has too many nodes",
      "max_nodes", limits.max_nodes);
}

}  // namespace tfn
