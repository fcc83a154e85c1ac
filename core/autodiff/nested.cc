#include "core/autodiff/nested.h"

#include <algorithm>

namespace tfn {

const AttrValue& AttrOf(const Entry& entry, std::string_view name) {
  return std::ranges::find(entry.attrs, name, &NamedAttr::name)->value;
}

absl::StatusOr<Values> ApplyForGradient(Entry& entry,
                                        const std::vector<bool>& tracked) {
  const OpKind kind = entry.op->kind;
  if (kind == OpKind::kLoop) return ApplyLoop(entry, tracked);
  if (kind == OpKind::kCall || kind == OpKind::kIf || kind == OpKind::kCase)
    return ApplyBranches(entry, tracked);
  if (IsDifferentiableHostCode(*entry.op)) return ApplyHostFunction(entry);
  for (const auto& [name, value] : entry.attrs) {
    if (value.kind() == AttrKind::kCustomRule &&
        value.as<CustomRulePtr>() != nullptr) {
      return ApplyCustomRule(entry, value.as<CustomRulePtr>());
    }
  }
  TFN_ASSIGN_OR_RETURN(entry.outputs,
                       ApplyUnrecorded(*entry.op, entry.inputs, entry.attrs));
  return entry.outputs;
}

}  // namespace tfn
