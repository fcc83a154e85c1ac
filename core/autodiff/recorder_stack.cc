#include "core/autodiff/recorder_stack.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "core/autodiff/forward.h"
#include "core/autodiff/host_gradient.h"
#include "core/autodiff/nested.h"
#include "core/ops/array/array.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

// These errors are not the rule's, so they are not put off.
absl::Status Interruption(ValueSpan tangents) {
  for (const Value& tangent : tangents) {
    const absl::Status& status = tangent.status();
    if (absl::IsCancelled(status) || absl::IsDeadlineExceeded(status) ||
        absl::IsResourceExhausted(status)) {
      return status;
    }
  }
  return absl::OkStatus();
}

}  // namespace

// While one lives, the layers that `hides` picks by their place see no ops.
class RecorderStack::Hidden {
 public:
  Hidden(RecorderStack& stack, absl::FunctionRef<bool(size_t)> hides)
      : stack_(stack), was_in_entry_(std::exchange(stack.is_in_entry_, false)) {
    bool any_left = false;
    for (size_t i = 0; i < stack.layers_.size(); ++i) {
      Layer& layer = stack.layers_[i];
      if (layer.hidden_by == nullptr && hides(i)) layer.hidden_by = this;
      any_left |= layer.hidden_by == nullptr;
    }
    if (!any_left) unrecorded_.emplace();
  }
  Hidden(const Hidden&) = delete;
  Hidden& operator=(const Hidden&) = delete;
  ~Hidden() {
    stack_.is_in_entry_ = was_in_entry_;
    for (Layer& layer : stack_.layers_) {
      if (layer.hidden_by == this) layer.hidden_by = nullptr;
    }
  }

 private:
  RecorderStack& stack_;
  const bool was_in_entry_;
  std::optional<Unrecorded> unrecorded_;
};

InputWatcher::InputWatcher(std::function<bool(const Value&)> see)
    : see_(std::move(see)), stack_(RecorderStack::Join(this)) {}

InputWatcher::~InputWatcher() { stack_->Leave(this); }

RecorderStack* RecorderStack::Current() {
  return static_cast<RecorderStack*>(Recorder::Current());
}

std::shared_ptr<RecorderStack> RecorderStack::Join(Member member) {
  if (Recorder::Current() == nullptr) {
    auto fresh = std::make_shared<RecorderStack>();
    fresh->self_ = fresh;
    Recorder::Exchange(fresh.get());
  }
  RecorderStack& stack = *Current();
  stack.layers_.push_back({member});
  return stack.self_;
}

void RecorderStack::Leave(Member member) {
  std::erase_if(layers_,
                [&](const Layer& layer) { return layer.member == member; });
  RetireIfIdle();
}

void RecorderStack::Abandon() {
  const std::shared_ptr<RecorderStack> last = std::move(self_);
}

void RecorderStack::RetireIfIdle() {
  if (!layers_.empty() || Recorder::Current() != this) return;
  Recorder::Exchange(nullptr);
  Abandon();
}

std::optional<size_t> RecorderStack::PlaceOf(Member member) const {
  const auto found = std::ranges::find(layers_, member, &Layer::member);
  if (found == layers_.end()) return std::nullopt;
  return found - layers_.begin();
}

bool RecorderStack::Show(const Value& input) const {
  bool is_followed = false;
  for (Record* record : tapes()) {
    if (record->WouldTrack(input)) record->Watch(input);
    is_followed |= record->Tracks(input);
  }
  for (const Tangents* each : accumulators())
    is_followed |= each->HasAny({input});
  for (const InputWatcher* watcher : Visible<InputWatcher>())
    is_followed |= watcher->see_(input);
  return is_followed;
}

absl::StatusOr<Values> RecorderStack::Apply(const OpDef& op, ValueSpan inputs,
                                            NamedAttrs attrs) {
  const std::shared_ptr<RecorderStack> alive = self_;
  RetireIfIdle();
  const bool at_once = Trace::Current() == nullptr;
  const auto watchers = Visible<InputWatcher>();
  for (const InputWatcher* watcher : watchers) {
    for (const Value& input : inputs) watcher->see_(input);
  }
  if (IsDifferentiableHostCode(op) && at_once)
    return CallHostRecorded(op, inputs, attrs);
  if (StopsGradient(op)) return ApplyUnrecorded(op, inputs, attrs);
  if (accumulators().empty() && watchers.empty())
    return ApplyForTapes(op, inputs, attrs);

  if (!HoldsCode(op)) {
    TFN_ASSIGN_OR_RETURN(Values outputs, ApplyForTapes(op, inputs, attrs));
    TFN_RETURN_IF_ERROR(AddTangents(op, inputs, attrs, outputs));
    return outputs;
  }
  // Host code may read any tensor, so it is run in sight.
  const bool is_call = op.kind == OpKind::kCall;
  if (is_call &&
      (at_once ? IsOpaque(op, attrs) : !watchers.empty() && !is_in_entry_)) {
    return Replay(*attrs[0].value.as<GraphPtr>(), inputs);
  }
  if (at_once && !is_call) {
    return Interpret(op, inputs, attrs,
                     [](const GraphPtr& graph, ValueSpan arguments) {
                       return CallClosure({graph}, arguments);
                     });
  }
  return is_in_entry_ ? ApplyForAccumulators(op, inputs, attrs)
                      : ApplyForTapes(op, inputs, attrs);
}

absl::StatusOr<Values> RecorderStack::ApplyForTapes(const OpDef& op,
                                                    ValueSpan inputs,
                                                    NamedAttrs attrs) {
  const bool at_once = Trace::Current() == nullptr;
  const bool holds_code = HoldsCode(op);
  const bool opaque = holds_code && IsOpaque(op, attrs);
  absl::InlinedVector<Record*, 2> interested;
  std::vector<bool> tracked(inputs.size());
  for (Record* record : tapes()) {
    bool wants = opaque;
    for (size_t i = 0; i < inputs.size() && !op.outputs.empty(); ++i) {
      if (record->WouldTrack(inputs[i])) record->Watch(inputs[i]);
      if (record->Tracks(inputs[i])) wants = tracked[i] = true;
    }
    if (wants) interested.push_back(record);
  }
  if (interested.empty()) {
    if (holds_code) return ApplyForAccumulators(op, inputs, attrs);
    const bool drops_rule = at_once && FindCustomRule(attrs) != nullptr;
    return ApplyUnrecorded(op, inputs, drops_rule ? NamedAttrs() : attrs);
  }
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
  MeasureLists(inputs, *entry);
  // What the op saves for its gradient needs tangents too.
  std::optional<Unrecorded> unrecorded;
  if (!holds_code || accumulators().empty()) unrecorded.emplace();
  const absl::Cleanup leave_entry =
      [this, was = std::exchange(is_in_entry_, true)] { is_in_entry_ = was; };
  std::optional<HostReads> reads;
  if (opaque && at_once) reads.emplace();
  TFN_ASSIGN_OR_RETURN(Values results, ApplyForGradient(*entry, tracked));
  if (opaque) FindClosure(reads ? &reads->values() : nullptr, *entry);
  if (entry->outputs.size() > 1) MeasureLists(results, *entry);
  for (Record* record : interested) {
    if (PlaceOf(record)) record->Keep(entry);
  }
  return results;
}

// The innermost accumulator that the op concerns replaces it. Those outside see
// the new op.
absl::StatusOr<Values> RecorderStack::ApplyForAccumulators(const OpDef& op,
                                                           ValueSpan inputs,
                                                           NamedAttrs attrs) {
  Tangents* chosen = nullptr;
  Duals hidden;
  for (Tangents* each : accumulators()) {
    Duals in_reach = IsOpaque(op, attrs) ? each->InReachOfHost() : Duals();
    if (!each->HasAny(inputs) && in_reach.primals.empty()) continue;
    chosen = each;
    hidden = std::move(in_reach);
  }
  if (chosen == nullptr) return ApplyUnrecorded(op, inputs, attrs);

  Duals outputs;
  bool is_taped = false;
  {
    const size_t place = PlaceOf(chosen).value_or(0);
    const Hidden inner(*this, [&](size_t i) { return i >= place; });
    is_taped = !tapes().empty();
    TFN_ASSIGN_OR_RETURN(
        outputs,
        ApplyWithTangents(
            op, attrs,
            {{inputs.begin(), inputs.end()}, chosen->FindAll(inputs)}, hidden));
  }
  TFN_RETURN_IF_ERROR(Interruption(outputs.tangents));
  if (PlaceOf(chosen)) chosen->Add(outputs.primals, outputs.tangents);
  if (!is_in_entry_ || !is_taped) return std::move(outputs.primals);

  // An outer tape now has two entries that give these values. The gradient must
  // go through just one, so the other gets values of its own.
  const Hidden no_tapes(*this, [&](size_t i) {
    return std::holds_alternative<Record*>(layers_[i].member);
  });
  for (Value& output : outputs.primals) {
    if (output.dtype() != DType::kResource) output = Identity(output);
  }
  TFN_RETURN_IF_ERROR(StatusOf(outputs.primals));
  return std::move(outputs.primals);
}

// Outermost first, since a rule may read the outputs, and the accumulators
// outside then need their own tangents of those.
absl::Status RecorderStack::AddTangents(const OpDef& op, ValueSpan inputs,
                                        NamedAttrs attrs, ValueSpan outputs) {
  for (Tangents* each : accumulators()) {
    const std::optional<size_t> place = PlaceOf(each);
    if (!place || !each->HasAny(inputs)) continue;
    const Hidden inner(*this, [&](size_t i) { return i >= *place; });
    TFN_ASSIGN_OR_RETURN(
        const Values tangents,
        OutputTangents(op, attrs, inputs, outputs, each->FindAll(inputs)));
    TFN_RETURN_IF_ERROR(Interruption(tangents));
    if (PlaceOf(each)) each->Add(outputs, tangents);
  }
  return absl::OkStatus();
}

// Outside a trace a callback is just more ops, which all can watch.
absl::StatusOr<Values> RecorderStack::CallHostRecorded(const OpDef& op,
                                                       ValueSpan inputs,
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
  const std::shared_ptr<RecorderStack> pin = self_;
  const absl::Status status =
      ApplyUnrecorded(op, inputs, {{"token", open}}).status();
  if (Recorder::Current() == this) self_ = pin;
  TFN_RETURN_IF_ERROR(status);
  return Values(results.begin(), results.end());
}

// `reads` is what the entry's host code has read. It is null in a trace, where
// the code has yet to run, and may read any eager tensor.
void RecorderStack::FindClosure(const Values* reads, Entry& entry) const {
  absl::flat_hash_set<Value::Identity> seen;
  for (Record* record : tapes()) {
    for (const Value& value : reads != nullptr ? *reads : record->tensors()) {
      if (reads != nullptr && record->WouldTrack(value)) record->Watch(value);
      if (value.is_eager() && IsInexact(value.dtype()) &&
          record->Tracks(value) && seen.insert(value.identity()).second) {
        entry.closure.push_back(value);
      }
    }
  }
}

}  // namespace tfn
