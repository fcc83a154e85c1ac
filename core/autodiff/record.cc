#include "core/autodiff/record.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "core/autodiff/host_gradient.h"
#include "core/autodiff/nested.h"
#include "core/ops/list/list.h"
#include "core/tensor/variable.h"
#include "core/threads/stack.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

bool IsOpaque(const OpDef& op, NamedAttrs attrs) {
  return IsDifferentiableHostCode(op) ||
         std::ranges::any_of(attrs, [](const NamedAttr& attr) {
           return std::ranges::any_of(
               attr.value.graphs(), [](const GraphPtr& graph) {
                 return graph->Contains(OpKind::kHostCode);
               });
         });
}

void MeasureLists(ValueSpan values, Entry& entry) {
  for (const Value& value : values) {
    if (value.dtype() != DType::kVariant || !entry.LengthOf(value).is_null())
      continue;
    entry.lengths.emplace_back(value.identity(), ListLength(value));
  }
}

}  // namespace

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

bool IsDifferentiable(const TensorSpec& spec) {
  if (!spec.is_handle()) return IsInexact(spec.dtype);
  return spec.dtype != DType::kInvalid && !IsIn(spec.inner, kData & ~kInexact);
}

// The records that are recording in one Trace::Scope. It keeps itself alive for
// as long as it is that scope's recorder.
class Record::Stack final : public Recorder {
 public:
  static std::shared_ptr<Stack> Join(Record* record) {
    if (Recorder::Current() == nullptr) {
      auto fresh = std::make_shared<Stack>();
      fresh->self_ = fresh;
      Recorder::Exchange(fresh.get());
    }
    auto& stack = static_cast<Stack&>(*Recorder::Current());
    stack.records_.push_back(record);
    return stack.self_;
  }

  void Leave(Record* record) {
    std::erase(records_, record);
    RetireIfIdle();
  }

  void Abandon() override {
    const std::shared_ptr<Stack> last = std::move(self_);
  }

  absl::StatusOr<Values> Apply(const OpDef& op, ValueSpan inputs,
                               NamedAttrs attrs) override {
    const std::shared_ptr<Stack> alive = self_;
    RetireIfIdle();
    const bool at_once = Trace::Current() == nullptr;
    if (IsDifferentiableHostCode(op) && at_once)
      return CallHostRecorded(op, inputs, attrs);
    if (StopsGradient(op)) return ApplyUnrecorded(op, inputs, attrs);

    const bool opaque = IsOpaque(op, attrs);
    absl::InlinedVector<Record*, 2> interested;
    std::vector<bool> tracked(inputs.size());
    for (Record* record : records_) {
      bool wants = opaque;
      for (size_t i = 0; i < inputs.size() && !op.outputs.empty(); ++i) {
        if (record->WouldTrack(inputs[i])) record->Watch(inputs[i]);
        if (record->Tracks(inputs[i])) wants = tracked[i] = true;
      }
      if (wants) interested.push_back(record);
    }
    if (interested.empty()) return ApplyUnrecorded(op, inputs, attrs);
    if (op.kind == OpKind::kCall && !at_once)
      return Replay(*attrs[0].value.as<GraphPtr>(), inputs);

    auto entry = std::make_shared<Entry>(Entry{
        .op = &op,
        .attrs = {attrs.begin(), attrs.end()},
        .inputs = {inputs.begin(), inputs.end()},
        .source = at_once ? SourceLine() : OriginScope::CurrentSource(),
        .device = ScopedDevice(),
        .opaque = opaque,
    });
    const Unrecorded unrecorded;
    MeasureLists(inputs, *entry);
    std::optional<HostReads> reads;
    if (opaque && at_once) reads.emplace();
    TFN_ASSIGN_OR_RETURN(Values results, ApplyForGradient(*entry, tracked));
    if (opaque) FindClosure(reads ? &reads->values() : nullptr, *entry);
    if (entry->outputs.size() > 1) MeasureLists(results, *entry);
    for (Record* record : interested) {
      // A callback in the op may have ended the tape.
      if (std::ranges::count(records_, record) > 0) Keep(*record, entry);
    }
    return results;
  }

 private:
  // `reads` is what the entry's host code has read. It is null in a trace,
  // where the code has yet to run, and may read any eager tensor.
  void FindClosure(const Values* reads, Entry& entry) const {
    absl::flat_hash_set<Value::Identity> seen;
    for (Record* record : records_) {
      for (const Value& value : reads != nullptr ? *reads : record->tensors()) {
        if (reads != nullptr && record->WouldTrack(value)) record->Watch(value);
        if (value.is_eager() && IsInexact(value.dtype()) &&
            record->Tracks(value) && seen.insert(value.identity()).second) {
          entry.closure.push_back(value);
        }
      }
    }
  }

  static void Keep(Record& record, const std::shared_ptr<Entry>& entry) {
    bool any = false;
    for (size_t i = 0; i < entry->outputs.size(); ++i) {
      const Value& output = entry->outputs[i];
      if (!entry->varies.empty() && !entry->varies[i]) continue;
      if (!IsDifferentiable(output.spec())) continue;
      record.tracked_.emplace(output.identity(), output);
      any = true;
    }
    if (any) record.entries_.push_back(entry);
  }

  void RetireIfIdle() {
    if (!records_.empty() || Recorder::Current() != this) return;
    Recorder::Exchange(nullptr);
    Abandon();
  }

  // Outside a trace a callback is just more ops, which the tapes can watch.
  absl::StatusOr<Values> CallHostRecorded(const OpDef& op, ValueSpan inputs,
                                          NamedAttrs attrs) {
    const HostFunction& function = *attrs[0].value.as<HostFunctionPtr>();
    std::vector<Tensor> results;
    const auto call =
        [&](absl::Span<const Tensor>) -> absl::StatusOr<std::vector<Tensor>> {
      std::vector<Tensor> originals;
      for (const Value& input : inputs) originals.push_back(input.tensor());
      Recorder::Exchange(self_.get());
      absl::StatusOr<std::vector<Tensor>> given = function.call(originals);
      Recorder::Exchange(nullptr);
      if (given.ok()) results = *given;
      return given;
    };
    const HostFunctionPtr open = std::make_shared<HostFunction>(
        HostFunction{function.name, function.source, function.results, call});
    const std::shared_ptr<Stack> pin = self_;
    const absl::Status status =
        ApplyUnrecorded(op, inputs, {{"token", open}}).status();
    if (Recorder::Current() == this) self_ = pin;
    TFN_RETURN_IF_ERROR(status);
    return Values(results.begin(), results.end());
  }

  std::shared_ptr<Stack> self_;
  std::vector<Record*> records_;
};

void Record::Start() {
  if (stack_ == nullptr) stack_ = Stack::Join(this);
}

void Record::Stop() {
  if (const std::shared_ptr<Stack> stack = std::move(stack_))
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

bool Record::WouldTrack(const Value& value) const {
  const bool is_variable = value.dtype() == DType::kResource;
  if (watching_ == Watching::kEverything)
    return is_variable || IsInexact(value.dtype());
  return watching_ == Watching::kTrainableVariables && is_variable &&
         (!value.is_eager() || value.tensor().object<Variable>().trainable());
}

absl::StatusOr<Values> Replay(const Graph& graph, ValueSpan inputs) {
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
    TFN_ASSIGN_OR_RETURN(values[node.id], ApplyN(*node.op, gather(node.inputs),
                                                 node.named_attrs()));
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
