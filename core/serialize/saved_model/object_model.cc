#include "core/serialize/saved_model/object_model.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/serialize/checkpoint/object_proto.h"
#include "core/serialize/saved_model/composite_tensors.h"
#include "core/serialize/saved_model/nest_proto.h"
#include "core/serialize/saved_model/saved_gradients.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

using enum SavedObject::Kind;
using Nest = SavedNest::Kind;

// "f", from "__inference_f_12".
std::string PlainName(std::string_view name) {
  if (absl::ConsumePrefix(&name, "__inference_")) {
    name = name.substr(0, name.rfind('_'));
  }
  return absl::CHexEscape(name);
}

// A function has no input for a variable that it was traced with twice, and
// results cannot be variables.
void MarkUnsupportedVariables(SavedTrace& trace) {
  const auto mark = [](const SavedNest* leaf, const char* what) {
    *const_cast<SavedNest*>(leaf) = {.kind = Nest::kUnsupported, .text = what};
  };
  absl::flat_hash_set<int64_t> seen;
  for (const SavedNest* leaf : trace.inputs.Leaves()) {
    if (leaf->spec.dtype == DType::kResource && leaf->kind == Nest::kSpec &&
        leaf->integer >= 0 && !seen.insert(leaf->integer).second) {
      mark(leaf, "the same variable as an earlier one");
    }
  }
  for (const SavedNest* leaf : trace.outputs.Leaves()) {
    if (leaf->spec.dtype == DType::kResource && leaf->kind == Nest::kSpec) {
      mark(leaf, "a variable");
    }
  }
}

void NumberSpecs(SavedNest& nest) {
  for (int64_t number = 0; const SavedNest* leaf : nest.Leaves()) {
    if (leaf->kind == Nest::kSpec) {
      const_cast<SavedNest*>(leaf)->integer = number++;
    }
  }
}

using PortEntries =
    google::protobuf::RepeatedPtrField<wire::SignatureDef::Entry>;

void NameTensors(const PortEntries& entries,
                 std::vector<SignatureInfo::Port>& ports) {
  absl::flat_hash_map<std::string, std::string> names;
  for (const auto& entry : entries) {
    names[entry.key()] = entry.value().name();
    const SavedNest whole =
        DecodeCompositeInfo(entry.value()).value_or(SavedNest());
    for (size_t i = 0; i < whole.parts.size(); ++i)
      names[KeyOfPart(entry.key(), whole, i)] = whole.parts[i].text;
  }
  for (SignatureInfo::Port& port : ports) port.tensor = names[port.key];
}

}  // namespace

absl::Status ObjectModel::Spend(int64_t items) {
  if (items > items_left_) {
    return PastLimit("its lists and signatures have too many items",
                     "max_nodes", source_.options.limits.max_nodes);
  }
  items_left_ -= items;
  return absl::OkStatus();
}

absl::Status ObjectModel::CheckConstantsFit() const {
  int64_t bytes = 0;
  const auto fits = [&](const auto&... protos) {
    return (((bytes += ExpandedBytes(protos)) <= allowance_) && ...);
  };
  const LoadLimits& limits = source_.options.limits;
  for (const auto& entry : proto_.concrete_functions()) {
    if (!fits(entry.value().canonicalized_input_signature(),
              entry.value().output_signature())) {
      return TooMuchExpandedError("function " + Quoted(entry.key()), bytes,
                                  limits);
    }
  }
  absl::flat_hash_set<const wire::AttrValue*> seen = {nullptr};
  for (int i = 0; i < proto_.nodes_size(); ++i) {
    const ObjectDef& node = proto_.nodes(i);
    const wire::FunctionSpec& spec =
        node.has_function() ? node.function().function_spec()
                            : node.bare_concrete_function().function_spec();
    const wire::AttrValue* const value =
        node.has_constant() ? ValueOfConstant(node.constant().operation())
                            : nullptr;
    if (!fits(spec.fullargspec(), spec.input_signature()) ||
        (seen.insert(value).second && !fits(value->tensor()))) {
      return TooMuchExpandedError(absl::StrCat("object ", i), bytes, limits);
    }
  }
  return absl::OkStatus();
}

const wire::AttrValue* ObjectModel::ValueOfConstant(
    std::string_view node) const {
  const auto found = constant_nodes_.find(node);
  return found == constant_nodes_.end()
             ? nullptr
             : FindAttr(found->second->attr(), "value");
}

absl::Status ObjectModel::ReadTrace(
    const wire::SavedObjectGraph::TraceEntry& entry) {
  traces_[entry.key()] = static_cast<int>(graph.traces.size());
  SavedTrace& trace = graph.traces.emplace_back();
  trace.name = PlainName(entry.key());
  const wire::SavedTraceDef& def = entry.value();
  TFN_ASSIGN_OR_RETURN(
      trace.inputs,
      DecodeNest(def.canonicalized_input_signature(), allowance_));
  TFN_ASSIGN_OR_RETURN(trace.outputs,
                       DecodeNest(def.output_signature(), allowance_));
  const std::vector<SavedNest>& call = trace.inputs.parts;
  // A function that was cut from a TensorFlow 1 graph has only its keywords.
  if (trace.inputs.kind != Nest::kNone &&
      (call.size() != 2 || call[1].kind != Nest::kDict ||
       (call[0].kind != Nest::kTuple && call[0].kind != Nest::kList))) {
    return InvalidArgument("its arguments are not those of a call");
  }
  if (trace.inputs.kind == Nest::kNone) {
    trace.inputs = CallOfKeywords({Nest::kDict});
    trace.inputs.parts[0].parts.push_back(
        {.kind = Nest::kUnsupported, .text = "arguments of unknown specs"});
  }
  MarkUnsupportedVariables(trace);
  NumberSpecs(trace.inputs);
  for (const int bound : def.bound_inputs()) {
    if (bound < 0 || bound >= proto_.nodes_size()) {
      return InvalidArgument("it uses object ", bound, ", which is not there");
    }
  }
  return absl::OkStatus();
}

absl::Status ObjectModel::AddTrace(const std::string& name,
                                   SavedObject& object) {
  const auto found = traces_.find(name);
  if (found == traces_.end()) {
    return InvalidArgument("there is no function ", Quoted(name));
  }
  object.traces.push_back(found->second);
  return absl::OkStatus();
}

absl::Status ObjectModel::ReadContainer(const ObjectDef& node,
                                        SavedObject& object) {
  for (const auto& [kind, identifier] : kContainerNames) {
    if (node.user_object().identifier() == identifier) object.kind = kind;
  }
  if (object.kind != kList && object.kind != kTuple) return absl::OkStatus();
  // A named tuple has each of its children under its field's name too.
  int32_t last = 0;
  std::erase_if(object.children, [&](const SavedObject::Child& child) {
    int32_t index = 0;
    if (!absl::SimpleAtoi(child.name, &index) || index < 0 ||
        child.name != absl::StrCat(index)) {
      return true;
    }
    last = std::max(last, index);
    return false;
  });
  return Spend(last);
}

absl::Status ObjectModel::ReadConstant(const std::string& node,
                                       SavedObject& object) {
  const wire::AttrValue* const value = ValueOfConstant(node);
  if (value == nullptr) {
    return InvalidArgument("there is no constant ", Quoted(node));
  }
  Tensor& tensor = constants_[node];
  if (!tensor) {
    TFN_ASSIGN_OR_RETURN(tensor, DecodeTensor(value->tensor(), allowance_));
  }
  object.kind = kConstant;
  object.value = tensor;
  return absl::OkStatus();
}

absl::Status ObjectModel::ReadObject(const ObjectDef& node,
                                     SavedObject& object) {
  DecodeChildren(node, object);
  const wire::FunctionSpec* parameters = nullptr;
  switch (node.kind_case()) {
    case ObjectDef::kUserObject:
      return ReadContainer(node, object);
    case ObjectDef::kConstant:
      return ReadConstant(node.constant().operation(), object);
    case ObjectDef::kVariable: {
      const ObjectDef::Variable& def = node.variable();
      TFN_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(def.dtype()));
      if (!IsIn(dtype, kData)) return Unimplemented("a variable of ", dtype);
      TFN_ASSIGN_OR_RETURN(PartialShape shape, DecodeShape(def.shape()));
      object.kind = kVariable;
      object.value = Variable::New(
          dtype, std::move(shape),
          {def.name().empty() ? "Variable"
                              : absl::Utf8SafeCHexEscape(def.name()),
           def.trainable()});
      return absl::OkStatus();
    }
    case ObjectDef::kAsset: {
      const int index = node.asset().asset_file_def_index();
      if (index < 0 || index >= source_.meta.asset_file_def_size()) {
        return InvalidArgument("there is no asset ", index);
      }
      object.kind = kAsset;
      TFN_ASSIGN_OR_RETURN(
          object.text, AssetPath(source_, source_.meta.asset_file_def(index)));
      return Spend(std::ssize(object.text) / 16);
    }
    case ObjectDef::kFunction:
      object.kind = kFunction;
      for (const std::string& name : node.function().concrete_functions()) {
        TFN_RETURN_IF_ERROR(AddTrace(name, object));
      }
      parameters = &node.function().function_spec();
      break;
    case ObjectDef::kBareConcreteFunction: {
      const ObjectDef::BareFunction& def = node.bare_concrete_function();
      object.kind = kConcreteFunction;
      TFN_RETURN_IF_ERROR(AddTrace(def.concrete_function_name(), object));
      TFN_RETURN_IF_ERROR(
          Spend(std::ssize(graph.traces[object.traces[0]].inputs.Leaves())));
      object.keywords.assign(def.argument_keywords().begin(),
                             def.argument_keywords().end());
      object.max_positional = def.allowed_positional_arguments();
      parameters = &def.function_spec();
      break;
    }
    case ObjectDef::kCapturedTensor:
      return Unimplemented("a tensor of another function");
    case ObjectDef::kResource:
      object.kind = kResource;
      return absl::OkStatus();
    case ObjectDef::KIND_NOT_SET:
      return Unimplemented("an object of an unknown kind");
  }
  if (parameters->has_fullargspec()) {
    TFN_ASSIGN_OR_RETURN(object.parameters,
                         DecodeParameters(*parameters, allowance_));
  }
  return absl::OkStatus();
}

absl::Status ObjectModel::ReadSignatures() {
  const int map = graph.objects[0].Find(kSignaturesChild);
  if (map < 0 || graph.objects[map].kind != kSignatures)
    return absl::OkStatus();
  absl::flat_hash_map<std::string_view, const wire::SignatureDef*> defs;
  for (const auto& entry : source_.meta.signature_def()) {
    defs[entry.key()] = &entry.value();
  }
  std::set<std::string_view> names;
  for (const auto& [name, number] : graph.objects[map].children) {
    const SavedObject& function = graph.objects[number];
    if (function.kind != kConcreteFunction || !names.insert(name).second) {
      return InvalidArgument("the signature ", Quoted(name),
                             " is no concrete function, or is there twice");
    }
    SignatureInfo& info = signatures.emplace_back(
        SignatureInfo{.name = name, .trace = function.traces[0]});
    SavedTrace& trace = graph.traces[info.trace];
    trace.name = absl::CHexEscape(name);
    const auto add = [&](auto& ports, const std::string& key,
                         const SavedNest& leaf) {
      ports.push_back({.key = key, .spec = leaf.spec});
      return Spend(1 + std::ssize(key) / 16);
    };
    const std::vector<const SavedNest*> leaves = trace.inputs.Leaves();
    TFN_RETURN_IF_ERROR(Spend(std::ssize(leaves)));
    for (const SavedNest* leaf : leaves) {
      if (leaf->kind != Nest::kSpec && leaf->kind != Nest::kUnsupported)
        continue;
      const size_t i = info.inputs.size();
      TFN_RETURN_IF_ERROR(
          add(info.inputs,
              i < function.keywords.size() ? function.keywords[i] : leaf->text,
              *leaf));
    }
    const SavedNest& outputs = trace.outputs;
    const bool is_flat =
        std::ranges::all_of(outputs.parts, [](const auto& part) {
          return part.kind == Nest::kSpec || part.kind == Nest::kUnsupported ||
                 IsSparseOrRagged(part);
        });
    if (outputs.kind != Nest::kDict || !is_flat) {
      return InvalidArgument("the signature ", Quoted(name),
                             " does not give a dict of tensors");
    }
    std::map<std::string_view, const SavedNest*> by_key;
    for (size_t i = 0; i < outputs.parts.size(); ++i)
      by_key[outputs.keys[i]] = &outputs.parts[i];
    for (const auto& [key, value] : by_key) {
      for (size_t i = 0; const SavedNest* leaf : value->Leaves()) {
        TFN_RETURN_IF_ERROR(
            add(info.outputs, KeyOfPart(key, *value, i++), *leaf));
      }
    }
    if (const wire::SignatureDef* const def = defs[name]) {
      NameTensors(def->inputs(), info.inputs);
      NameTensors(def->outputs(), info.outputs);
    }
  }
  return absl::OkStatus();
}

absl::Status ObjectModel::Read() {
  for (const wire::NodeDef& node : source_.meta.graph_def().node()) {
    if (node.op() == "Const") constant_nodes_[node.name()] = &node;
  }
  TFN_RETURN_IF_ERROR(CheckConstantsFit());
  for (const auto& entry : proto_.concrete_functions()) {
    TFN_RETURN_IF_ERROR(
        Prefixed("function " + Quoted(entry.key()), ReadTrace(entry)));
  }
  for (int i = 0; i < proto_.nodes_size(); ++i) {
    SavedObject& object = graph.objects.emplace_back();
    const absl::Status status = ReadObject(proto_.nodes(i), object);
    if (absl::IsUnimplemented(status)) {
      object.kind = kUnsupported;
      object.text = status.message();
    } else if (!status.ok()) {
      return Prefixed(absl::StrCat("object ", i), status);
    }
  }
  TFN_RETURN_IF_ERROR(CheckReferences(graph));
  BindSavedGradients(source_, graph);
  return ReadSignatures();
}

absl::StatusOr<std::unique_ptr<ModelContents>> ReadObjectModel(
    const ModelSource& source) {
  auto model = std::make_unique<ObjectModel>(source);
  TFN_RETURN_IF_ERROR(model->Read());
  return model;
}

}  // namespace tfn
