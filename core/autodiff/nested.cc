#include "core/autodiff/nested.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/autodiff/custom_gradient.h"
#include "core/trace/control_flow.h"

namespace tfn {

bool HoldsCode(const OpDef& op) {
  return op.kind == OpKind::kCall || op.kind == OpKind::kIf ||
         op.kind == OpKind::kCase || op.kind == OpKind::kLoop ||
         IsDifferentiableHostCode(op);
}

bool IsOpaque(const OpDef& op, NamedAttrs attrs) {
  return IsDifferentiableHostCode(op) ||
         std::ranges::any_of(attrs, [](const NamedAttr& attr) {
           return std::ranges::any_of(
               attr.value.graphs(), [](const GraphPtr& graph) {
                 return graph->Contains(OpKind::kHostCode);
               });
         });
}

std::vector<GraphPtr> GraphsOf(const OpDef& op, NamedAttrs attrs) {
  std::vector<GraphPtr> graphs;
  for (const AttrDef& attr : op.attrs) {
    const auto given = std::ranges::find(attrs, attr.name, &NamedAttr::name);
    if (given == attrs.end()) continue;
    for (const GraphPtr& graph : given->value.graphs()) graphs.push_back(graph);
  }
  return graphs;
}

const CustomRule* FindCustomRule(NamedAttrs attrs) {
  for (const auto& [name, value] : attrs) {
    if (value.kind() == AttrKind::kCustomRule)
      return value.as<CustomRulePtr>().get();
  }
  return nullptr;
}

absl::StatusOr<Values> RunCustomRule(const CustomRule& rule, Values gradients,
                                     ValueSpan read) {
  if (rule.graph == nullptr) return rule.call(gradients);
  gradients.insert(gradients.end(), read.begin(), read.end());
  TFN_ASSIGN_OR_RETURN(const Values some, CallClosure({rule.graph}, gradients));
  Values all;
  auto next = some.begin();
  for (const bool is_given : rule.gives)
    all.push_back(is_given ? *next++ : Value());
  return all;
}

absl::StatusOr<Values> Interpret(
    const OpDef& op, ValueSpan inputs, NamedAttrs attrs,
    absl::FunctionRef<absl::StatusOr<Values>(const GraphPtr&, ValueSpan)> run) {
  const std::vector<GraphPtr> graphs = GraphsOf(op, attrs);
  if (op.kind == OpKind::kCall) return run(graphs[0], inputs);
  if (op.kind == OpKind::kLoop) {
    const auto holds = [&](ValueSpan state) -> Value {
      TFN_ASSIGN_OR_RETURN(Values results, run(graphs[0], state));
      return results[0];
    };
    const auto step = [&](ValueSpan state) { return run(graphs[1], state); };
    std::vector<std::optional<PartialShape>> invariants;
    for (const Edge input : graphs[1]->inputs())
      invariants.emplace_back(graphs[1]->info(input).shape);
    return While(holds, step, inputs, invariants);
  }
  std::vector<Branch> branches;
  branches.reserve(graphs.size());
  for (const GraphPtr& graph : graphs) {
    branches.emplace_back([&] { return run(graph, inputs.subspan(1)); });
  }
  return op.kind == OpKind::kIf ? Cond(inputs[0], branches[0], branches[1])
                                : Case(inputs[0], branches);
}

const AttrValue& AttrOf(const Entry& entry, std::string_view name) {
  return std::ranges::find(entry.attrs, name, &NamedAttr::name)->value;
}

absl::StatusOr<Values> ApplyForGradient(Entry& entry,
                                        const std::vector<bool>& tracked) {
  const OpKind kind = entry.op->kind;
  if (kind == OpKind::kLoop) return ApplyLoop(entry, tracked);
  if (kind == OpKind::kCall || kind == OpKind::kIf || kind == OpKind::kCase)
    return ApplyBranches(entry, tracked);
  if (IsDifferentiableHostCode(*entry.op)) return ApplyHostFunction(entry);
  for (const auto& [name, value] : entry.attrs) {
    if (value.kind() == AttrKind::kCustomRule &&
        value.as<CustomRulePtr>() != nullptr) {
      return ApplyCustomRule(entry, value.as<CustomRulePtr>());
    }
  }
  TFN_ASSIGN_OR_RETURN(entry.outputs,
                       ApplyUnrecorded(*entry.op, entry.inputs, entry.attrs));
  return entry.outputs;
}

}  // namespace tfn
