#include "core/serialize/saved_model/saved_gradients.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/serialize/import/plan.h"
#include "core/serialize/wire/attr_proto.h"

namespace tfn {
namespace {

class Binder {
 public:
  Binder(const ModelSource& source, const ObjectGraph& graph)
      : proto_(source.meta.object_graph_def()),
        graph_(graph),
        work_left_(source.options.limits.max_nodes) {
    absl::flat_hash_map<std::string_view, int> traces;
    for (int i = 0; i < proto_.concrete_functions_size(); ++i) {
      traces[proto_.concrete_functions(i).key()] = i;
    }
    for (const auto& each : source.library.registered_gradients()) {
      const auto found = traces.find(each.gradient_func());
      if (found != traces.end())
        by_type_[each.registered_op_type()] = found->second;
    }
  }

  absl::StatusOr<FileGradient> Bind(const wire::FunctionDef& function,
                                    wire::NodeDef& node, std::string_view type);

 private:
  bool Has(const wire::FunctionDef& function, std::string_view tensor);

  const wire::SavedObjectGraph& proto_;
  const ObjectGraph& graph_;
  int64_t work_left_;
  absl::flat_hash_map<std::string_view, int> by_type_;  // To traces.
  const wire::FunctionDef* indexed_ = nullptr;
  absl::flat_hash_set<std::string_view> names_;
};

bool Binder::Has(const wire::FunctionDef& function, std::string_view tensor) {
  if (std::exchange(indexed_, &function) != &function) {
    names_.clear();
    for (const auto& arg : function.signature().input_arg())
      names_.insert(arg.name());
    for (const auto& node : function.node_def()) names_.insert(node.name());
  }
  const absl::StatusOr<TensorName> name = TensorName::Parse(tensor);
  return name.ok() && !name->is_control && names_.contains(name->node);
}

absl::StatusOr<FileGradient> Binder::Bind(const wire::FunctionDef& function,
                                          wire::NodeDef& node,
                                          std::string_view type) {
  const auto found = by_type_.find(type);
  if (found == by_type_.end()) return absl::NotFoundError("it was not saved");
  const auto& entry = proto_.concrete_functions(found->second);
  const std::vector<const SavedNest*> leaves =
      work_left_ < 0 ? std::vector<const SavedNest*>()
                     : graph_.traces[found->second].outputs.Leaves();
  work_left_ -= std::ssize(leaves) + entry.value().bound_inputs_size();
  if (work_left_ < 0) return absl::ResourceExhaustedError("there are too many");

  FileGradient gradient = {.function = entry.key()};
  for (const SavedNest* leaf : leaves) {
    if (leaf->kind == SavedNest::Kind::kUnsupported) {
      return Unimplemented("it gives ", leaf->text);
    }
    gradient.gives.push_back(leaf->kind == SavedNest::Kind::kSpec);
  }
  std::vector<std::string_view> more_inputs;
  for (const int bound : entry.value().bound_inputs()) {
    if (gradient.bound.emplace_back(graph_.objects[bound].value)) continue;
    const auto& tensor = proto_.nodes(bound).captured_tensor();
    if (tensor.concrete_function() != function.signature().name() ||
        !Has(function, tensor.name())) {
      return Unimplemented("it uses a tensor from outside its function");
    }
    more_inputs.push_back(tensor.name());
  }
  for (const std::string_view input : more_inputs) node.add_input(input);
  // It lists the dtypes of the inputs that there were.
  for (wire::AttrEntry& attr : *node.mutable_attr()) {
    if (attr.key() == "T") attr.set_key("_T");
  }
  return gradient;
}

}  // namespace

void BindSavedGradients(const ModelSource& source, const ObjectGraph& graph) {
  Binder binder(source, graph);
  for (wire::FunctionDef& function : *source.library.mutable_function()) {
    for (wire::NodeDef& node : *function.mutable_node_def()) {
      if (node.op() != "IdentityN") continue;
      if (const auto* type = FindAttr(node.attr(), "_gradient_op_type")) {
        source.importer.BindGradient(node,
                                     binder.Bind(function, node, type->s()));
      }
    }
  }
}

}  // namespace tfn
