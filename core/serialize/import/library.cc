#include "core/serialize/import/library.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/serialize/import/support.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/tensor/status.h"
#include "core/threads/stack.h"

namespace tfn {
namespace {

constexpr std::string_view kFeatureIndent = "\n  ";

// The functions that the attributes of `op` name.
std::vector<std::string_view> CalleesOf(const wire::NodeDef& node,
                                        const OpDef& op) {
  std::vector<std::string_view> names;
  for (const AttrDef& def : op.attrs) {
    if (def.kind != AttrKind::kGraph && def.kind != AttrKind::kGraphs) continue;
    const wire::AttrValue* const attr = FindAttr(node.attr(), def.name);
    if (attr == nullptr) continue;
    if (attr->has_func()) names.push_back(attr->func().name());
    for (const auto& func : attr->list().func()) names.push_back(func.name());
  }
  return names;
}

// The entries of a map may come in any order.
bool HaveSameNodes(const wire::FunctionDef& a, const wire::FunctionDef& b) {
  const auto canonical = [](wire::FunctionDef function) {
    const auto sort = [](auto& map) {
      std::stable_sort(map.pointer_begin(), map.pointer_end(),
                       [](auto* x, auto* y) { return x->key() < y->key(); });
    };
    function.clear_attr();
    function.DiscardUnknownFields();
    sort(*function.mutable_ret());
    sort(*function.mutable_control_ret());
    for (wire::NodeDef& node : *function.mutable_node_def()) {
      node.clear_device();
      sort(*node.mutable_attr());
    }
    return function.SerializeAsString();
  };
  return canonical(a) == canonical(b);
}

}  // namespace

class Library::Validator {
 public:
  // Of a plan with all its calls written out.
  struct Extent {
    int64_t nodes = 0;
    int depth = 0;
  };

  explicit Validator(Library& library)
      : library_(library), limits_(library.limits_) {}

  absl::StatusOr<Extent> OfPlan(const Plan& plan, std::string_view function,
                                int depth);
  absl::StatusOr<Extent> OfCall(std::string_view name, int depth);
  absl::Status Result() const;
  const absl::Status& fault() const { return fault_; }

 private:
  struct Users {
    std::string first;
    int64_t count = 0;
  };

  Library& library_;
  const LoadLimits& limits_;
  // Nullopt for a function that is still being checked.
  absl::flat_hash_map<std::string_view, std::optional<Extent>> extents_;
  std::map<std::string, Users> unsupported_;
  absl::Status fault_;
  int64_t expanded_ = 0;
};

absl::StatusOr<Library::Validator::Extent> Library::Validator::OfCall(
    std::string_view name, int depth) {
  const auto found = library_.functions_.find(name);
  if (found == library_.functions_.end()) {
    return InvalidArgument("there is no function ", Quoted(name));
  }
  if (const auto [seen, is_new] = extents_.try_emplace(name); !is_new) {
    if (seen->second) return *seen->second;
    return InvalidArgument("the function ", Quoted(name),
                           " calls itself, directly or through others");
  }
  if (depth > limits_.max_nesting) {
    return Prefixed("function " + Quoted(name), TooDeepError(limits_));
  }
  TFN_RETURN_IF_ERROR(CheckStack());
  Function& function = found->second;
  if (!function.plan) {
    absl::StatusOr<Plan> plan = MakePlan(*function.def, limits_);
    if (!plan.ok()) return Prefixed("function " + Quoted(name), plan.status());
    function.plan = *std::move(plan);
  }
  TFN_ASSIGN_OR_RETURN(const Extent extent,
                       OfPlan(*function.plan, name, depth));
  extents_[name] = extent;
  return extent;
}

absl::StatusOr<Library::Validator::Extent> Library::Validator::OfPlan(
    const Plan& plan, std::string_view function, int depth) {
  fault_.Update(plan.fault);
  // A call is work even if it has no nodes.
  Extent extent = {.nodes = (depth > 0) + std::ssize(plan.results) / 32};
  for (const Plan::Step& step : plan.steps) {
    if (!step.runs) continue;
    const wire::NodeDef& node = *step.node;
    const OpDef* const op = FindOp(node.op());
    std::vector<std::string_view> callees;
    if (op == nullptr && library_.Find(node.op()) != nullptr) {
      callees = {node.op()};
    } else {
      if (op != nullptr) callees = CalleesOf(node, *op);
      for (const std::string& feature : UnsupportedFeatures(node, op)) {
        Users& users = unsupported_[feature];
        if (users.count++ > 0) continue;
        users.first = Quoted(node.name());
        if (depth > 0) absl::StrAppend(&users.first, " in ", Quoted(function));
      }
    }
    for (const wire::AttrEntry& attr : node.attr()) {
      expanded_ += ExpandedBytes(attr.value().tensor());
      if (expanded_ > limits_.max_expanded_bytes) {
        return TooMuchExpandedError("node " + Quoted(node.name()), expanded_,
                                    limits_);
      }
    }
    extent.nodes += step.weight;
    for (std::string_view callee : callees) {
      TFN_ASSIGN_OR_RETURN(const Extent inner, OfCall(callee, depth + 1));
      extent.depth = std::max(extent.depth, inner.depth + 1);
      extent.nodes += inner.nodes;
      if (extent.nodes > limits_.max_nodes) break;
    }
    if (extent.nodes > limits_.max_nodes) {
      return Prefixed("node " + Quoted(node.name()),
                      TooManyNodesError(limits_));
    }
  }
  extent.depth += plan.depth;
  if (extent.depth > limits_.max_nesting) return TooDeepError(limits_);
  return extent;
}

absl::Status Library::Validator::Result() const {
  // These come first, as an unsupported op may well explain a fault.
  if (unsupported_.empty()) return fault_;
  std::vector<std::string> features;
  for (const auto& [feature, users] : unsupported_) {
    features.push_back(absl::StrCat(
        feature, " (node ", users.first,
        users.count > 1 ? absl::StrCat(" and ", users.count - 1, " more") : "",
        ")"));
  }
  return UnsupportedError(features);
}

absl::Status UnsupportedError(const std::vector<std::string>& features) {
  return Unimplemented("the outputs need what tracefn does not support:",
                       kFeatureIndent, absl::StrJoin(features, kFeatureIndent),
                       "\nTo leave a node out, feed its results as inputs, "
                       "or choose other outputs.");
}

std::vector<std::string> UnsupportedFeaturesIn(const absl::Status& status) {
  if (!absl::IsUnimplemented(status)) return {};
  std::vector<std::string> features =
      absl::StrSplit(status.message(), kFeatureIndent);
  features.erase(features.begin());
  for (std::string& feature : features)
    feature = feature.substr(0, feature.find('\n'));
  return features;
}

absl::Status CheckFunctionNames(const wire::FunctionDefLibrary& functions) {
  absl::flat_hash_map<std::string_view, const wire::FunctionDef*> last;
  for (const wire::FunctionDef& def : functions.function()) {
    const std::string& name = def.signature().name();
    if (FindOp(name) != nullptr) {
      return InvalidArgument("the function ", Quoted(name),
                             " has the name of an op");
    }
    const wire::FunctionDef* const twin = std::exchange(last[name], &def);
    if (twin != nullptr && !HaveSameNodes(*twin, def)) {
      return InvalidArgument("two different functions are called ",
                             Quoted(name));
    }
  }
  return absl::OkStatus();
}

Library::Library(const wire::FunctionDefLibrary& functions,
                 const LoadLimits& limits)
    : limits_(limits) {
  for (const wire::FunctionDef& def : functions.function()) {
    functions_[def.signature().name()].def = &def;
    for (const wire::NodeDef& node : def.node_def()) {
      has_boxes_ |= node.op() == "RaggedTensorToVariant" ||
                    node.op() == "RaggedTensorFromVariant";
    }
  }
  for (const auto& gradient : functions.gradient()) {
    const auto found = functions_.find(gradient.function_name());
    if (found != functions_.end()) found->second.has_own_gradient = true;
  }
}

const Library::Function* Library::Find(std::string_view name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : &found->second;
}

absl::StatusOr<int64_t> Library::Validate(const Plan& plan) {
  const std::lock_guard lock(mutex_);
  Validator validator(*this);
  TFN_ASSIGN_OR_RETURN(const Validator::Extent extent,
                       validator.OfPlan(plan, "", 0));
  TFN_RETURN_IF_ERROR(validator.Result());
  return extent.nodes;
}

absl::StatusOr<int64_t> Library::Validate(std::string_view function,
                                          bool allows_unsupported) {
  const std::lock_guard lock(mutex_);
  Validator validator(*this);
  TFN_ASSIGN_OR_RETURN(const Validator::Extent extent,
                       validator.OfCall(function, 1));
  if (!allows_unsupported || !validator.fault().ok()) {
    TFN_RETURN_IF_ERROR(validator.Result());
  }
  return extent.nodes;
}

}  // namespace tfn
