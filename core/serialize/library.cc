#include "core/serialize/library.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/serialize/attr_proto.h"
#include "core/serialize/file_ops.h"

namespace tfn {
namespace {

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

absl::Status TooDeepError(const LoadOptions& options) {
  return absl::ResourceExhaustedError(
      absl::StrCat("its functions are nested more than ", options.max_nesting,
                   " deep, which is the limit (max_nesting)"));
}

}  // namespace

absl::Status TooManyNodesError(const LoadOptions& options) {
  return absl::ResourceExhaustedError(absl::StrCat(
      "with its calls written out it has more than ", options.max_nodes,
      " nodes, which is the limit (max_nodes)"));
}

Library::Library(const wire::FunctionDefLibrary& functions,
                 const LoadOptions& options)
    : options_(options) {
  for (const wire::FunctionDef& def : functions.function()) {
    functions_[def.signature().name()].def = &def;
  }
}

const Library::Function* Library::Find(std::string_view name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : &found->second;
}

absl::StatusOr<Library::Extent> Library::SurveyCall(std::string_view name,
                                                    int depth) {
  const auto found = functions_.find(name);
  if (found == functions_.end()) {
    return InvalidArgument("there is no function ", Quoted(name));
  }
  Entry& entry = found->second;
  if (entry.extent) return *entry.extent;
  if (entry.is_open) {
    return InvalidArgument("the function ", Quoted(name),
                           " calls itself, directly or through others");
  }
  if (depth > options_.max_nesting) return TooDeepError(options_);
  entry.is_open = true;
  absl::StatusOr<Plan> plan = MakePlan(*entry.def);
  if (!plan.ok()) return Prefixed("function " + Quoted(name), plan.status());
  entry.plan = *std::move(plan);
  TFN_ASSIGN_OR_RETURN(entry.extent, Survey(entry.plan, name, depth));
  return *entry.extent;
}

absl::StatusOr<Library::Extent> Library::Survey(const Plan& plan,
                                                std::string_view function,
                                                int depth) {
  if (plan.cycle != nullptr) cycle_ = plan.cycle;
  Extent extent;
  for (const Plan::Step& step : plan.steps) {
    const wire::NodeDef& node = *step.node;
    const OpDef* const op = FindFileOp(node.op());
    std::vector<std::string_view> callees;
    if (op == nullptr && Find(node.op()) != nullptr) {
      callees = {node.op()};
    } else {
      if (op != nullptr) callees = CalleesOf(node, *op);
      for (const std::string& lack : LacksOf(node, op)) {
        Users& users = lacks_[lack];
        if (users.count++ > 0) continue;
        users.first = Quoted(node.name());
        if (depth > 0) absl::StrAppend(&users.first, " in ", Quoted(function));
      }
    }
    ++extent.nodes;
    for (std::string_view callee : callees) {
      TFN_ASSIGN_OR_RETURN(const Extent inner, SurveyCall(callee, depth + 1));
      extent.depth = std::max(extent.depth, inner.depth + 1);
      extent.nodes += inner.nodes;
      if (extent.nodes > options_.max_nodes) break;
    }
    if (extent.nodes > options_.max_nodes) return TooManyNodesError(options_);
  }
  if (extent.depth > options_.max_nesting) return TooDeepError(options_);
  return extent;
}

absl::Status Library::Admit(const Plan& plan) {
  TFN_RETURN_IF_ERROR(Survey(plan, "", 0).status());
  // These come first, as an op that we lack may well allow a cycle.
  if (!lacks_.empty()) {
    const auto describe = [](std::string* out, const auto& lack) {
      const Users& users = lack.second;
      absl::StrAppend(out, "\n  ", lack.first, " (node ", users.first);
      if (users.count > 1) {
        absl::StrAppend(out, " and ", users.count - 1, " more");
      }
      *out += ")";
    };
    return Unimplemented("the outputs need what tracefn does not support:",
                         absl::StrJoin(lacks_, "", describe),
                         "\nTo leave a node out, feed its results as inputs, "
                         "or choose other outputs.");
  }
  if (cycle_ != nullptr) {
    return InvalidArgument("node ", Quoted(cycle_->name()),
                           " depends on itself");
  }
  return absl::OkStatus();
}

}  // namespace tfn
