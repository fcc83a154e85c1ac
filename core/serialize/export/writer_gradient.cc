// Writes the nodes that have a custom gradient. See import/file_gradient.h.

#include "core/autodiff/backprop.h"
#include "core/autodiff/custom_gradient.h"
#include "core/graph/file_ops.h"
#include "core/ops/state/effects.h"
#include "core/serialize/export/writer.h"
#include "core/serialize/import/file_gradient.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/threads/cancel.h"
#include "core/trace/separate_trace.h"

namespace tfn {
namespace {

// The rule of a node of `graph` as TensorFlow calls it: with a gradient for
// each result and each target, and then the values that it reads.
absl::StatusOr<GraphPtr> GradientGraph(const Graph& graph, const Node& node,
                                       const CustomRule& rule) {
  SeparateTrace trace(rule.graph->name());
  Values arguments;
  const auto add_arguments = [&](absl::Span<const Edge> inputs) {
    for (const Edge input : inputs)
      arguments.push_back(trace->AddKnownArgument(rule.graph->info(input)));
  };
  const absl::Span<const Edge> inputs = rule.graph->inputs();
  add_arguments(inputs.first(rule.results));
  for (size_t i = 0; i < rule.targets; ++i)
    trace->AddArgument(GradientSpec(graph.info(node.inputs[rule.results + i])));
  add_arguments(inputs.subspan(rule.results));
  TFN_ASSIGN_OR_RETURN(const Values gradients, Replay(*rule.graph, arguments));
  TFN_ASSIGN_OR_RETURN(const Closure closure, trace->Finish(gradients));
  return closure.graph;
}

// Takes the inputs of the node and gives its results, through an IdentityN of
// the results and the targets' values. In a SavedModel, what a rule reads must
// be a tensor of one loaded function. A branch or a loop body will not do, as
// TensorFlow builds those anew when it takes their gradient.
absl::StatusOr<GraphPtr> ScopeGraph(const Graph& graph, const Node& node,
                                    const CustomRule& rule) {
  SeparateTrace trace("with_custom_gradient");
  Values inputs;
  for (const Edge input : node.inputs)
    inputs.push_back(trace->AddArgument(graph.info(input)));
  inputs.resize(rule.results + rule.targets);
  for (size_t i = rule.results; i < inputs.size(); ++i) {
    if (inputs[i].dtype() == DType::kResource)
      inputs[i] = ReadVariable(inputs[i]);
  }
  TFN_ASSIGN_OR_RETURN(Values outputs, ApplyN("IdentityN", inputs));
  outputs.resize(rule.results);
  TFN_ASSIGN_OR_RETURN(const Closure closure, trace->Finish(outputs));
  return closure.graph;
}

// The InputRole of each result and target.
std::string RolesOf(const CustomRule& rule) {
  using enum InputRole;
  std::string roles(rule.results, static_cast<char>(kResult));
  for (const bool gives : rule.gives)
    roles += static_cast<char>(gives ? kTarget : kTargetWithoutGradient);
  return roles;
}

}  // namespace

const CustomRule* Writer::RuleOf(const Node& node) {
  for (const AttrValue& attr : node.attrs) {
    if (attr.kind() == AttrKind::kCustomRule)
      return attr.as<CustomRulePtr>().get();
  }
  return nullptr;
}

absl::Status Writer::WriteWithRule(const Node& node, Body& body) {
  const CustomRule& rule = *RuleOf(node);
  const size_t first_read = rule.results + rule.targets;
  const size_t reads = node.inputs.size() - first_read;
  GraphPtr graph;
  GraphPtr scope;
  Variables variables;
  const auto write_gradient = [&]() -> absl::StatusOr<Written> {
    if (rule.graph == nullptr || gradient_order_ > kMaxGradientOrders ||
        rule.graph->Contains(OpKind::kHostCode) ||
        !FindFileUses(*rule.graph).empty()) {
      return UnsavedGradientError();
    }
    TFN_ASSIGN_OR_RETURN(graph, GradientGraph(body.graph, node, rule));
    if (form_ == Form::kSavedModel) {
      TFN_ASSIGN_OR_RETURN(scope, ScopeGraph(body.graph, node, rule));
    }
    variables = body.VariablesFor(*graph, node, reads);
    return WriteNewFunction(*graph, variables);
  };
  ++gradient_order_;
  const absl::StatusOr<Written> gradient = write_gradient();
  --gradient_order_;
  if (!gradient.ok()) {
    TFN_RETURN_IF_ERROR(CheckCancel());
    // Readers then refuse the gradient, and do not give that of the ops.
    return WriteNode(node, body,
                     {{kGradientTypeAttr, "CustomGradient-unsaved"}});
  }
  const std::string type = "CustomGradient-" + gradient->name;
  auto& registered = *out_.mutable_library()->add_registered_gradients();
  registered.set_registered_op_type(type);
  registered.set_gradient_func(gradient->name);
  std::string roles = RolesOf(rule);
  if (form_ != Form::kSavedModel) {
    roles.append(reads, static_cast<char>(InputRole::kBound));
    return WriteNode(node, body,
                     {{kGradientTypeAttr, type}, {kInputRolesAttr, roles}});
  }

  TFN_RETURN_IF_ERROR(WriteWrapped(
      node, {scope, {}, {{kGradientTypeAttr, type}, {kInputRolesAttr, roles}}},
      body));
  WrittenGradient& written = gradients_.emplace_back(WrittenGradient{
      gradient->name,
      FindAttr(body.nodes.rbegin()->attr(), "f")->func().name()});
  for (size_t i = 0; i < first_read; ++i) {
    written.seeds.push_back(SpecInFile(graph->info(graph->inputs()[i])));
    written.gives.push_back(i >= rule.results && rule.gives[i - rule.results]);
  }
  // A variable is named as an object where it can be: if it is named by way of
  // a tensor, TensorFlow can use the gradient, but cannot save it again.
  const std::vector<std::string> args = ArgumentNames(node.inputs.size());
  for (size_t i = first_read; i < args.size(); ++i) {
    if (!variables.empty() && variables[i]) {
      written.bound.emplace_back(variables[i]);
    } else {
      written.bound.emplace_back(args[i] + ":0");
    }
  }
  return absl::OkStatus();
}

}  // namespace tfn
