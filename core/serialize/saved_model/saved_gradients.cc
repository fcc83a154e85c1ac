#include "core/serialize/saved_model/saved_gradients.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/serialize/import/plan.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"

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
  if (found == by_type_.end()) return UnsavedGradientError();
  const auto& entry = proto_.concrete_functions(found->second);
  const std::vector<const SavedNest*> leaves =
      work_left_ < 0 ? std::vector<const SavedNest*>()
                     : graph_.traces[found->second].outputs.Leaves();
  work_left_ -= std::ssize(leaves) + entry.value().bound_inputs_size();
  if (work_left_ < 0) return absl::ResourceExhaustedError("there are too many");

  FileGradient gradient = {.function = entry.key()};
  if (const auto* const roles = FindAttr(node.attr(), kInputRolesAttr)) {
    TFN_ASSIGN_OR_RETURN(gradient,
                         FileGradient::WithRoles(entry.key(), roles->s()));
  } else {
    for (const SavedNest* leaf : leaves) {
      if (leaf->kind == SavedNest::Kind::kUnsupported) {
        return Unimplemented("it gives ", leaf->text);
      }
      gradient.gives.push_back(leaf->kind == SavedNest::Kind::kSpec);
    }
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

// Unlike a function of the user's, this one may take and give lists.
void EncodeSpec(const TensorSpec& spec, wire::StructuredValue& value) {
  wire::StructuredValue::Spec& proto = *value.mutable_tensor_spec_value();
  proto.set_dtype(EncodeDType(spec.dtype));
  EncodeShape(spec.shape, *proto.mutable_shape());
}

}  // namespace

void WriteSavedGradient(const WrittenGradient& gradient,
                        const absl::flat_hash_map<const void*, int>& numbers,
                        wire::SavedObjectGraph& proto) {
  wire::SavedObjectGraph::TraceEntry& entry = *proto.add_concrete_functions();
  entry.set_key(gradient.function);
  wire::SavedTraceDef& def = *entry.mutable_value();
  auto& call =
      *def.mutable_canonicalized_input_signature()->mutable_tuple_value();
  auto& arguments = *call.add_values()->mutable_tuple_value();
  call.add_values()->mutable_dict_value();
  auto& results = *def.mutable_output_signature()->mutable_list_value();
  for (size_t i = 0; i < gradient.seeds.size(); ++i) {
    EncodeSpec(gradient.seeds[i], *arguments.add_values());
    if (gradient.gives[i]) {
      EncodeSpec(gradient.seeds[i], *results.add_values());
    } else {
      results.add_values()->mutable_none_value();
    }
  }
  for (const WrittenGradient::Bound& bound : gradient.bound) {
    if (const auto* const variable = std::get_if<Tensor>(&bound)) {
      def.add_bound_inputs(numbers.at(variable->identity()));
      continue;
    }
    def.add_bound_inputs(proto.nodes_size());
    auto& tensor = *proto.add_nodes()->mutable_captured_tensor();
    tensor.set_name(std::get<std::string>(bound));
    tensor.set_concrete_function(gradient.scope);
  }
}

void BindSavedGradients(const ModelSource& source, const ObjectGraph& graph) {
  Binder binder(source, graph);
  for (wire::FunctionDef& function : *source.library.mutable_function()) {
    for (wire::NodeDef& node : *function.mutable_node_def()) {
      if (node.op() != "IdentityN") continue;
      if (const auto* type = FindAttr(node.attr(), kGradientTypeAttr)) {
        source.importer.BindGradient(node,
                                     binder.Bind(function, node, type->s()));
      }
    }
  }
}

}  // namespace tfn
