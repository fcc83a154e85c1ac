#include "core/serialize/library.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/serialize/attr_proto.h"
#include "core/serialize/file_ops.h"

namespace tfn {
namespace {

constexpr std::string_view kLackIndent = "\n  ";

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

}  // namespace

class Library::Survey {
 public:
  // Of a plan with all its calls written out.
  struct Extent {
    int64_t nodes = 0;
    int depth = 0;
  };

  explicit Survey(Library& library)
      : library_(library), options_(library.options_) {}

  absl::StatusOr<Extent> OfPlan(const Plan& plan, std::string_view function,
                                int depth);
  absl::StatusOr<Extent> OfCall(std::string_view name, int depth);
  absl::Status Verdict() const;

 private:
  struct Users {
    std::string first;
    int64_t count = 0;
  };

  Library& library_;
  const LoadOptions& options_;
  // Nothing for a function whose survey is under way.
  absl::flat_hash_map<std::string_view, std::optional<Extent>> extents_;
  std::map<std::string, Users> lacks_;
  absl::Status fault_;
};

absl::StatusOr<Library::Survey::Extent> Library::Survey::OfCall(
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
  if (depth > options_.max_nesting) return TooDeepError(options_);
  Function& function = found->second;
  if (!function.plan) {
    absl::StatusOr<Plan> plan = MakePlan(*function.def, options_);
    if (!plan.ok()) return Prefixed("function " + Quoted(name), plan.status());
    function.plan = *std::move(plan);
  }
  TFN_ASSIGN_OR_RETURN(const Extent extent,
                       OfPlan(*function.plan, name, depth));
  extents_[name] = extent;
  return extent;
}

absl::StatusOr<Library::Survey::Extent> Library::Survey::OfPlan(
    const Plan& plan, std::string_view function, int depth) {
  fault_.Update(plan.fault);
  Extent extent;
  for (const Plan::Step& step : plan.steps) {
    if (!step.runs) continue;
    const wire::NodeDef& node = *step.node;
    const OpDef* const op = FindFileOp(node.op());
    std::vector<std::string_view> callees;
    if (op == nullptr && library_.Find(node.op()) != nullptr) {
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
      TFN_ASSIGN_OR_RETURN(const Extent inner, OfCall(callee, depth + 1));
      extent.depth = std::max(extent.depth, inner.depth + 1);
      extent.nodes += inner.nodes;
      if (extent.nodes > options_.max_nodes) break;
    }
    if (extent.nodes > options_.max_nodes) return TooManyNodesError(options_);
  }
  extent.depth += plan.depth;
  if (extent.depth > options_.max_nesting) return TooDeepError(options_);
  return extent;
}

absl::Status Library::Survey::Verdict() const {
  // These come first, as an op that we lack may well explain a fault.
  if (lacks_.empty()) return fault_;
  const auto describe = [](std::string* out, const auto& lack) {
    const Users& users = lack.second;
    absl::StrAppend(out, kLackIndent, lack.first, " (node ", users.first);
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

std::vector<std::string> LacksListedIn(const absl::Status& status) {
  if (!absl::IsUnimplemented(status)) return {};
  std::vector<std::string> lacks =
      absl::StrSplit(status.message(), kLackIndent);
  lacks.erase(lacks.begin());
  for (std::string& lack : lacks) lack = lack.substr(0, lack.find('\n'));
  return lacks;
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

absl::Status Library::Admit(const Plan& plan) {
  const std::lock_guard lock(mutex_);
  Survey survey(*this);
  TFN_RETURN_IF_ERROR(survey.OfPlan(plan, "", 0).status());
  return survey.Verdict();
}

absl::Status Library::Admit(std::string_view function) {
  const std::lock_guard lock(mutex_);
  Survey survey(*this);
  TFN_RETURN_IF_ERROR(survey.OfCall(function, 1).status());
  return survey.Verdict();
}

}  // namespace tfn
