#include "core/autodiff/graph_gradients.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/autodiff/nested.h"
#include "core/autodiff/record.h"
#include "core/autodiff/traced_ops.h"
#include "core/ops/array/array.h"

namespace tfn {
namespace {

// A graph that applies just this node to its inputs.
absl::StatusOr<GraphPtr> GraphOf(const TracedOp& op) {
  const Trace::Scope no_parent(nullptr);
  Trace trace(std::string(op.node->op->name));
  const Trace::Scope scope(&trace);
  Values inputs;
  for (const Edge edge : op.node->inputs)
    inputs.push_back(trace.AddKnownArgument(op.trace->graph()->info(edge)));
  TFN_ASSIGN_OR_RETURN(const Values outputs,
                       ApplyN(*op.node->op, inputs, op.node->named_attrs()));
  TFN_ASSIGN_OR_RETURN(Closure closure, trace.Finish(outputs));
  return std::move(closure.graph);
}

// Makes a node that holds code save what its gradient reads. It becomes a call
// with further outputs, so its effects happen once, and where they did.
absl::Status MakeSaving(const TracedOp& op, const Mask& tracked, Entry& entry) {
  TFN_ASSIGN_OR_RETURN(GraphPtr graph, GraphOf(op));
  entry.op = FindOp("StatefulPartitionedCall");
  entry.attrs = {{"f", std::move(graph)}};
  const Trace::Scope scope(op.trace);
  TFN_RETURN_IF_ERROR(ApplyForGradient(entry, tracked).status());
  const int32_t last = entry.outputs[0].edge().node;
  for (Values* values : {&entry.outputs, &entry.kept}) {
    for (Value& value : *values) {
      if (value.graph() == op.trace->graph() && value.edge().node == last)
        value = Value(value.graph(), {op.node->id, value.edge().index});
    }
  }
  op.trace->graph()->MoveLastNodeTo(op.node->id);
  return absl::OkStatus();
}

// The tapes and accumulators that are recording have not seen what the entry
// saves, and would take it for constant.
absl::Status ForbidSavedValues(const TracedOp& op, Entry& entry) {
  for (size_t i = op.outputs.size(); i < entry.outputs.size(); ++i) {
    TFN_ASSIGN_OR_RETURN(
        const Values same,
        ForbidGradient(
            {entry.outputs[i]}, op.inputs,
            Prefixed(op.node->origin.ToString(),
                     Unimplemented("a tape or an accumulator cannot "
                                   "differentiate what `gradients` gives for "
                                   "an op with effects. Use `gradients` for "
                                   "both orders, or a tape for both."))));
    entry.outputs[i] = same[0];
  }
  return absl::OkStatus();
}

bool GivesTheSameAgain(const TracedOp& op) {
  return op.node->effect == Effect::kNone ||
         (op.node->effect == Effect::kReads && op.trace == Trace::Current() &&
          !IsBeforeWrite(op));
}

// Applies the op again in sight of all that are recording, and passes the
// gradients of its outputs to the new ones.
absl::Status RecordAgain(const TracedOp& op, Record& record, Entry& entry) {
  record.Start();
  absl::StatusOr<Values> again = ApplyN(*entry.op, op.inputs, entry.attrs);
  record.Stop();
  TFN_ASSIGN_OR_RETURN(entry.inputs, std::move(again));
  entry.op = FindOp("IdentityN");
  entry.attrs.clear();
  return absl::OkStatus();
}

absl::StatusOr<Entry> EntryFor(const TracedOp& op, const Mask& tracked,
                               bool opaque, Record& record) {
  const Node& node = *op.node;
  const OriginScope origin(node.origin.source);
  Entry entry = {.op = node.op,
                 .attrs = node.named_attrs(),
                 .inputs = op.inputs,
                 .outputs = op.outputs,
                 .source = node.origin.source,
                 .device = node.device};
  const bool is_watched = Recorder::Current() != nullptr;
  if (FindCustomRule(entry.attrs) != nullptr) {
    TFN_RETURN_IF_ERROR(ApplyForGradient(entry, tracked).status());
    std::copy_n(op.outputs.begin(), entry.outputs.size(),
                entry.outputs.begin());
  } else if (HoldsCode(*node.op) && is_watched && GivesTheSameAgain(op)) {
    TFN_RETURN_IF_ERROR(RecordAgain(op, record, entry));
  } else if (HoldsCode(*node.op)) {
    TFN_RETURN_IF_ERROR(MakeSaving(op, tracked, entry));
    if (is_watched) TFN_RETURN_IF_ERROR(ForbidSavedValues(op, entry));
    entry.opaque = opaque;
    for (const Value& tensor : record.tensors()) {
      if (opaque && tensor.is_eager()) entry.closure.push_back(tensor);
    }
    // The values inside it are not the graph's, and so no sources.
    entry.made_from = nullptr;
  }
  MeasureLists(entry.inputs, entry);
  if (entry.outputs.size() > 1) MeasureLists(op.outputs, entry);
  return entry;
}

}  // namespace

absl::Status RecordFromGraph(GradientTape& tape, ValueSpan targets,
                             ValueSpan sources, ValueSpan stops) {
  if (Trace::Current() == nullptr) {
    return FailedPrecondition(
        "eager ops leave no graph to take gradients from. Use a GradientTape, "
        "or do it inside a traced function.");
  }
  for (const ValueSpan values : {targets, sources, stops})
    TFN_RETURN_IF_ERROR(StatusOf(values));
  absl::flat_hash_set<Value::Identity> stopped;
  for (const Value& value : stops) stopped.insert(value.identity());
  TFN_ASSIGN_OR_RETURN(const std::vector<TracedOp> ops,
                       OpsBehind(targets, [&](const Value& value) {
                         return IsDifferentiable(value.spec()) &&
                                !stopped.contains(value.identity()) &&
                                !StopsGradient(*value.node().op);
                       }));

  Record& record = tape.record();
  for (const Value& source : sources) record.Watch(source);
  for (const TracedOp& op : ops) {
    Mask tracked;
    for (const Value& input : op.inputs)
      tracked.push_back(record.Tracks(input));
    const bool opaque = IsOpaque(*op.node->op, op.node->named_attrs());
    if (!Any(tracked) && !opaque) continue;
    TFN_ASSIGN_OR_RETURN(Entry entry, EntryFor(op, tracked, opaque, record));
    // No gradient ever reaches the copy that stands for a stop.
    for (Value& output : entry.outputs) {
      if (stopped.contains(output.identity())) output = Identity(output);
    }
    record.Keep(std::make_shared<const Entry>(std::move(entry)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> Hessians(ValueSpan targets, ValueSpan sources) {
  GradientTape first({});
  TFN_RETURN_IF_ERROR(RecordFromGraph(first, targets, sources));
  TFN_ASSIGN_OR_RETURN(const Values gradients,
                       first.Gradient(targets, sources, {}, true));
  Values hessians;
  for (size_t i = 0; i < sources.size(); ++i) {
    GradientTape second({});
    TFN_RETURN_IF_ERROR(RecordFromGraph(second, {gradients[i]}, {sources[i]}));
    TFN_ASSIGN_OR_RETURN(const Values hessian,
                         second.Jacobian(gradients[i], {sources[i]}, true));
    hessians.push_back(hessian[0]);
  }
  return hessians;
}

}  // namespace tfn
