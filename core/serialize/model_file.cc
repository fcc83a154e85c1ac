#include "core/serialize/model_file.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "core/files/file.h"
#include "core/graph/file_ops.h"
#include "core/serialize/import/endpoints.h"
#include "core/serialize/import/graph_reader.h"
#include "core/serialize/import/importer.h"
#include "core/serialize/import/library.h"
#include "core/serialize/saved_model/saved_model.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/message.h"
#include "core/trace/control_flow.h"
#include "core/trace/separate_trace.h"

namespace tfn {
namespace {

using Strings = std::vector<std::string>;

std::vector<ModelFile::OpCount> CountOps(const wire::GraphDef& def) {
  std::map<std::string_view, int64_t> counts;
  absl::flat_hash_set<std::string_view> functions;
  for (const wire::NodeDef& node : def.node()) ++counts[node.op()];
  for (const wire::FunctionDef& function : def.library().function()) {
    functions.insert(function.signature().name());
    for (const wire::NodeDef& node : function.node_def()) ++counts[node.op()];
  }
  std::vector<ModelFile::OpCount> ops;
  for (const auto& [op, count] : counts) {
    const OpDef* const found = FindOp(op);
    ops.push_back(
        {absl::CHexEscape(op), count,
         functions.contains(op) || (found != nullptr && !IsHostCode(*found))});
  }
  return ops;
}

// Replaces what `entry` says with what building it found.
void Record(const absl::StatusOr<LoadedGraph>& built, ModelFile::Entry& entry) {
  entry.status = built.status();
  entry.lacks = UnsupportedFeaturesIn(entry.status);
  if (!built.ok()) return;
  const Graph& graph = built->function->graph();
  entry.inputs.clear();
  entry.outputs.clear();
  for (size_t i = 0; i < built->inputs.size(); ++i) {
    entry.inputs.push_back({built->inputs[i], graph.info(graph.inputs()[i])});
  }
  for (size_t i = 0; i < built->outputs.size(); ++i) {
    entry.outputs.push_back(
        {built->outputs[i], graph.info(graph.outputs()[i])});
  }
}

class GraphDefFile final : public ModelFile {
 public:
  GraphDefFile(std::string_view path, const LoadLimits& limits)
      : path_(path), limits_(limits) {}

  absl::Status Read() {
    TFN_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path_, limits_));
    is_text_ = IsText(bytes);
    return InFile("cannot load " + path_,
                  ParseGraphDefMessage(bytes, limits_, def_));
  }

  absl::StatusOr<Strings> Inputs(const Names& outputs) override {
    TFN_ASSIGN_OR_RETURN(const std::unique_ptr<Importer> importer,
                         Importer::New(def_, limits_));
    TFN_ASSIGN_OR_RETURN(const Importer::Endpoints ends,
                         importer->FindEndpoints({.outputs = outputs}));
    return ends.inputs;
  }

  absl::StatusOr<LoadedGraph> Build(const Names& inputs,
                                    const Names& outputs) override {
    absl::StatusOr<LoadedGraph> built = ReadGraphDef(
        def_, std::filesystem::path(path_).stem(), {inputs, outputs, limits_});
    TFN_RETURN_IF_ERROR(InFile("cannot load " + path_, built.status()));
    return built;
  }

  Summary Summarize(const Names& inputs, const Names& outputs) override {
    Entry entry;
    if (const auto importer = Importer::New(def_, limits_); importer.ok()) {
      const auto ends = (*importer)->FindEndpoints({inputs, outputs});
      for (const std::string& name :
           ends.ok() ? ends->inputs : (*importer)->Placeholders()) {
        entry.inputs.push_back(
            {absl::CHexEscape(name),
             (*importer)->SpecOfInput(name).value_or(TensorSpec())});
      }
      for (const std::string& name : ends.ok() ? ends->outputs : Strings()) {
        entry.outputs.push_back({absl::CHexEscape(name)});
      }
    }
    Record(Build(inputs, outputs), entry);
    return {.format = is_text_ ? "GraphDef (text)" : "GraphDef",
            .entries = {std::move(entry)},
            .ops = CountOps(def_)};
  }

 private:
  const std::string path_;
  const LoadLimits limits_;
  bool is_text_ = false;
  wire::GraphDef def_;
};

using Ports = std::vector<SignatureInfo::Port>;

Strings KeysOf(const Ports& ports) {
  Strings keys;
  for (const SignatureInfo::Port& port : ports) keys.push_back(port.key);
  return keys;
}

// `function` with its arguments in the order of `inputs`.
absl::StatusOr<LoadedGraph> Rearranged(const ConcreteFunction& function,
                                       const SignatureInfo& signature,
                                       Strings inputs, Strings outputs) {
  const Strings keys = KeysOf(signature.inputs);
  TFN_ASSIGN_OR_RETURN(const std::vector<size_t> fed,
                       LocateKeys(inputs, keys, "input"));
  SeparateTrace trace(signature.name);
  Values arguments(keys.size());
  for (size_t i : fed) {
    if (!arguments[i].is_null()) {
      return InvalidArgument("the input ", Quoted(keys[i]), " is named twice");
    }
    arguments[i] = trace->AddArgument(function.argument_specs()[i], keys[i]);
  }
  Strings missing;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (arguments[i].is_null()) missing.push_back(keys[i]);
  }
  if (!missing.empty()) {
    return InvalidArgument("the signature needs more inputs: ",
                           ListNames(missing));
  }
  TFN_ASSIGN_OR_RETURN(const Values results,
                       CallClosure(function.closure(), arguments));
  TFN_ASSIGN_OR_RETURN(ConcreteFunctionPtr built, trace.Finish(results));
  return LoadedGraph{std::move(built), std::move(inputs), std::move(outputs)};
}

class SavedModelFile final : public ModelFile {
 public:
  SavedModelFile(std::unique_ptr<SavedModel> model, std::string signature)
      : model_(std::move(model)), signature_(std::move(signature)) {}

  absl::StatusOr<Strings> Inputs(const Names&) override {
    TFN_ASSIGN_OR_RETURN(const SignatureInfo* const signature, Chosen());
    return KeysOf(signature->inputs);
  }

  absl::StatusOr<LoadedGraph> Build(const Names& inputs,
                                    const Names& outputs) override {
    const absl::StatusOr<const SignatureInfo*> signature = Chosen();
    if (signature.ok()) return Build(**signature, inputs, outputs);
    if (model_->has_own_objects() || !signature_.empty() || !outputs) {
      return signature.status();
    }
    return model_->Prune(inputs.value_or(Strings()), *outputs);
  }

  Summary Summarize(const Names& inputs, const Names& outputs) override {
    Summary summary = {model_->has_own_objects() ? "SavedModel (TensorFlow 2)"
                                                 : "SavedModel (TensorFlow 1)",
                       model_->tags(), model_->tag_sets()};
    std::erase(summary.other_tags, summary.tags);
    summary.ops = CountOps(model_->graph_def());
    if (inputs || outputs || !signature_.empty()) {
      Record(Build(inputs, outputs),
             summary.entries.emplace_back(Entry{signature_}));
      return summary;
    }
    for (const SignatureInfo& signature : model_->signatures()) {
      Entry& entry = summary.entries.emplace_back(Entry{signature.name});
      for (const SignatureInfo::Port& port : signature.inputs) {
        entry.inputs.push_back({port.key, port.spec});
      }
      for (const SignatureInfo::Port& port : signature.outputs) {
        entry.outputs.push_back({port.key, port.spec});
      }
      Record(Build(signature, {}, {}), entry);
    }
    return summary;
  }

 private:
  absl::StatusOr<const SignatureInfo*> Chosen() const {
    if (!signature_.empty()) return model_->FindSignature(signature_);
    if (model_->signatures().size() == 1) return model_->signatures().data();
    return model_->FindSignature(kDefaultSignature);
  }

  absl::StatusOr<LoadedGraph> Build(const SignatureInfo& signature,
                                    const Names& given_inputs,
                                    const Names& given_outputs) {
    Strings inputs = given_inputs.value_or(KeysOf(signature.inputs));
    Strings outputs = given_outputs.value_or(KeysOf(signature.outputs));
    const auto names_tensor = [](const std::string& name) {
      return name.find(':') != std::string::npos;
    };
    if (!model_->has_own_objects() &&
        (std::ranges::any_of(inputs, names_tensor) ||
         std::ranges::any_of(outputs, names_tensor))) {
      return model_->Prune(TensorsOf(std::move(inputs), signature.inputs),
                           TensorsOf(std::move(outputs), signature.outputs));
    }
    TFN_ASSIGN_OR_RETURN(const ConcreteFunctionPtr function,
                         model_->BuildSignature(signature.name, outputs));
    return Rearranged(*function, signature, std::move(inputs),
                      std::move(outputs));
  }

  static Strings TensorsOf(Strings names, const Ports& ports) {
    for (std::string& name : names) {
      const auto port =
          std::ranges::find(ports, name, &SignatureInfo::Port::key);
      if (port != ports.end()) name = port->tensor;
    }
    return names;
  }

  const std::unique_ptr<SavedModel> model_;
  const std::string signature_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ModelFile>> ModelFile::Open(
    std::string_view path, Options options) {
  if (!SavedModel::MayBeAt(path)) {
    auto file = std::make_unique<GraphDefFile>(path, options.limits);
    TFN_RETURN_IF_ERROR(file->Read());
    if (options.tags || !options.signature.empty()) {
      return InvalidArgument(path,
                             " is a GraphDef, which has no signatures or tags");
    }
    return file;
  }
  absl::StatusOr<std::unique_ptr<SavedModel>> model =
      SavedModel::Open(path, {.tags = options.tags, .limits = options.limits});
  if (!model.ok() && !options.tags) {
    auto served = SavedModel::Open(
        path, {.tags = Strings{"serve"}, .limits = options.limits});
    if (served.ok()) model = std::move(served);
  }
  TFN_RETURN_IF_ERROR(model.status());
  return std::make_unique<SavedModelFile>(*std::move(model),
                                          std::move(options.signature));
}

}  // namespace tfn
