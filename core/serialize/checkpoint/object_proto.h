// What the objects of a SavedModel and of a checkpoint have in common.

#ifndef CORE_SERIALIZE_CHECKPOINT_OBJECT_PROTO_H_
#define CORE_SERIALIZE_CHECKPOINT_OBJECT_PROTO_H_

#include <string_view>

#include "core/serialize/checkpoint/object_graph.h"
#include "core/serialize/wire/saved_model.pb.h"

namespace tfn {

// What a SavedModel calls the objects that are no more than their children. Any
// other name is read as the first.
struct ContainerName {
  SavedObject::Kind kind;
  std::string_view identifier;
};
inline constexpr ContainerName kContainerNames[] = {
    {SavedObject::Kind::kObject, "_generic_user_object"},
    {SavedObject::Kind::kList, "trackable_list_wrapper"},
    {SavedObject::Kind::kTuple, "trackable_tuple_wrapper"},
    {SavedObject::Kind::kDict, "trackable_dict_wrapper"},
    {SavedObject::Kind::kSignatures, "signature_map"},
};

inline constexpr std::string_view kSignaturesChild = "signatures";
inline constexpr std::string_view kInitSignature = "__saved_model_init_op";

template <typename Node>
void EncodeChildren(const SavedObject& object, Node& node) {
  for (const SavedObject::Child& child : object.children) {
    wire::ObjectReference& reference = *node.add_children();
    reference.set_node_id(child.object);
    reference.set_local_name(child.name);
  }
}

template <typename Node>
void DecodeChildren(const Node& node, SavedObject& object) {
  for (const wire::ObjectReference& child : node.children()) {
    object.children.push_back({child.local_name(), child.node_id()});
  }
  for (const wire::SlotReference& slot : node.slot_variables()) {
    object.slots.push_back({slot.original_variable_node_id(), slot.slot_name(),
                            slot.slot_variable_node_id()});
  }
}

}  // namespace tfn

#endif  // CORE_SERIALIZE_CHECKPOINT_OBJECT_PROTO_H_
