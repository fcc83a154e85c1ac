#include "core/serialize/import/importer.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "core/serialize/import/endpoints.h"
#include "core/serialize/import/import_state.h"
#include "core/serialize/import/replay.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/message.h"
#include "core/trace/separate_trace.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

std::vector<std::string> FullNames(absl::Span<const TensorName> tensors) {
  std::vector<std::string> names;
  for (const TensorName& tensor : tensors) {
    if (tensor.is_control) continue;
    names.push_back(
        absl::StrCat(absl::CHexEscape(tensor.node), ":", tensor.index));
  }
  return names;
}

absl::Status CheckDistinct(absl::Span<const std::string> inputs) {
  absl::flat_hash_set<std::string_view> fed;
  for (const std::string& input : inputs) {
    if (!fed.insert(input).second) {
      return InvalidArgument("the input `", input, "` is named twice");
    }
  }
  return absl::OkStatus();
}

// The placeholders that a plan runs, which are those that it is not fed.
std::vector<std::string> OpenPlaceholders(const NodeIndex& index,
                                          const Plan& plan) {
  absl::flat_hash_set<std::string_view> needed;
  for (const Plan::Step& step : plan.steps) {
    if (step.runs) needed.insert(step.node->name());
  }
  std::vector<std::string> names = FindPlaceholders(index);
  std::erase_if(names,
                [&](const auto& name) { return !needed.contains(name); });
  return names;
}

absl::StatusOr<ConcreteFunctionPtr> TracePlan(
    std::string name, const Plan& plan, absl::Span<const TensorName> inputs,
    absl::Span<const TensorSpec> specs, Replayer replayer) {
  SeparateTrace trace(std::move(name));
  Values arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::string argument = absl::CHexEscape(inputs[i].node);
    if (inputs[i].index > 0) absl::StrAppend(&argument, ":", inputs[i].index);
    arguments.push_back(trace->AddArgument(specs[i], std::move(argument)));
  }
  TFN_ASSIGN_OR_RETURN(const Values results, replayer.Run(plan, arguments));
  return trace.Finish(results);
}

}  // namespace

Importer::Importer(std::unique_ptr<ImportState> state)
    : state_(std::move(state)) {}

Importer::~Importer() = default;

absl::StatusOr<std::unique_ptr<Importer>> Importer::New(
    const wire::GraphDef& def, const LoadLimits& limits) {
  TFN_RETURN_IF_ERROR(CheckReadable(def.versions(), kGraphVersion));
  TFN_RETURN_IF_ERROR(CheckFunctionNames(def.library()));
  TFN_ASSIGN_OR_RETURN(NodeIndex index, NodeIndex::Of(def.node()));
  return std::unique_ptr<Importer>(new Importer(
      std::make_unique<ImportState>(def, std::move(index), limits)));
}

absl::StatusOr<Tensor> Importer::VariableOf(const wire::NodeDef& node,
                                            bool trainable) {
  return state_->VariableOf(node, trainable);
}

void Importer::BindGradient(const wire::NodeDef& node,
                            absl::StatusOr<FileGradient> gradient) {
  state_->gradients[&node] = std::move(gradient);
}

void Importer::KeepDevices() { state_->keeps_devices = true; }

FileTables& Importer::tables() { return state_->tables; }

absl::StatusOr<Importer::Endpoints> Importer::FindEndpoints(
    const LoadOptions& options) const {
  const NodeIndex& index = state_->index;
  Endpoints found = {options.inputs.value_or(FindPlaceholders(index))};
  if (!options.outputs) {
    TFN_ASSIGN_OR_RETURN(found.outputs, FindOutputs(index));
    return found;
  }
  found.outputs = *options.outputs;
  if (options.inputs) return found;
  TFN_ASSIGN_OR_RETURN(const std::vector<TensorName> outputs,
                       ResolveOutputs(index, found.outputs));
  TFN_ASSIGN_OR_RETURN(const Plan unfed,
                       MakePlan(index, {}, outputs, state_->limits));
  found.inputs = OpenPlaceholders(index, unfed);
  return found;
}

std::vector<std::string> Importer::Placeholders() const {
  return FindPlaceholders(state_->index);
}

absl::StatusOr<TensorSpec> Importer::SpecOfInput(
    const std::string& name) const {
  TFN_ASSIGN_OR_RETURN(const std::vector<TensorName> input,
                       ResolveInputs(state_->index, {&name, 1}));
  absl::StatusOr<TensorSpec> spec =
      SpecOfFeed(state_->index, input[0], state_->def.versions().producer());
  if (spec.ok()) return spec;
  return Prefixed(absl::StrCat("cannot feed `", FullNames(input)[0], "`"),
                  spec.status());
}

absl::StatusOr<LoadedGraph> Importer::Prune(
    const std::string& name, absl::Span<const std::string> input_names,
    absl::Span<const std::string> output_names,
    absl::Span<const TensorSpec> given_specs) {
  const NodeIndex& index = state_->index;
  TFN_ASSIGN_OR_RETURN(const std::vector<TensorName> outputs,
                       ResolveOutputs(index, output_names));
  TFN_ASSIGN_OR_RETURN(const std::vector<TensorName> inputs,
                       ResolveInputs(index, input_names));
  LoadedGraph loaded{.inputs = FullNames(inputs),
                     .outputs = FullNames(outputs)};
  TFN_RETURN_IF_ERROR(CheckDistinct(loaded.inputs));

  TFN_ASSIGN_OR_RETURN(const Plan plan,
                       MakePlan(index, inputs, outputs, state_->limits));
  TFN_ASSIGN_OR_RETURN(const int64_t weight, state_->library.Validate(plan));
  if (const auto open = OpenPlaceholders(index, plan); !open.empty()) {
    return InvalidArgument("the outputs need more inputs: ", ListNames(open));
  }
  std::vector<TensorSpec> specs(given_specs.begin(), given_specs.end());
  for (size_t i = specs.size(); i < inputs.size(); ++i) {
    TFN_ASSIGN_OR_RETURN(specs.emplace_back(), SpecOfInput(input_names[i]));
  }
  TFN_ASSIGN_OR_RETURN(
      loaded.function,
      TracePlan(name, plan, inputs, specs, Replayer(*state_, weight, name)));
  return loaded;
}

absl::Status Importer::Check(std::string_view function) {
  return state_->library.Validate(function).status();
}

absl::StatusOr<Values> Importer::Call(std::string_view function,
                                      ValueSpan arguments) {
  TFN_RETURN_IF_ERROR(StatusOf(arguments));
  TFN_ASSIGN_OR_RETURN(const int64_t weight,
                       state_->library.Validate(function));
  return Replayer(*state_, weight, Trace::Current()->graph()->name())
      .Inline(*state_->library.Find(function), arguments);
}

absl::StatusOr<Values> Importer::CallForSome(std::string_view function,
                                             ValueSpan arguments,
                                             absl::Span<const size_t> places) {
  TFN_ASSIGN_OR_RETURN(
      const int64_t weight,
      state_->library.Validate(function, /*allows_unsupported=*/true));
  TFN_ASSIGN_OR_RETURN(
      const Values all,
      Replayer(*state_, weight, Trace::Current()->graph()->name())
          .InlinePartly(*state_->library.Find(function), arguments));
  Values results;
  for (const size_t i : places) {
    if (i >= all.size()) return InvalidArgument("it has no result ", i);
    results.push_back(all[i]);
  }
  TFN_RETURN_IF_ERROR(UnsupportedIn(results));
  return results;
}

}  // namespace tfn
