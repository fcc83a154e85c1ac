// A SavedModel of TensorFlow 1. Its restore op is never run, as ops that read
// files are not among ours: it is only searched for which key goes to which
// variable.

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "core/serialize/attr_proto.h"
#include "core/serialize/coding.h"
#include "core/serialize/import_state.h"
#include "core/serialize/model_contents.h"
#include "core/serialize/nest_proto.h"
#include "core/serialize/object_proto.h"
#include "core/serialize/plan.h"
#include "core/serialize/tensor_proto.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

using enum SavedObject::Kind;
using Nest = SavedNest::Kind;
using Endpoint = SignatureInfo::Port;

// Before this, a shape with no sizes might be any shape.
constexpr int kFirstProducerWithScalars = 22;

bool WritesFirstInput(const wire::NodeDef& node) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"Assign", "Apply", "Scatter"},
      [&](std::string_view word) {
        return absl::StrContains(node.op(), word);
      });
}

const wire::AttrValue& AttrOf(const wire::NodeDef& node, std::string_view key) {
  const wire::AttrValue* const value = FindAttr(node.attr(), key);
  return value != nullptr ? *value : wire::AttrValue::default_instance();
}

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

class GraphModel : public ModelContents {
 public:
  GraphModel(const ModelSource& source, NodeIndex index)
      : source_(source), index_(std::move(index)) {}

  absl::Status Read();
  absl::Status Restore(std::unique_ptr<Bundle> bundle) override;
  bool NeedsCheckpoint() const override { return !variables_.empty(); }
  absl::StatusOr<ConcreteFunctionPtr> Build(int trace) override;

 private:
  using Nodes = std::vector<const wire::NodeDef*>;
  struct Output {
    const wire::NodeDef* node = nullptr;
    int index = 0;
  };

  const wire::CollectionDef& Collection(std::string_view key) const;
  Output Find(std::string_view tensor) const;
  // Input `i` of `node`, from behind any Identity nodes.
  Output Source(const wire::NodeDef& node, int i);
  // `root` and all that it depends on, as far as `goes_past` allows.
  Nodes Needs(const wire::NodeDef* root,
              bool (*goes_past)(const wire::NodeDef&) = nullptr) const;
  Variable* VariableAt(const wire::NodeDef* node) const;

  absl::Status ReadVariables();
  absl::Status ReadAssets();
  Endpoint ReadPort(const std::string& key, const wire::TensorInfo& info,
                    bool is_input) const;
  absl::Status ReadSignatures();

  absl::StatusOr<std::string_view> StringAt(Output constant, int i);
  absl::Status RestoreVariables(Bundle& bundle);
  const wire::NodeDef* FindInitOp() const;
  absl::StatusOr<LoadedGraph> PruneInit(const Nodes& parts);
  absl::Status RunInitOp();

  const ModelSource source_;
  const NodeIndex index_;
  absl::flat_hash_map<const wire::NodeDef*, Tensor> variables_;
  std::map<std::string, std::string> assets_;  // From tensors to paths.
  absl::flat_hash_map<const wire::NodeDef*, Output> behind_identities_;
  absl::flat_hash_map<const wire::NodeDef*, Tensor> strings_;
  int64_t allowance_ = source_.options.limits.max_expanded_bytes;
};

const wire::CollectionDef& GraphModel::Collection(std::string_view key) const {
  for (const auto& entry : source_.meta.collection_def()) {
    if (entry.key() == key) return entry.value();
  }
  return wire::CollectionDef::default_instance();
}

GraphModel::Output GraphModel::Find(std::string_view tensor) const {
  const absl::StatusOr<TensorName> name = TensorName::Parse(tensor);
  const int place = name.ok() ? index_.Find(name->node) : -1;
  return place < 0 ? Output() : Output{&index_.nodes()[place], name->index};
}

GraphModel::Output GraphModel::Source(const wire::NodeDef& node, int i) {
  Output found = i < node.input_size() ? Find(node.input(i)) : Output();
  Nodes passed;
  while (found.node != nullptr && found.node->op() == "Identity" &&
         found.node->input_size() > 0) {
    // The empty entry ends a cycle.
    const auto [known, is_new] = behind_identities_.try_emplace(found.node);
    if (!is_new) {
      found = known->second;
      break;
    }
    passed.push_back(found.node);
    found = Find(found.node->input(0));
  }
  for (const wire::NodeDef* each : passed) behind_identities_[each] = found;
  return found;
}

GraphModel::Nodes GraphModel::Needs(
    const wire::NodeDef* root, bool (*goes_past)(const wire::NodeDef&)) const {
  if (root == nullptr) return {};
  Nodes nodes = {root};
  absl::flat_hash_set<const wire::NodeDef*> seen = {root, nullptr};
  for (size_t next = 0; next < nodes.size(); ++next) {
    if (goes_past != nullptr && !goes_past(*nodes[next])) continue;
    for (const std::string& input : nodes[next]->input()) {
      const wire::NodeDef* const node = Find(input).node;
      if (seen.insert(node).second) nodes.push_back(node);
    }
  }
  return nodes;
}

Variable* GraphModel::VariableAt(const wire::NodeDef* node) const {
  const auto found = variables_.find(node);
  return found == variables_.end() ? nullptr
                                   : &found->second.object<Variable>();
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
  std::map<std::pair<std::string_view, std::string_view>, Tensor> shared;
  for (const wire::NodeDef& node : index_.nodes()) {
    if (!IsVariableOp(node.op())) continue;
    const absl::StatusOr<DType> dtype =
        DecodeDType(AttrOf(node, "dtype").type());
    // The importer says what is wrong with it, if anything needs it.
    if (!dtype.ok() || !IsIn(*dtype, kData)) continue;
    const std::string& name = AttrOf(node, "shared_name").s();
    Tensor& handle = shared[{AttrOf(node, "container").s(),
                             name.empty() ? node.name() : name}];
    if (!handle) {
      absl::StatusOr<PartialShape> shape =
          DecodeShape(AttrOf(node, "shape").shape());
      TFN_RETURN_IF_ERROR(
          Prefixed("node " + Quoted(node.name()), shape.status()));
      if (node.op() == "Variable" && shape->rank() == 0) shape = PartialShape();
      handle = Variable::New(
          *dtype, *shape,
          {absl::CHexEscape(node.name()), trainable.contains(&node)});
      const int object =
          graph.Add(all, next_in(all), {.kind = kVariable, .value = handle});
      if (trainable.contains(&node)) {
        graph.objects[trained].children.push_back({next_in(trained), object});
      }
    }
    variables_[&node] = handle;
    TFN_RETURN_IF_ERROR(source_.importer.BindVariable(node.name(), handle));
  }
  return absl::OkStatus();
}

absl::Status GraphModel::ReadAssets() {
  std::vector<wire::AssetFileDef> defs(source_.meta.asset_file_def().begin(),
                                       source_.meta.asset_file_def().end());
  if (defs.empty()) {
    for (const auto& each :
         Collection("saved_model_assets").packed_list().value()) {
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
    if (Find(tensor).node != nullptr) assets_[tensor] = path;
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
      (shape.dim_size() > 0 || producer >= kFirstProducerWithScalars)) {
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
    const auto add_input = [&](const std::string& key, wire::TensorInfo info,
                               const std::string& tensor) {
      info.set_name(tensor);
      inputs[key] = ReadPort(key, info, true);
    };
    for (const auto& entry : def->inputs()) {
      const wire::TensorInfo& info = entry.value();
      if (!info.has_coo_sparse()) {
        add_input(entry.key(), info, info.name());
        continue;
      }
      const wire::TensorInfo::Sparse& parts = info.coo_sparse();
      add_input(entry.key() + "_indices", {}, parts.indices_tensor_name());
      add_input(entry.key() + "_values", {}, parts.values_tensor_name());
      add_input(entry.key() + "_dense_shape", {},
                parts.dense_shape_tensor_name());
    }
    std::map<std::string, Endpoint> outputs;
    for (const auto& entry : def->outputs()) {
      outputs[entry.key()] = ReadPort(entry.key(), entry.value(), false);
    }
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
    for (const auto& [key, port] : outputs) info.outputs.push_back(port);
    graph.traces.push_back({absl::CHexEscape(name),
                            CallOfKeywords(DictOfSpecs(info.inputs)),
                            DictOfSpecs(info.outputs)});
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

absl::StatusOr<std::string_view> GraphModel::StringAt(Output constant, int i) {
  if (constant.node == nullptr || constant.node->op() != "Const") {
    return Unimplemented("its keys are not constants");
  }
  Tensor& tensor = strings_[constant.node];
  if (!tensor) {
    TFN_ASSIGN_OR_RETURN(
        tensor,
        DecodeTensor(AttrOf(*constant.node, "value").tensor(), allowance_));
  }
  if (tensor.dtype() != DType::kString || i >= tensor.num_elements()) {
    return InvalidArgument("node ", Quoted(constant.node->name()),
                           " has no string ", i);
  }
  return tensor.elements<std::string>()[i];
}

absl::Status GraphModel::RestoreVariables(Bundle& bundle) {
  using Place = std::pair<std::string_view, std::string_view>;  // Key and part.
  std::map<Place, std::vector<Variable*>> places;
  const wire::SaverDef& saver = source_.meta.saver_def();
  absl::flat_hash_set<const Variable*> placed;
  for (const wire::NodeDef* node : Needs(Find(saver.restore_op_name()).node)) {
    if (node->op() != "Assign" && node->op() != "AssignVariableOp") continue;
    Variable* const variable = VariableAt(Source(*node, 0).node);
    const Output value = Source(*node, 1);
    if (variable == nullptr || !placed.insert(variable).second ||
        value.node == nullptr || value.node->op() != "RestoreV2") {
      continue;
    }
    const auto word = [&](int input) {
      return StringAt(Source(*value.node, input), value.index);
    };
    const absl::StatusOr<std::string_view> key = word(1);
    const absl::StatusOr<std::string_view> part = key.ok() ? word(2) : key;
    TFN_RETURN_IF_ERROR(
        Prefixed("node " + Quoted(value.node->name()), part.status()));
    places[{*key, *part}].push_back(variable);
  }
  // What the restore op does not mention may be there under its own name.
  for (const wire::NodeDef& node : index_.nodes()) {
    Variable* const variable = VariableAt(&node);
    if (variable != nullptr && bundle.entries().contains(node.name()) &&
        placed.insert(variable).second) {
      places[{node.name(), ""}].push_back(variable);
    }
  }
  int64_t cut_out = 0;  // Of the tensor that is being read.
  std::string_view last_key;
  for (const auto& [place, variables] : places) {
    const auto& [key, part] = place;
    if (source_.options.allow_partial_checkpoint &&
        !bundle.entries().contains(key)) {
      continue;
    }
    TFN_ASSIGN_OR_RETURN(const Tensor value, bundle.ReadPart(key, part));
    if (std::exchange(last_key, key) != key) cut_out = 0;
    cut_out += part.empty() ? 0 : value.num_elements();
    if (cut_out > NumElements(bundle.entries().find(key)->second.shape)) {
      return DataLoss("the variables that are parts of ", Quoted(key),
                      " overlap");
    }
    for (Variable* variable : variables) {
      TFN_RETURN_IF_ERROR(
          Prefixed("its checkpoint does not match it", variable->Write(value)));
    }
  }
  return absl::OkStatus();
}

const wire::NodeDef* GraphModel::FindInitOp() const {
  for (const auto& entry : source_.meta.signature_def()) {
    if (entry.key() == kInitSignature && !entry.value().outputs().empty()) {
      return Find(entry.value().outputs(0).value().name()).node;
    }
  }
  for (const std::string_view key : {"saved_model_main_op", "legacy_init_op"}) {
    const auto& names = Collection(key).node_list().value();
    if (!names.empty()) return Find(names[0]).node;
  }
  return nullptr;
}

absl::StatusOr<LoadedGraph> GraphModel::PruneInit(const Nodes& parts) {
  std::vector<std::string> inputs;
  for (const auto& [tensor, path] : assets_) inputs.push_back(tensor);
  std::vector<std::string> targets;
  for (const wire::NodeDef* part : parts) targets.push_back("^" + part->name());
  return source_.importer.Prune("init", inputs, targets);
}

absl::Status GraphModel::RunInitOp() {
  const auto is_group = [](const wire::NodeDef& node) {
    return node.op() == "NoOp";
  };
  Nodes parts = Needs(FindInitOp(), is_group);
  std::erase_if(parts, [&](const auto* node) { return is_group(*node); });
  if (parts.empty()) return absl::OkStatus();
  absl::StatusOr<LoadedGraph> init = PruneInit(parts);
  Nodes left_out;
  if (absl::IsUnimplemented(init.status())) {
    int64_t work = 0;
    Nodes kept;
    for (const wire::NodeDef* part : parts) {
      const Nodes needs = Needs(part);
      work += std::ssize(needs) + std::ssize(assets_);
      if (work > source_.options.limits.max_nodes) return init.status();
      if (PruneInit({part}).ok()) {
        kept.push_back(part);
      } else {
        left_out.insert(left_out.end(), needs.begin(), needs.end());
      }
    }
    parts = std::move(kept);
    if (!parts.empty()) init = PruneInit(parts);
  }
  if (!parts.empty()) {
    TFN_RETURN_IF_ERROR(init.status());
    Values paths;
    for (const auto& [tensor, path] : assets_) {
      paths.emplace_back(Tensor::Scalar(path));
    }
    const Trace::Scope at_once(nullptr);
    TFN_RETURN_IF_ERROR(init->function->Call(paths).status());
  }
  for (const wire::NodeDef* node : left_out) {
    if (!WritesFirstInput(*node)) continue;
    if (Variable* const variable = VariableAt(Source(*node, 0).node)) {
      const std::scoped_lock lock(variable->mutex());
      variable->locked_value() = Tensor();
    }
  }
  return absl::OkStatus();
}

absl::Status GraphModel::Restore(std::unique_ptr<Bundle> bundle) {
  if (bundle != nullptr) TFN_RETURN_IF_ERROR(RestoreVariables(*bundle));
  if (source_.options.skip_checkpoint) return absl::OkStatus();
  return Prefixed("its init op", RunInitOp());
}

absl::StatusOr<ConcreteFunctionPtr> GraphModel::Build(int trace) {
  const SignatureInfo& info =
      *std::ranges::find(signatures, trace, &SignatureInfo::trace);
  for (const auto* ports : {&info.inputs, &info.outputs}) {
    for (const Endpoint& port : *ports) {
      if (!port.tensor.empty()) continue;
      return Unimplemented(Quoted(port.key),
                           " is a sparse or composite tensor");
    }
  }
  std::vector<TensorSpec> specs;
  for (const Endpoint& port : info.inputs) specs.push_back(port.spec);
  if (std::ranges::any_of(specs, &TensorSpec::is_handle)) specs.clear();
  TFN_ASSIGN_OR_RETURN(
      LoadedGraph pruned,
      source_.importer.Prune(graph.traces[trace].name, TensorsOf(info.inputs),
                             TensorsOf(info.outputs), specs));
  if (pruned.function->num_results() != info.outputs.size() ||
      specs.size() != info.inputs.size()) {
    return InvalidArgument("not all of its inputs and outputs are tensors");
  }
  return std::move(pruned.function);
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelContents>> ReadGraphModel(
    const ModelSource& source) {
  TFN_ASSIGN_OR_RETURN(NodeIndex index,
                       NodeIndex::Of(source.meta.graph_def().node()));
  auto model = std::make_unique<GraphModel>(source, std::move(index));
  TFN_RETURN_IF_ERROR(model->Read());
  return model;
}

}  // namespace tfn
