#include "core/serialize/saved_model/graph_model.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "core/ops/array/array.h"
#include "core/ops/math/math.h"
#include "core/ops/state/effects.h"
#include "core/serialize/checkpoint/object_proto.h"
#include "core/serialize/import/endpoints.h"
#include "core/serialize/import/file_tables.h"
#include "core/serialize/import/import_state.h"
#include "core/serialize/import/loaded_source.h"
#include "core/serialize/saved_model/composite_tensors.h"
#include "core/serialize/saved_model/nest_proto.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/trace/separate_trace.h"

namespace tfn {
namespace {

using enum SavedObject::Kind;
using Nest = SavedNest::Kind;
using Endpoint = SignatureInfo::Port;

SavedNest DictOfSpecs(absl::Span<const Endpoint> ports) {
  SavedNest dict = {Nest::kDict};
  for (const Endpoint& port : ports) {
    const auto number = std::ssize(dict.parts);
    dict.keys.push_back(port.key);
    dict.parts.push_back(
        port.spec.is_handle()
            ? SavedNest{.kind = Nest::kUnsupported,
                        .text = "a tensor that is not dense, or of a dtype "
                                "that tracefn lacks"}
            : SavedNest{Nest::kSpec, number, 0, port.key, port.spec});
  }
  return dict;
}

std::vector<std::string> TensorsOf(absl::Span<const Endpoint> ports) {
  std::vector<std::string> names;
  for (const Endpoint& port : ports) names.push_back(port.tensor);
  return names;
}

// Fails the call unless `a` and `b` are alike, down to where their NaNs are.
absl::Status AssertAlike(const Value& a, const Value& b,
                         const std::string& message) {
  const auto check = [&](const Value& are_equal) {
    return Assert(ReduceAll(are_equal), {Constant(Tensor::Scalar(message))})
        .status();
  };
  TFN_RETURN_IF_ERROR(check(Apply("Equal", {Rank(a), Rank(b)})));
  TFN_RETURN_IF_ERROR(check(Apply("Equal", {Shape(a), Shape(b)})));
  const Value are_nan = Apply(
      "LogicalAnd", {Apply("NotEqual", {a, a}), Apply("NotEqual", {b, b})});
  return check(Apply("LogicalOr", {Apply("Equal", {a, b}), are_nan}));
}

// Old exporters give one tensor several keys. `function` takes it once, as the
// argument `places[i]` for each of `inputs`. The result takes all the keys.
absl::StatusOr<ConcreteFunctionPtr> WithAllKeys(
    const ConcreteFunction& function, absl::Span<const Endpoint> inputs,
    absl::Span<const size_t> places) {
  SeparateTrace trace(function.name());
  const OriginScope origin(SourceOfLoaded(function.name()));
  Values arguments;
  std::vector<std::string> keys;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value value =
        trace->AddArgument(inputs[i].spec, absl::CHexEscape(inputs[i].key));
    if (places[i] == arguments.size()) {
      arguments.push_back(value);
      keys.push_back(Quoted(inputs[i].key));
      continue;
    }
    TFN_RETURN_IF_ERROR(AssertAlike(
        arguments[places[i]], value,
        absl::StrCat("the inputs ", keys[places[i]], " and ",
                     Quoted(inputs[i].key), " are both the tensor ",
                     Quoted(inputs[i].tensor), ", so pass them one value")));
  }
  TFN_ASSIGN_OR_RETURN(const Values results, function.Call(arguments));
  return trace.Finish(results);
}

}  // namespace

const wire::CollectionDef& GraphModel::Collection(std::string_view key) const {
  const auto* const found = FindEntry(source_.meta.collection_def(), key);
  return found != nullptr ? *found : wire::CollectionDef::default_instance();
}

GraphModel::Output GraphModel::Find(std::string_view tensor) const {
  const absl::StatusOr<TensorName> name = TensorName::Parse(tensor);
  const int place = name.ok() ? index_.Find(name->node) : -1;
  return place < 0 ? Output() : Output{&index_.nodes()[place], name->index};
}

absl::Status GraphModel::ReadVariables() {
  absl::flat_hash_set<const wire::NodeDef*> trainable;
  for (const auto& bytes :
       Collection("trainable_variables").bytes_list().value()) {
    wire::VariableDef def;
    if (def.ParseFromString(bytes))
      trainable.insert(Find(def.variable_name()).node);
  }
  const int all = graph.Add(0, "variables", {kList});
  const int trained = graph.Add(0, "trainable_variables", {kList});
  const auto next_in = [&](int list) {
    return absl::StrCat(graph.objects[list].children.size());
  };
  absl::flat_hash_set<const void*> listed;
  for (const wire::NodeDef& node : index_.nodes()) {
    if (KindOf(node) != OpKind::kVariable) continue;
    const absl::StatusOr<Tensor> handle =
        source_.importer.VariableOf(node, trainable.contains(&node));
    // The importer says what is wrong with it, if anything needs it.
    if (!handle.ok()) continue;
    variables_[&node] = *handle;
    if (!listed.insert(handle->identity()).second) continue;
    const int object =
        graph.Add(all, next_in(all), {.kind = kVariable, .value = *handle});
    if (trainable.contains(&node)) {
      graph.objects[trained].children.push_back({next_in(trained), object});
    }
  }
  return absl::OkStatus();
}

absl::Status GraphModel::ReadAssets() {
  std::vector<wire::AssetFileDef> defs(source_.meta.asset_file_def().begin(),
                                       source_.meta.asset_file_def().end());
  if (defs.empty()) {
    for (const auto& each :
         Collection("saved_model_assets").any_list().value()) {
      if (!defs.emplace_back().ParseFromString(each.value())) {
        return InvalidArgument("its list of assets is damaged");
      }
    }
  }
  const int list = graph.Add(0, "asset_paths", {kList});
  for (size_t i = 0; i < defs.size(); ++i) {
    TFN_ASSIGN_OR_RETURN(const std::string path, AssetPath(source_, defs[i]));
    graph.Add(list, absl::StrCat(i), {.kind = kAsset, .text = path});
    const std::string& tensor = defs[i].tensor_info().name();
    const wire::NodeDef* const node = Find(tensor).node;
    if (node == nullptr) continue;
    if (node->op() == "Const" || node->op() == "PlaceholderWithDefault") {
      source_.importer.tables().BindAsset(*node, path);
    } else {
      assets_[tensor] = path;
    }
  }
  return absl::OkStatus();
}

Endpoint GraphModel::ReadPort(const std::string& key,
                              const wire::TensorInfo& info,
                              bool is_input) const {
  Endpoint port = {key, info.name()};
  const int producer = source_.meta.graph_def().versions().producer();
  // Nothing holds a signature to what it declares, so the graph comes first.
  if (is_input && Find(info.name()).node != nullptr) {
    const absl::StatusOr<TensorSpec> spec =
        source_.importer.SpecOfInput(info.name());
    if (spec.ok()) return {key, info.name(), *spec};
  }
  if (info.name().empty()) return port;
  constexpr int kRef = wire::DT_FLOAT_REF - wire::DT_FLOAT;
  port.spec.dtype = DecodeDType(info.dtype() % kRef).value_or(DType::kInvalid);
  const auto& shape = info.tensor_shape();
  if (info.has_tensor_shape() &&
      (shape.dim_size() > 0 || EmptyShapeIsScalar(producer))) {
    port.spec.shape = DecodeShape(shape).value_or(PartialShape());
  }
  return port;
}

absl::Status GraphModel::ReadSignatures() {
  std::map<std::string_view, const wire::SignatureDef*> defs;
  for (const auto& entry : source_.meta.signature_def()) {
    // These name ops for TensorFlow's loaders and estimators to run.
    if (!entry.key().starts_with("__saved_model_")) {
      defs[entry.key()] = &entry.value();
    }
  }
  const int map = graph.Add(0, std::string(kSignaturesChild), {kSignatures});
  for (const auto& [name, def] : defs) {
    std::map<std::string, Endpoint> inputs;
    for (const auto& entry : def->inputs()) {
      const SavedNest whole =
          DecodeCompositeInfo(entry.value()).value_or(SavedNest());
      if (whole.parts.empty())
        inputs[entry.key()] = ReadPort(entry.key(), entry.value(), true);
      for (size_t i = 0; i < whole.parts.size(); ++i) {
        const std::string key = KeyOfPart(entry.key(), whole, i);
        wire::TensorInfo part;
        part.set_name(whole.parts[i].text);
        inputs[key] = ReadPort(key, part, true);
      }
    }
    std::map<std::string, const wire::TensorInfo*> outputs;
    for (const auto& entry : def->outputs())
      outputs[entry.key()] = &entry.value();
    SignatureInfo& info = signatures.emplace_back(
        SignatureInfo{.name = std::string(name),
                      .trace = static_cast<int>(graph.traces.size())});
    SavedObject function = {.kind = kConcreteFunction,
                            .traces = {info.trace},
                            .max_positional = std::ssize(inputs)};
    for (const auto& [key, port] : inputs) {
      info.inputs.push_back(port);
      function.keywords.push_back(key);
    }
    SavedNest results = {Nest::kDict};
    for (const auto& [key, output] : outputs) {
      SavedNest value = DecodeCompositeInfo(*output).value_or(SavedNest());
      for (size_t i = 0; SavedNest& part : value.parts) {
        info.outputs.push_back({KeyOfPart(key, value, i++),
                                std::exchange(part.text, ""), part.spec});
      }
      if (value.parts.empty()) {
        info.outputs.push_back(ReadPort(key, *output, false));
        value = DictOfSpecs({info.outputs.back()}).parts[0];
      }
      results.keys.push_back(key);
      results.parts.push_back(std::move(value));
    }
    graph.traces.push_back({absl::CHexEscape(name),
                            CallOfKeywords(DictOfSpecs(info.inputs)),
                            std::move(results)});
    graph.Add(map, info.name, std::move(function));
  }
  return absl::OkStatus();
}

absl::Status GraphModel::Read() {
  graph.objects.emplace_back();
  TFN_RETURN_IF_ERROR(ReadVariables());
  TFN_RETURN_IF_ERROR(ReadAssets());
  return ReadSignatures();
}

absl::StatusOr<ConcreteFunctionPtr> GraphModel::Build(
    int trace, const ResultPlaces& wanted) {
  SignatureInfo info =
      *std::ranges::find(signatures, trace, &SignatureInfo::trace);
  if (wanted) {
    const std::vector<Endpoint> all = std::exchange(info.outputs, {});
    for (const size_t i : *wanted) {
      if (i >= all.size()) return InvalidArgument("it has no result ", i);
      info.outputs.push_back(all[i]);
    }
  }
  for (const auto* ports : {&info.inputs, &info.outputs}) {
    for (const Endpoint& port : *ports) {
      if (!port.tensor.empty()) continue;
      return Unimplemented(
          Quoted(port.key),
          " is a composite tensor of a kind that tracefn lacks");
    }
  }
  std::vector<Endpoint> fed;
  std::vector<size_t> places;
  std::map<std::pair<const wire::NodeDef*, int>, size_t> known;
  for (const Endpoint& port : info.inputs) {
    const auto [node, index] = Find(port.tensor);
    places.push_back(
        node == nullptr
            ? fed.size()
            : known.try_emplace({node, index}, fed.size()).first->second);
    if (places.back() == fed.size()) fed.push_back(port);
  }
  std::vector<TensorSpec> specs;
  for (const Endpoint& port : fed) specs.push_back(port.spec);
  if (std::ranges::any_of(specs, &TensorSpec::is_handle)) specs.clear();
  TFN_ASSIGN_OR_RETURN(
      LoadedGraph pruned,
      source_.importer.Prune(graph.traces[trace].name, TensorsOf(fed),
                             TensorsOf(info.outputs), specs));
  if (pruned.function->num_results() != info.outputs.size() ||
      specs.size() != fed.size()) {
    return InvalidArgument("not all of its inputs and outputs are tensors");
  }
  TFN_RETURN_IF_ERROR(FillTables(source_.importer, *pruned.function));
  if (fed.size() == info.inputs.size()) return std::move(pruned.function);
  return WithAllKeys(*pruned.function, info.inputs, places);
}

absl::StatusOr<std::unique_ptr<ModelContents>> ReadGraphModel(
    const ModelSource& source) {
  TFN_ASSIGN_OR_RETURN(NodeIndex index,
                       NodeIndex::Of(source.meta.graph_def().node()));
  auto model = std::make_unique<GraphModel>(source, std::move(index));
  TFN_RETURN_IF_ERROR(model->Read());
  return model;
}

}  // namespace tfn
