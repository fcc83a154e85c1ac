// A SavedModel has its functions once, in the library, and two views of them:
// the objects, and a graph with a node for each variable and each signature.

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "core/ops/lookup/table.h"
#include "core/serialize/checkpoint/checkpoint.h"
#include "core/serialize/checkpoint/object_proto.h"
#include "core/serialize/export/graph_writer.h"
#include "core/serialize/export/loop_counters.h"
#include "core/serialize/saved_model/composite_tensors.h"
#include "core/serialize/saved_model/model_folder.h"
#include "core/serialize/saved_model/nest_proto.h"
#include "core/serialize/saved_model/saved_gradients.h"
#include "core/serialize/saved_model/saved_model.h"
#include "core/serialize/saved_model/saved_tables.h"
#include "core/serialize/saved_model/saved_traces.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/message.h"
#include "core/serialize/wire/node_writer.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/tensor/variable.h"
#include "google/protobuf/arena.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;
using enum SavedObject::Kind;

// Gives each name once, with a number after it if need be.
class Names {
 public:
  std::string Take(const std::string& stem, std::string_view suffix = "") {
    int& count = counts_[stem];
    while (true) {
      std::string name = count == 0 ? absl::StrCat(stem, suffix)
                                    : absl::StrCat(stem, "_", count, suffix);
      ++count;
      if (taken_.insert(name).second) return name;
    }
  }

 private:
  std::map<std::string, int> counts_;
  std::set<std::string> taken_;
};

void SetDTypes(wire::NodeDef& node, std::string_view attr,
               absl::Span<const DType> dtypes) {
  auto& list = *SetAttr(*node.mutable_attr(), attr).mutable_list();
  for (const DType dtype : dtypes) list.add_type(EncodeDType(dtype));
}

class ModelWriter {
 public:
  ModelWriter(ObjectGraph& graph, wire::MetaGraphDef& meta)
      : graph_(graph), meta_(meta) {}

  absl::Status WriteFunctionsAndObjects();
  void WriteSignature(const std::string& name, int trace);
  void WriteSaver(const std::map<std::string, Tensor>& tensors);
  void WriteInitOp();

  // From each asset's name in the model to the file to copy.
  const std::map<std::string, std::string>& assets() const { return assets_; }

 private:
  wire::NodeDef& Add(std::string name, std::string_view op,
                     absl::Span<const std::string> inputs = {},
                     NamedAttrs attrs = {});
  std::string AddConstant(std::string name, const Tensor& value) {
    return Add(std::move(name), "Const", {},
               {{"dtype", value.dtype()}, {"value", value}})
        .name();
  }
  // Its inputs are `arguments`, and then what the trace captures.
  wire::NodeDef& AddCall(int trace, std::vector<std::string> arguments = {});
  int TraceOf(int function) const { return graph_.objects[function].traces[0]; }
  absl::Status BindCaptures();
  absl::Status WriteObject(int number, wire::SavedObjectDef& def);
  void WriteAsset(int number, wire::SavedObjectDef& def);
  void WriteTable(int number, wire::SavedObjectDef& def);

  ObjectGraph& graph_;
  wire::MetaGraphDef& meta_;
  Names node_names_;
  Names asset_names_;
  std::vector<std::string> functions_;   // By trace.
  std::vector<std::vector<int>> bound_;  // By trace, the objects that it takes.
  std::vector<std::string> nodes_;       // By object that has a `value`.
  // The object of each such value, by its identity.
  absl::flat_hash_map<const void*, int> numbers_;
  std::map<std::string, std::string> assets_;
  std::map<int, TableFunctions> tables_;
};

wire::NodeDef& ModelWriter::Add(std::string name, std::string_view op,
                                absl::Span<const std::string> inputs,
                                NamedAttrs attrs) {
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c) && c != '/'; }, '_');
  if (name.empty() || !absl::ascii_isalnum(name[0])) name.insert(0, "n");
  return AddNode(*meta_.mutable_graph_def()->mutable_node(),
                 node_names_.Take(name), op, inputs, attrs);
}

wire::NodeDef& ModelWriter::AddCall(int trace,
                                    std::vector<std::string> arguments) {
  const ConcreteFunction& function = *graph_.traces[trace].function;
  std::vector<DType> dtypes;
  for (const TensorSpec& spec : function.argument_specs())
    dtypes.push_back(spec.dtype);
  for (const int bound : bound_[trace]) {
    arguments.push_back(nodes_[bound]);
    dtypes.push_back(graph_.objects[bound].value.dtype());
  }
  wire::NodeDef& call =
      Add("StatefulPartitionedCall", "StatefulPartitionedCall", arguments);
  SetAttr(*call.mutable_attr(), "f")
      .mutable_func()
      ->set_name(functions_[trace]);
  SetDTypes(call, "Tin", dtypes);
  dtypes.clear();
  for (const Edge output : function.graph().outputs())
    dtypes.push_back(function.graph().info(output).dtype);
  SetDTypes(call, "Tout", dtypes);
  return call;
}

absl::Status ModelWriter::BindCaptures() {
  for (int i = 0; i < std::ssize(graph_.objects); ++i) {
    const Tensor& value = graph_.objects[i].value;
    if (value) numbers_.emplace(value.identity(), i);
  }
  for (const SavedTrace& trace : graph_.traces) {
    std::vector<int>& bound = bound_.emplace_back();
    for (const Value& capture : trace.function->closure().captures) {
      const Tensor& value = capture.tensor();
      if (value.dtype() == DType::kVariant) continue;
      const auto [number, is_new] = numbers_.emplace(
          value.identity(), static_cast<int>(graph_.objects.size()));
      if (const auto* const tag = capture.spec().object; is_new && tag) {
        return FailedPrecondition("`", trace.function->name(), "` uses ",
                                  tag->name, ", which no SavedModel can hold");
      }
      if (is_new && value.dtype() == DType::kResource) {
        return FailedPrecondition("`", trace.function->name(),
                                  "` uses the variable `",
                                  value.object<Variable>().name(),
                                  "`, which is not among what is saved");
      }
      if (is_new) graph_.objects.push_back({.kind = kConstant, .value = value});
      bound.push_back(number->second);
    }
  }
  return absl::OkStatus();
}

void ModelWriter::WriteTable(int number, wire::SavedObjectDef& def) {
  const TableFunctions& functions = tables_.at(number);
  def.mutable_resource();
  nodes_[number] = AddCall(TraceOf(functions.create)).name();
  if (functions.save < 0) return;
  wire::SavedObjectDef::SaveableEntry& entry = *def.add_saveable_objects();
  entry.set_key(graph_.objects[number].value.object<Table>().state_name());
  entry.mutable_value()->set_save_function(functions.save);
  entry.mutable_value()->set_restore_function(functions.restore);
}

void ModelWriter::WriteAsset(int number, wire::SavedObjectDef& def) {
  const std::string& path = graph_.objects[number].text;
  const std::string name = asset_names_.Take(
      fs::path(path).stem(), fs::path(path).extension().native());
  assets_[name] = path;
  def.mutable_asset()->set_asset_file_def_index(meta_.asset_file_def_size());
  wire::AssetFileDef& asset = *meta_.add_asset_file_def();
  asset.set_filename(name);
  nodes_[number] = AddConstant("asset_path", Tensor::Scalar(name));
  EncodeTensorInfo({.kind = SavedNest::Kind::kSpec,
                    .spec = {DType::kString, PartialShape::Scalar()}},
                   {nodes_[number] + ":0"}, *asset.mutable_tensor_info());
}

absl::Status ModelWriter::WriteObject(int number, wire::SavedObjectDef& def) {
  const SavedObject& object = graph_.objects[number];
  EncodeChildren(object, def);
  switch (object.kind) {
    case kVariable: {
      const Variable& variable = object.value.object<Variable>();
      wire::SavedObjectDef::Variable& saved = *def.mutable_variable();
      saved.set_dtype(EncodeDType(variable.dtype()));
      EncodeShape(variable.shape(), *saved.mutable_shape());
      saved.set_trainable(variable.trainable());
      wire::NodeDef& node =
          Add(variable.name(), "VarHandleOp", {},
              {{"dtype", variable.dtype()}, {"shape", variable.shape()}});
      SetAttr(*node.mutable_attr(), "shared_name").set_s(node.name());
      saved.set_name(variable.name());
      nodes_[number] = node.name();
      return absl::OkStatus();
    }
    case kConstant: {
      TFN_ASSIGN_OR_RETURN(const Tensor value, object.value.In(nullptr));
      nodes_[number] = AddConstant("Const", value);
      def.mutable_constant()->set_operation(nodes_[number]);
      return absl::OkStatus();
    }
    case kAsset:
      WriteAsset(number, def);
      return absl::OkStatus();
    case kFunction:
      for (const int trace : object.traces) {
        def.mutable_function()->add_concrete_functions(functions_[trace]);
      }
      return EncodeParameters(
          object.parameters.value_or(SavedParameters{
              .more_positional = "args", .more_keywords = "kwargs"}),
          *def.mutable_function()->mutable_function_spec());
    case kConcreteFunction: {
      if (object.traces.size() != 1) {
        return InvalidArgument("a concrete function must have one trace");
      }
      auto& bare = *def.mutable_bare_concrete_function();
      bare.set_concrete_function_name(functions_[object.traces[0]]);
      for (const std::string& key : object.keywords) {
        bare.add_argument_keywords(key);
      }
      bare.set_allowed_positional_arguments(object.max_positional);
      if (!object.parameters) return absl::OkStatus();
      return EncodeParameters(*object.parameters,
                              *bare.mutable_function_spec());
    }
    case kResource:
      WriteTable(number, def);
      return absl::OkStatus();
    case kUnsupported:
      return Unimplemented("tracefn cannot save ", object.text);
    default:
      wire::SavedObjectDef::UserObject& user = *def.mutable_user_object();
      user.set_identifier(
          std::ranges::find(kContainerNames, object.kind, &ContainerName::kind)
              ->identifier);
      user.mutable_version()->set_producer(1);
      user.mutable_version()->set_min_consumer(1);
      return absl::OkStatus();
  }
}

absl::Status ModelWriter::WriteFunctionsAndObjects() {
  TFN_ASSIGN_OR_RETURN(tables_, AddTableFunctions(graph_));
  std::vector<ConcreteFunctionPtr> functions;
  for (SavedTrace& trace : graph_.traces) {
    TFN_RETURN_IF_ERROR(Canonicalize(trace));
    functions.push_back(trace.function);
  }
  TFN_ASSIGN_OR_RETURN(WrittenFunctions library,
                       WriteFunctions(functions, *meta_.mutable_graph_def()));
  functions_ = std::move(library.names);
  AddLoopCounters(*meta_.mutable_graph_def()->mutable_library());
  TFN_RETURN_IF_ERROR(BindCaptures());

  wire::SavedObjectGraph& proto = *meta_.mutable_object_graph_def();
  nodes_.resize(graph_.objects.size());
  for (int i = 0; i < std::ssize(graph_.objects); ++i) {
    if (absl::Status status = WriteObject(i, *proto.add_nodes());
        !status.ok()) {
      return Prefixed(absl::StrCat("`", ObjectPaths(graph_.objects).Of(i), "`"),
                      status);
    }
  }
  std::set<std::string_view> makers;
  for (const auto& [i, table] : tables_)
    makers.insert(functions_[TraceOf(table.create)]);
  std::set<std::string_view> written;
  for (size_t i = 0; i < functions_.size(); ++i) {
    if (!written.insert(functions_[i]).second) continue;
    wire::SavedObjectGraph::TraceEntry& entry = *proto.add_concrete_functions();
    entry.set_key(functions_[i]);
    wire::SavedTraceDef& def = *entry.mutable_value();
    def.mutable_bound_inputs()->Add(bound_[i].begin(), bound_[i].end());
    const SavedTrace& trace = graph_.traces[i];
    absl::Status status =
        EncodeNest(trace.inputs, *def.mutable_canonicalized_input_signature());
    status.Update(EncodeNest(trace.outputs, *def.mutable_output_signature()));
    TFN_RETURN_IF_ERROR(Prefixed(
        absl::StrCat("cannot save `", trace.function->name(), "`"), status));
  }
  // EncodeNest refuses handles, which no function of a user may give.
  for (auto& entry : *proto.mutable_concrete_functions()) {
    if (!makers.contains(entry.key())) continue;
    entry.mutable_value()
        ->mutable_output_signature()
        ->mutable_tensor_spec_value()
        ->set_dtype(wire::DT_RESOURCE);
  }
  for (const WrittenGradient& gradient : library.gradients)
    WriteSavedGradient(gradient, numbers_, proto);
  return absl::OkStatus();
}

void ModelWriter::WriteSignature(const std::string& name, int trace) {
  auto& entry = *meta_.add_signature_def();
  entry.set_key(name);
  wire::SignatureDef& def = *entry.mutable_value();
  def.set_method_name("tensorflow/serving/predict");
  std::vector<std::string> inputs;
  for (const SavedNest* leaf : graph_.traces[trace].inputs.Leaves()) {
    inputs.push_back(
        Add(absl::StrCat(name, "_", leaf->text), "Placeholder", {},
            {{"dtype", leaf->spec.dtype}, {"shape", leaf->spec.shape}})
            .name());
    wire::SignatureDef::Entry& input = *def.add_inputs();
    input.set_key(leaf->text);
    EncodeTensorInfo(*leaf, {inputs.back() + ":0"}, *input.mutable_value());
  }
  wire::NodeDef& call = AddCall(trace, std::move(inputs));
  auto& shapes =
      *SetAttr(*call.mutable_attr(), "_output_shapes").mutable_list();
  for (const SavedNest& value : graph_.traces[trace].outputs.parts) {
    std::vector<std::string> tensors;
    for (const SavedNest* leaf : value.Leaves()) {
      tensors.push_back(absl::StrCat(call.name(), ":", shapes.shape_size()));
      EncodeShape(leaf->spec.shape, *shapes.add_shape());
    }
    wire::SignatureDef::Entry& output = *def.add_outputs();
    output.set_key(value.text);
    EncodeTensorInfo(value, tensors, *output.mutable_value());
  }
}

void ModelWriter::WriteSaver(const std::map<std::string, Tensor>& tensors) {
  const ObjectPaths paths(graph_.objects);
  std::vector<std::string> keys;
  std::vector<std::string> handles;
  std::vector<std::string> values;
  std::vector<DType> dtypes;
  for (int i = 0; i < std::ssize(graph_.objects); ++i) {
    if (graph_.objects[i].kind != kVariable) continue;
    keys.push_back(CheckpointKey(paths, i));
    handles.push_back(nodes_[i]);
    dtypes.push_back(graph_.objects[i].value.object<Variable>().dtype());
    values.push_back(Add(nodes_[i] + "/Read/ReadVariableOp", "ReadVariableOp",
                         {nodes_[i]}, {{"dtype", dtypes.back()}})
                         .name());
  }
  std::vector<std::string> tables;
  for (const auto& [i, functions] : tables_) {
    if (functions.save < 0) continue;
    const Table& table = graph_.objects[i].value.object<Table>();
    const std::string key =
        absl::StrCat(paths.Of(i), "/.ATTRIBUTES/", table.state_name());
    const Table::Type& type = table.type();
    const std::string all =
        Add("save/LookupTableExportV2", "LookupTableExportV2", {nodes_[i]},
            {{"Tkeys", type.key_dtype}, {"Tvalues", type.value_dtype}})
            .name();
    tables.push_back(nodes_[i]);
    keys.insert(keys.end(), {key + "-keys", key + "-values"});
    values.insert(values.end(), {all, all + ":1"});
    dtypes.insert(dtypes.end(), {type.key_dtype, type.value_dtype});
  }
  keys.emplace_back(kObjectGraphKey);
  values.push_back(AddConstant("save/objects", tensors.at(keys.back())));
  dtypes.push_back(DType::kString);

  const std::string file =
      Add("saver_filename", "Placeholder", {},
          {{"dtype", DType::kString}, {"shape", PartialShape::Scalar()}})
          .name();
  std::vector<std::string> inputs = {
      file, AddConstant("save/tensor_names", Tensor::Vector<std::string>(keys)),
      AddConstant(
          "save/shape_and_slices",
          Tensor::Vector<std::string>(std::vector<std::string>(keys.size())))};
  wire::NodeDef& restore = Add("save/RestoreV2", "RestoreV2", inputs);
  SetDTypes(restore, "dtypes", dtypes);
  std::vector<std::string> assignments;
  for (size_t i = 0; i < handles.size(); ++i) {
    assignments.push_back(
        "^" + Add("save/AssignVariableOp", "AssignVariableOp",
                  {handles[i], absl::StrCat(restore.name(), ":", i)},
                  {{"dtype", dtypes[i]}})
                  .name());
  }
  for (size_t i = handles.size(); const std::string& table : tables) {
    assignments.push_back("^" +
                          Add("save/LookupTableImportV2", "LookupTableImportV2",
                              {table, absl::StrCat(restore.name(), ":", i),
                               absl::StrCat(restore.name(), ":", i + 1)},
                              {{"Tin", dtypes[i]}, {"Tout", dtypes[i + 1]}})
                              .name());
    i += 2;
  }
  inputs.insert(inputs.end(), values.begin(), values.end());
  wire::NodeDef& save = Add("save/SaveV2", "SaveV2", inputs);
  SetDTypes(save, "dtypes", dtypes);

  wire::SaverDef& saver = *meta_.mutable_saver_def();
  saver.set_version(wire::SaverDef::V2);
  saver.set_filename_tensor_name(file + ":0");
  saver.set_restore_op_name(
      Add("save/restore_all", "NoOp", assignments).name());
  saver.set_save_tensor_name(Add("save/done", "Identity",
                                 {file, "^" + save.name()},
                                 {{"T", DType::kString}})
                                 .name() +
                             ":0");
}

void ModelWriter::WriteInitOp() {
  auto& entry = *meta_.add_signature_def();
  entry.set_key(kInitSignature);
  wire::SignatureDef::Entry& output = *entry.mutable_value()->add_outputs();
  output.set_key(kInitSignature);
  std::vector<std::string> fills;
  for (const auto& [i, functions] : tables_) {
    if (functions.save < 0)
      fills.push_back("^" + AddCall(TraceOf(functions.initialize)).name());
  }
  EncodeTensorInfo({SavedNest::Kind::kSpec},
                   {Add("NoOp", "NoOp", fills).name()},
                   *output.mutable_value());
}

}  // namespace

absl::Status SaveModel(ObjectGraph graph,
                       absl::Span<const NamedSignature> signatures,
                       std::string_view folder) {
  TFN_RETURN_IF_ERROR(CheckReferences(graph));
  if (graph.objects[0].Find(kSignaturesChild) >= 0) {
    return ValueError("the name `signatures` is reserved in what is saved");
  }
  const int map = graph.Add(0, std::string(kSignaturesChild), {kSignatures});
  for (const NamedSignature& signature : signatures) {
    TFN_RETURN_IF_ERROR(Prefixed(
        absl::StrCat("cannot save the signature `", signature.name, "`"),
        AddSignature(signature, map, graph)));
  }

  google::protobuf::Arena arena;
  auto& def = *google::protobuf::Arena::Create<wire::SavedModelDef>(&arena);
  def.set_saved_model_schema_version(1);
  wire::MetaGraphDef& meta = *def.add_meta_graphs();
  meta.mutable_meta_info_def()->add_tags("serve");
  // TensorFlow 1's loader needs a version, to tell which rules apply.
  meta.mutable_meta_info_def()->set_tensorflow_version("2.17.0+tracefn");
  ModelWriter writer(graph, meta);
  TFN_RETURN_IF_ERROR(writer.WriteFunctionsAndObjects());
  for (const auto& [name, function] : graph.objects[map].children) {
    writer.WriteSignature(name, graph.objects[function].traces[0]);
  }
  TFN_ASSIGN_OR_RETURN(const auto tensors, CheckpointTensors(graph));
  writer.WriteSaver(tensors);
  writer.WriteInitOp();
  if (def.ByteSizeLong() > kMaxMessageBytes) {
    return absl::ResourceExhaustedError(
        "a SavedModel's functions and constants cannot be 2 GiB or larger. "
        "Keep large tensors in variables.");
  }

  return WriteModelFolder(folder, def, tensors, writer.assets());
}

}  // namespace tfn
