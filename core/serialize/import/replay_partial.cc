// Replays a function of which only some results are wanted. A node that tracefn
// cannot run gives an UNIMPLEMENTED error in place of its outputs, and so does
// each node that uses one. Only a wanted result makes that error count.

#include <algorithm>
#include <set>
#include <string>

#include "core/serialize/import/replay.h"
#include "core/serialize/import/support.h"
#include "core/serialize/wire/attr_proto.h"

namespace tfn {
namespace {

// Whether to leave the node out might lose a write to a variable or a table.
bool MayWriteState(const wire::NodeDef& node, const OpDef* op,
                   ValueSpan inputs) {
  const auto holds_graphs = [](const AttrDef& attr) {
    return attr.kind == AttrKind::kGraph || attr.kind == AttrKind::kGraphs;
  };
  if (op != nullptr && op->effect != Effect::kWrites && !op->expand &&
      std::ranges::none_of(op->attrs, holds_graphs)) {
    return false;
  }
  const wire::AttrValue* const read =
      FindAttr(node.attr(), "_read_only_resource_inputs");
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    if (inputs[i].dtype() == DType::kResource &&
        (read == nullptr || std::ranges::count(read->list().i(), i) == 0)) {
      return true;
    }
  }
  return false;
}

}  // namespace

absl::Status UnsupportedIn(ValueSpan values) {
  std::set<std::string> features;
  for (const Value& value : values) {
    if (value.ok()) continue;
    const std::vector<std::string> listed =
        UnsupportedFeaturesIn(value.status());
    if (listed.empty()) return value.status();
    features.insert(listed.begin(), listed.end());
  }
  if (features.empty()) return absl::OkStatus();
  return UnsupportedError({features.begin(), features.end()});
}

absl::StatusOr<Values> Replayer::RunOrSkip(const Plan::Step& step,
                                           const Values& inputs) {
  const wire::NodeDef& node = *step.node;
  const OpDef* const op = FindOp(node.op());
  const Library::Function* callee = state_.library.Find(node.op());
  Values missing = inputs;
  if (callee == nullptr) {
    for (const std::string& feature : UnsupportedFeatures(node, op)) {
      missing.emplace_back(UnsupportedError(
          {absl::StrCat(feature, " (node ", Quoted(node.name()), ")")}));
    }
  }
  if (op != nullptr && op->kind == OpKind::kCall &&
      missing.size() == inputs.size()) {
    TFN_ASSIGN_OR_RETURN(callee, Callee(node, "f"));
  }
  if (callee != nullptr && IsWrittenOut(node, *callee)) {
    TFN_RETURN_IF_ERROR(ChargeWork(step.weight));
    return InlinePartly(*callee, inputs);
  }
  absl::Status status = UnsupportedIn(missing);
  if (status.ok()) {
    absl::StatusOr<Values> outputs = RunNode(step, inputs);
    if (outputs.ok()) return outputs;
    status = outputs.status();
  }
  if (!absl::IsUnimplemented(status) || MayWriteState(node, op, inputs)) {
    return status;
  }
  return Values{status};
}

}  // namespace tfn
