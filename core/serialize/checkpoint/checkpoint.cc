#include "core/serialize/checkpoint/checkpoint.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/strip.h"
#include "core/files/file.h"
#include "core/files/folder.h"
#include "core/serialize/checkpoint/object_proto.h"
#include "core/serialize/wire/coding.h"
#include "core/serialize/wire/message.h"
#include "core/serialize/wire/saved_model.pb.h"
#include "core/tensor/stateful_object.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kValueAttribute = "VARIABLE_VALUE";
// What old versions of Keras stored beside the values.
constexpr std::string_view kConfigAttribute = "OBJECT_CONFIG_JSON";

}  // namespace

std::string CheckpointKey(const ObjectPaths& paths, int variable) {
  return absl::StrCat(paths.Of(variable), "/.ATTRIBUTES/", kValueAttribute);
}

absl::StatusOr<std::map<std::string, Tensor>> CheckpointTensors(
    const ObjectGraph& graph) {
  TFN_RETURN_IF_ERROR(CheckReferences(graph));
  const ObjectPaths paths(graph.objects);
  std::map<std::string, Tensor> tensors;
  wire::TrackableObjectGraph proto;
  for (int i = 0; i < std::ssize(graph.objects); ++i) {
    const SavedObject& object = graph.objects[i];
    wire::TrackableObjectGraph::Object& node = *proto.add_nodes();
    EncodeChildren(object, node);
    if (StatefulObject* const stateful = StatefulObject::Behind(object.value)) {
      const std::string key =
          absl::StrCat(paths.Of(i), "/.ATTRIBUTES/", stateful->state_name());
      absl::StatusOr<StatefulObject::State> state = stateful->SaveState();
      TFN_RETURN_IF_ERROR(Prefixed(
          absl::StrCat("cannot save `", paths.Of(i), "`"), state.status()));
      for (auto& [end, value] : *state) tensors[key + end] = std::move(value);
      wire::TrackableObjectGraph::Attribute& attribute = *node.add_attributes();
      attribute.set_name(stateful->state_name());
      attribute.set_checkpoint_key(key);
    }
    if (object.kind != SavedObject::Kind::kVariable) continue;
    const Variable& variable = object.value.object<Variable>();
    const std::string key = CheckpointKey(paths, i);
    if (!paths.Reaches(i) || tensors.contains(key)) {
      return ValueError("variable `", variable.name(),
                        "` has no path of its own from the root");
    }
    TFN_ASSIGN_OR_RETURN(const Tensor value, variable.Read());
    TFN_ASSIGN_OR_RETURN(tensors[key], value.In(nullptr));
    wire::TrackableObjectGraph::Attribute& attribute = *node.add_attributes();
    attribute.set_name(kValueAttribute);
    attribute.set_full_name(variable.name());
    attribute.set_checkpoint_key(key);
  }
  tensors.emplace(kObjectGraphKey, Tensor::Scalar(proto.SerializeAsString()));
  return tensors;
}

absl::Status WriteCheckpoint(const ObjectGraph& graph,
                             std::string_view prefix) {
  TFN_ASSIGN_OR_RETURN(const auto tensors, CheckpointTensors(graph));
  return WriteBundle(prefix, tensors);
}

absl::StatusOr<std::unique_ptr<Bundle>> OpenCheckpoint(std::string_view path) {
  std::error_code error;
  const auto is_prefix = [&](std::string_view prefix) {
    return fs::exists(IndexPath(prefix), error);
  };
  if (fs::is_directory(path, error) && !is_prefix(path)) {
    std::unique_ptr<Bundle> bundle;
    absl::Status status = OpenOneVersion(
        [&] {
          return IndexPath(absl::StrCat(CurrentFolder(path, kModelFile),
                                        "/variables/variables"));
        },
        [&](const std::string& index, const InputFile&) -> absl::Status {
          TFN_ASSIGN_OR_RETURN(
              bundle, Bundle::Open(absl::StripSuffix(index, ".index")));
          return absl::OkStatus();
        });
    if (status.ok()) return bundle;
    if (!absl::IsNotFound(status)) return status;
  }
  for (const std::string_view prefix : {path, absl::StripSuffix(path, ".index"),
                                        path.substr(0, path.rfind(".data-"))}) {
    if (is_prefix(prefix)) return Bundle::Open(prefix);
  }
  return Bundle::Open(path);
}

absl::Status Restoration::ReadObjects() {
  using enum SavedObject::Kind;
  ObjectGraph graph;
  has_own_objects_ = bundle_->entries().contains(kObjectGraphKey);
  if (!has_own_objects_) {
    graph.objects.emplace_back();
    for (const auto& [key, entry] : bundle_->entries()) {
      graph.Add(0, key, {.kind = kVariable, .text = key});
    }
    objects_ = std::move(graph.objects);
    return absl::OkStatus();
  }
  TFN_ASSIGN_OR_RETURN(const Tensor bytes, bundle_->Read(kObjectGraphKey));
  wire::TrackableObjectGraph proto;
  TFN_RETURN_IF_ERROR(
      Prefixed("cannot read the checkpoint's list of objects",
               bytes.dtype() == DType::kString && bytes.num_elements() == 1
                   ? ParseInnerMessage(bytes.elements<std::string>()[0],
                                       bundle_->limits(), proto)
                   : DataLoss("it is not one string")));
  for (const wire::TrackableObjectGraph::Object& node : proto.nodes()) {
    SavedObject& object = graph.objects.emplace_back();
    DecodeChildren(node, object);
    for (const auto& attribute : node.attributes()) {
      if (attribute.name() == kConfigAttribute || object.kind == kVariable) {
        continue;
      }
      object.kind = attribute.name() == kValueAttribute ? kVariable : kResource;
      object.text = attribute.checkpoint_key();
    }
  }
  if (const absl::Status status = CheckReferences(graph); !status.ok()) {
    return DataLoss("in the checkpoint, ", status.message());
  }
  objects_ = std::move(graph.objects);
  return absl::OkStatus();
}

}  // namespace tfn
