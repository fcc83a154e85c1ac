#include "core/autodiff/record.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/autodiff/recorder_stack.h"
#include "core/ops/list/list.h"
#include "core/tensor/variable.h"
#include "core/threads/stack.h"
#include "core/trace/trace.h"

namespace tfn {

bool Any(const Mask& mask) {
  return std::find(mask.begin(), mask.end(), true) != mask.end();
}

void Merge(const Mask& more, Mask& mask) {
  for (size_t i = 0; i < more.size(); ++i) mask[i] = mask[i] || more[i];
}

Value Entry::LengthOf(const Value& list) const {
  for (const auto& [identity, length] : lengths) {
    if (identity == list.identity()) return length;
  }
  return {};
}

void MeasureLists(ValueSpan values, Entry& entry) {
  for (const Value& value : values) {
    if (value.dtype() != DType::kVariant || !value.spec().is_list() ||
        !entry.LengthOf(value).is_null())
      continue;
    const Unrecorded unrecorded;
    entry.lengths.emplace_back(value.identity(), ListLength(value));
  }
}

bool IsDifferentiable(const TensorSpec& spec) {
  if (!spec.is_handle()) return IsInexact(spec.dtype);
  return (spec.is_variable() || spec.is_list()) &&
         !IsIn(spec.inner, kData & ~kInexact);
}

void Record::Start() {
  if (stack_ == nullptr) stack_ = RecorderStack::Join(this);
}

void Record::Stop() {
  if (const std::shared_ptr<RecorderStack> stack = std::move(stack_))
    stack->Leave(this);
}

void Record::Clear() {
  tracked_.clear();
  variables_.clear();
  tensors_.clear();
  entries_.clear();
}

void Record::Watch(const Value& value) {
  if (!IsDifferentiable(value.spec())) return;
  if (tracked_.emplace(value.identity(), value).second)
    (value.dtype() == DType::kResource ? variables_ : tensors_)
        .push_back(value);
}

void Record::Keep(const std::shared_ptr<const Entry>& entry) {
  bool any = false;
  for (size_t i = 0; i < entry->outputs.size(); ++i) {
    const Value& output = entry->outputs[i];
    if (!entry->varies.empty() && !entry->varies[i]) continue;
    if (!IsDifferentiable(output.spec())) continue;
    tracked_.emplace(output.identity(), output);
    any = true;
  }
  if (any) entries_.push_back(entry);
}

bool Record::WouldTrack(const Value& value) const {
  const bool is_variable = value.is_variable();
  if (watching_ == Watching::kEverything)
    return is_variable || IsInexact(value.dtype());
  return watching_ == Watching::kTrainableVariables && is_variable &&
         (!value.is_eager() || value.tensor().object<Variable>().trainable());
}

absl::StatusOr<Values> Replay(const Graph& graph, ValueSpan inputs) {
  return Replay(graph, inputs, [](const Node& node, ValueSpan given) {
    return ApplyN(*node.op, given, node.named_attrs());
  });
}

absl::StatusOr<Values> Replay(
    const Graph& graph, ValueSpan inputs,
    absl::FunctionRef<absl::StatusOr<Values>(const Node&, ValueSpan)> apply) {
  TFN_RETURN_IF_ERROR(CheckStack());
  std::vector<Values> values(graph.nodes().size());
  for (size_t i = 0; i < inputs.size(); ++i)
    values[graph.inputs()[i].node] = {inputs[i]};
  const auto gather = [&](absl::Span<const Edge> edges) {
    Values found;
    for (Edge edge : edges) found.push_back(values[edge.node][edge.index]);
    return found;
  };
  for (const Node& node : graph.nodes()) {
    if (!values[node.id].empty()) continue;
    const OriginScope origin(node.origin.source, node.origin.name);
    std::optional<DeviceScope> device;
    if (node.device != nullptr) device.emplace(node.device);
    TFN_ASSIGN_OR_RETURN(values[node.id], apply(node, gather(node.inputs)));
    for (size_t i = 0; i < node.outputs.size(); ++i)
      Refine(values[node.id][i], node.outputs[i]);
  }
  return gather(graph.outputs());
}

void Refine(const Value& value, const TensorSpec& known) {
  Trace* const trace = Trace::Current();
  // Refining an input would restrict what callers may pass.
  if (trace == nullptr || value.graph() != trace->graph() ||
      value.info().is_handle() || value.node().op->kind == OpKind::kInput) {
    return;
  }
  if (std::optional<PartialShape> both =
          value.info().shape.Intersect(known.shape)) {
    trace->graph()->Refine(value.edge(), {value.dtype(), *std::move(both)});
  }
}

}  // namespace tfn
