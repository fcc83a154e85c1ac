#include "core/serialize/import/import_state.h"

#include <mutex>
#include <utility>

#include "absl/strings/escaping.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/tensor/status.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

// TensorFlow's shared_name for a variable that is shared with no other node.
constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

// Equal for the nodes of one variable; empty if only this node can be. As in
// TensorFlow, a node of the graph that gives no name goes by its own.
std::string SharedName(const wire::NodeDef& node, const NodeIndex& graph) {
  const auto text = [&](std::string_view key) -> std::string_view {
    const wire::AttrValue* const attr = FindAttr(node.attr(), key);
    return attr != nullptr ? std::string_view(attr->s()) : "";
  };
  std::string_view name = text("shared_name");
  const int place = graph.Find(node.name());
  if (name.empty() && place >= 0 && &graph.nodes()[place] == &node) {
    name = node.name();
  }
  if (name.empty() || name == kAnonymous) return "";
  return absl::StrCat(text("container").size(), ":", text("container"), name);
}

absl::StatusOr<TensorSpec> DeclaredSpec(const wire::NodeDef& node) {
  const wire::AttrValue* const dtype = FindAttr(node.attr(), "dtype");
  if (dtype == nullptr) return InvalidArgument("attribute dtype is missing");
  TensorSpec spec;
  TFN_ASSIGN_OR_RETURN(spec.dtype, DecodeDType(dtype->type()));
  if (spec.is_handle()) return Unimplemented("a variable of ", spec.dtype);
  const wire::AttrValue* const shape = FindAttr(node.attr(), "shape");
  if (shape == nullptr) return spec;
  TFN_ASSIGN_OR_RETURN(spec.shape, DecodeShape(shape->shape()));
  // The oldest op writes an unknown shape as a scalar's.
  if (node.op() == "Variable" && spec.shape.rank() == 0) spec.shape = {};
  return spec;
}

}  // namespace

ImportState::ImportState(const wire::GraphDef& def, NodeIndex index,
                         const LoadLimits& limits)
    : def(def),
      index(std::move(index)),
      limits(limits),
      library(def.library(), this->limits),
      tables(this->index),
      allowance_(this->limits.max_expanded_bytes) {
  BindGradientsWithRoles();
}

void ImportState::BindGradientsWithRoles() {
  absl::flat_hash_map<std::string_view, std::string_view> functions;
  for (const auto& each : def.library().registered_gradients())
    functions[each.registered_op_type()] = each.gradient_func();
  if (functions.empty()) return;
  const auto bind = [&](const NodeDefs& nodes) {
    for (const wire::NodeDef& node : nodes) {
      if (node.op() != "IdentityN") continue;
      const auto* const type = FindAttr(node.attr(), kGradientTypeAttr);
      const auto* const roles = FindAttr(node.attr(), kInputRolesAttr);
      if (type == nullptr || roles == nullptr) continue;
      if (const auto found = functions.find(type->s());
          found != functions.end())
        gradients[&node] = FileGradient::WithRoles(found->second, roles->s());
    }
  };
  bind(def.node());
  for (const wire::FunctionDef& function : def.library().function())
    bind(function.node_def());
}

absl::StatusOr<AttrValue> ImportState::Decode(const wire::AttrValue& proto,
                                              AttrKind kind) {
  const std::lock_guard lock(mutex_);
  if (kind != AttrKind::kTensor) return DecodeAttr(proto, kind, allowance_);
  if (const auto kept = tensors_.find(&proto); kept != tensors_.end()) {
    return kept->second;
  }
  TFN_ASSIGN_OR_RETURN(AttrValue value, DecodeAttr(proto, kind, allowance_));
  tensors_.emplace(&proto, value);
  return value;
}

absl::StatusOr<Tensor> ImportState::VariableOf(const wire::NodeDef& node,
                                               bool trainable) {
  TFN_ASSIGN_OR_RETURN(const TensorSpec spec, DeclaredSpec(node));
  const std::lock_guard lock(mutex_);
  const std::string name = SharedName(node, index);
  Tensor& handle = name.empty() ? variables_[&node] : shared_variables_[name];
  if (!handle) {
    handle = Variable::New(spec.dtype, spec.shape,
                           {absl::CHexEscape(node.name()), trainable});
  }
  const auto& variable = handle.object<Variable>();
  if (variable.dtype() == spec.dtype &&
      variable.shape().Intersect(spec.shape)) {
    return handle;
  }
  return InvalidArgument("it is ", spec.ToString(),
                         ", but shares the variable `", variable.name(),
                         "`, which is ", variable.dtype(), variable.shape());
}

}  // namespace tfn
