#include "core/serialize/import/endpoints.h"

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

constexpr size_t kMaxNamesListed = 20;

std::vector<bool> UsedNodes(const NodeIndex& index) {
  std::vector<bool> used(index.nodes().size());
  for (const wire::NodeDef& node : index.nodes()) {
    for (const std::string& input : node.input()) {
      const absl::StatusOr<TensorName> name = TensorName::Parse(input);
      const int place = name.ok() ? index.Find(name->node) : -1;
      if (place >= 0) used[place] = true;
    }
  }
  return used;
}

// The dtype that the nodes which use a tensor expect of it.
int ExpectedDType(const NodeIndex& index, const TensorName& tensor) {
  for (const wire::NodeDef& node : index.nodes()) {
    for (int i = 0; i < node.input_size(); ++i) {
      if (!absl::StartsWith(node.input(i), tensor.node)) continue;
      const absl::StatusOr<TensorName> name = TensorName::Parse(node.input(i));
      const OpDef* const op = FindOp(node.op());
      if (op == nullptr || !name.ok() || name->node != tensor.node ||
          name->index != tensor.index) {
        continue;
      }
      const std::optional<int> dtype =
          DeclaredDType(op->inputs, node.attr(), i);
      if (dtype && *dtype != wire::DT_INVALID) return *dtype;
    }
  }
  return wire::DT_INVALID;
}

absl::StatusOr<std::vector<TensorName>> ResolveNames(
    const NodeIndex& index, absl::Span<const std::string> names,
    bool are_outputs) {
  std::vector<TensorName> tensors;
  for (const std::string& text : names) {
    const auto refuse = [&](std::string_view reason) {
      const std::string_view role = are_outputs ? "output" : "input";
      const std::vector<std::string> suggestions =
          are_outputs ? FindOutputs(index).value_or(std::vector<std::string>())
                      : FindPlaceholders(index);
      return InvalidArgument(
          "the ", role, " ", Quoted(text), " ", reason, ".",
          suggestions.empty()
              ? ""
              : absl::StrCat(" The graph's own ", role, "s are ",
                             ListNames(suggestions), "."));
    };
    const absl::StatusOr<TensorName> name = TensorName::Parse(text);
    if (!name.ok() || (name->is_control && !are_outputs) ||
        !name->port.empty()) {
      return refuse("is no name of a tensor, like `x` or `x:0`");
    }
    const int place = index.Find(name->node);
    if (place < 0) return refuse("is not in the graph");
    const wire::NodeDef& node = index.nodes()[place];
    const OpDef* const op = FindOp(node.op());
    if (op != nullptr && !name->is_control &&
        !DeclaredDType(op->outputs, node.attr(), name->index)) {
      return refuse(absl::StrCat("is not among the results of its ", op->name));
    }
    tensors.push_back(*name);
  }
  return tensors;
}

// TensorFlow 1 makes nodes that mark each arm of a branch, used or not.
bool MarksArm(const NodeIndex& index, const wire::NodeDef& node) {
  if (RoleOf(node.op()) == Role::kSwitch) return true;
  if (node.op() != "Identity" || node.input().empty()) return false;
  const absl::StatusOr<TensorName> name = TensorName::Parse(node.input(0));
  const int place = name.ok() ? index.Find(name->node) : -1;
  return place >= 0 && RoleOf(index.nodes()[place].op()) == Role::kSwitch;
}

}  // namespace

std::string ListNames(absl::Span<const std::string> names) {
  std::string text;
  for (const std::string& name : names.subspan(0, kMaxNamesListed)) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", Quoted(name));
  }
  if (names.size() > kMaxNamesListed) {
    absl::StrAppend(&text, " and ", names.size() - kMaxNamesListed, " more");
  }
  return text;
}

std::vector<std::string> FindPlaceholders(const NodeIndex& index) {
  std::vector<std::string> names;
  for (const wire::NodeDef& node : index.nodes()) {
    if (KindOf(node) == OpKind::kInput) names.push_back(node.name());
  }
  return names;
}

absl::StatusOr<std::vector<std::string>> FindOutputs(const NodeIndex& index) {
  const std::vector<bool> used = UsedNodes(index);
  std::vector<std::string> names;
  for (std::string name = "Identity";;
       name = absl::StrCat("Identity_", names.size())) {
    const int place = index.Find(name);
    if (place < 0 || used[place]) break;
    names.push_back(name);
  }
  if (!names.empty()) return names;

  std::vector<std::string> exits;
  bool has_unknown_op = false;
  bool has_several_results = false;
  for (int i = 0; i < index.nodes().size(); ++i) {
    const wire::NodeDef& node = index.nodes()[i];
    if (used[i] || node.op() == "Const" || KindOf(node) == OpKind::kInput ||
        MarksArm(index, node))
      continue;
    // A loop has an Exit for each of its variables, wanted or not.
    if (RoleOf(node.op()) == Role::kExit) {
      exits.push_back(node.name());
      continue;
    }
    if (const OpDef* const op = FindOp(node.op())) {
      if (!DeclaredDType(op->outputs, node.attr(), 0)) continue;
      has_several_results |=
          RoleOf(node.op()) != Role::kMerge &&
          DeclaredDType(op->outputs, node.attr(), 1).has_value();
    } else {
      has_unknown_op = true;
    }
    names.push_back(node.name());
  }
  if (names.empty()) names = std::move(exits);
  if (names.empty()) {
    return InvalidArgument("name the outputs: no result is left unused");
  }
  if (has_several_results || (has_unknown_op && names.size() > 1)) {
    return InvalidArgument(
        "name the outputs, as it is not clear which are meant. Nothing uses ",
        ListNames(names), ".");
  }
  return names;
}

absl::StatusOr<std::vector<TensorName>> ResolveInputs(
    const NodeIndex& index, absl::Span<const std::string> names) {
  return ResolveNames(index, names, /*are_outputs=*/false);
}

absl::StatusOr<std::vector<TensorName>> ResolveOutputs(
    const NodeIndex& index, absl::Span<const std::string> names) {
  return ResolveNames(index, names, /*are_outputs=*/true);
}

absl::StatusOr<TensorSpec> SpecOfFeed(const NodeIndex& index,
                                      const TensorName& name,
                                      int producer_version) {
  const wire::NodeDef& node = index.nodes()[index.Find(name.node)];
  int dtype = wire::DT_INVALID;
  if (const OpDef* const op = FindOp(node.op())) {
    dtype = DeclaredDType(op->outputs, node.attr(), name.index).value_or(dtype);
  }
  if (dtype == wire::DT_INVALID) dtype = ExpectedDType(index, name);
  if (dtype == wire::DT_INVALID) {
    return InvalidArgument("neither its op, ", Quoted(node.op()),
                           ", nor a node that uses it tells its dtype");
  }
  TensorSpec spec;
  TFN_ASSIGN_OR_RETURN(spec.dtype, DecodeDType(dtype));
  const wire::AttrValue* const shape = FindAttr(node.attr(), "shape");
  if (spec.is_handle() || shape == nullptr || !shape->has_shape() ||
      !absl::StartsWith(node.op(), "Placeholder")) {
    return spec;
  }
  TFN_ASSIGN_OR_RETURN(spec.shape, DecodeShape(shape->shape()));
  if (node.op() == "Placeholder" && spec.shape.rank() == 0 &&
      !EmptyShapeIsScalar(producer_version)) {
    spec.shape = PartialShape();
  }
  return spec;
}

}  // namespace tfn
