#include "core/serialize/graph_reader.h"

#include <memory>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "core/serialize/attr_proto.h"
#include "core/serialize/endpoints.h"
#include "core/serialize/library.h"
#include "core/serialize/plan.h"
#include "core/serialize/replay.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

std::vector<std::string> FullNames(absl::Span<const TensorName> tensors) {
  std::vector<std::string> names;
  for (const TensorName& tensor : tensors) {
    names.push_back(
        absl::StrCat(absl::CHexEscape(tensor.node), ":", tensor.index));
  }
  return names;
}

// The placeholders that a plan needs, which are those that it is not fed.
std::vector<std::string> OpenPlaceholders(const NodeIndex& index,
                                          const Plan& plan) {
  absl::flat_hash_set<std::string_view> needed;
  for (const Plan::Step& step : plan.steps) needed.insert(step.node->name());
  std::vector<std::string> names = FindPlaceholders(index);
  std::erase_if(names,
                [&](const auto& name) { return !needed.contains(name); });
  return names;
}

absl::StatusOr<ConcreteFunctionPtr> TracePlan(
    std::string name, const Plan& plan, absl::Span<const TensorName> inputs,
    absl::Span<const TensorSpec> specs, const Library& library,
    const LoadOptions& options) {
  // The function is no part of any trace that is under way.
  const Trace::Scope outside(nullptr);
  Trace trace(std::move(name));
  const Trace::Scope inside(&trace);
  Values arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::string argument = absl::CHexEscape(inputs[i].node);
    if (inputs[i].index > 0) absl::StrAppend(&argument, ":", inputs[i].index);
    arguments.push_back(trace.AddArgument(specs[i], std::move(argument)));
  }
  TFN_ASSIGN_OR_RETURN(const Values results,
                       Replay(plan, arguments, library, options));
  TFN_ASSIGN_OR_RETURN(Closure closure, trace.Finish(results));
  return std::make_shared<const ConcreteFunction>(std::move(closure));
}

}  // namespace

absl::StatusOr<LoadedGraph> ReadGraphDef(const wire::GraphDef& def,
                                         std::string name,
                                         const LoadOptions& options) {
  if (def.node().empty()) return InvalidArgument("it has no nodes");
  TFN_ASSIGN_OR_RETURN(const NodeIndex index, NodeIndex::Of(def.node()));

  const absl::StatusOr<std::vector<std::string>> found = FindOutputs(index);
  if (!options.outputs && !found.ok()) return found.status();
  TFN_ASSIGN_OR_RETURN(
      const std::vector<TensorName> outputs,
      ResolveNames(index, options.outputs ? *options.outputs : *found, "output",
                   found.value_or(std::vector<std::string>())));

  const std::vector<std::string> placeholders = FindPlaceholders(index);
  std::vector<std::string> input_names = options.inputs.value_or(placeholders);
  if (!options.inputs && options.outputs) {
    TFN_ASSIGN_OR_RETURN(const Plan unfed, MakePlan(index, {}, outputs));
    input_names = OpenPlaceholders(index, unfed);
  }
  TFN_ASSIGN_OR_RETURN(const std::vector<TensorName> inputs,
                       ResolveNames(index, input_names, "input", placeholders));
  LoadedGraph loaded{.inputs = FullNames(inputs),
                     .outputs = FullNames(outputs)};
  absl::flat_hash_set<std::string_view> fed;
  for (const std::string& input : loaded.inputs) {
    if (!fed.insert(input).second) {
      return InvalidArgument("the input `", input, "` is named twice");
    }
  }

  TFN_ASSIGN_OR_RETURN(const Plan plan, MakePlan(index, inputs, outputs));
  Library library(def.library(), options);
  TFN_RETURN_IF_ERROR(library.Admit(plan));
  if (const auto open = OpenPlaceholders(index, plan); !open.empty()) {
    return InvalidArgument("the outputs need more inputs: ", ListNames(open));
  }
  std::vector<TensorSpec> specs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    absl::StatusOr<TensorSpec> spec =
        SpecOfFeed(index, inputs[i], def.versions().producer());
    if (!spec.ok()) {
      return Prefixed(absl::StrCat("cannot feed `", loaded.inputs[i], "`"),
                      spec.status());
    }
    specs.push_back(*std::move(spec));
  }
  TFN_ASSIGN_OR_RETURN(loaded.function, TracePlan(std::move(name), plan, inputs,
                                                  specs, library, options));
  return loaded;
}

}  // namespace tfn
