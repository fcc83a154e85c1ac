#include "core/runtime/runner/shortcut.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/compile/graph_schedule.h"
#include "core/runtime/devices.h"
#include "core/runtime/runner/device_scope.h"
#include "core/runtime/runner/scratch.h"
#include "core/tensor/status.h"
#include "core/tensor/variable.h"
#include "core/threads/cancel.h"
#include "core/threads/long_work.h"

namespace tfn {
namespace {

using Kind = Segment::Place::Kind;

// For the slot of each of the graph's inputs, which input that is.
std::vector<int32_t> PositionsOf(const Graph& graph) {
  const GraphSchedule& schedule = GraphSchedule::Of(graph);
  // Their slots come first.
  std::vector<int32_t> positions(graph.inputs().size());
  for (int32_t i = 0; i < std::ssize(positions); ++i) {
    const int32_t slot = schedule.slot(graph.inputs()[i]);
    if (slot != GraphSchedule::kNoSlot) positions[slot] = i;
  }
  return positions;
}

Variable& VariableAt(absl::Span<const Argument> inputs, int32_t position) {
  return inputs[position].tensor().object<Variable>();
}

// A loop beats memcmp on so few sizes.
bool SameSizes(const Dims& a, const Dims& b) {
  if (a.size() != b.size()) return false;
  const int64_t* const others = b.data();
  for (size_t i = 0; const int64_t size : a) {
    if (size != others[i++]) return false;
  }
  return true;
}

bool HasBytesAtHand(const Tensor& tensor) {
  return IsPlain(tensor.dtype()) && tensor.memory() == nullptr;
}

}  // namespace

// Holds the locks of the first of a call's variables.
class Shortcut::VariableLocks final : public CompiledSegment::Locks {
 public:
  VariableLocks(absl::Span<const Input> variables,
                absl::Span<const Argument> inputs)
      : variables_(variables), inputs_(inputs) {}
  VariableLocks(const VariableLocks&) = delete;
  VariableLocks& operator=(const VariableLocks&) = delete;
  ~VariableLocks() { Unlock(); }

  void AddNext() { ++locked_; }  // The caller has locked it.

  void Lock() override {
    for (; locked_ < variables_.size(); ++locked_) MutexOf(locked_).lock();
  }
  void Unlock() override {
    while (locked_ > 0) MutexOf(--locked_).unlock();
  }

 private:
  Mutex& MutexOf(size_t i) const {
    return VariableAt(inputs_, variables_[i].position).mutex();
  }

  const absl::Span<const Input> variables_;
  const absl::Span<const Argument> inputs_;
  size_t locked_ = 0;
};

std::unique_ptr<Shortcut> Shortcut::Make(const Stretch& stretch,
                                         Site::SegmentPtr segment,
                                         const std::vector<bool>& pinned,
                                         const Tensor* slots) {
  const Graph& graph = stretch.graph;
  const std::vector<int32_t> positions = PositionsOf(graph);
  auto self = std::make_unique<Shortcut>();
  std::vector<std::pair<uint64_t, Input>> variables;
  for (size_t i = 0; i < stretch.inputs.size(); ++i) {
    const Tensor& tensor = slots[stretch.inputs[i]];
    const int32_t position = positions[stretch.inputs[i]];
    if (tensor.dtype() == DType::kResource) {
      const auto& variable = tensor.object<Variable>();
      if (!variable.shape().is_known() || !variable.Read().ok()) return nullptr;
      variables.push_back(
          {variable.id(),
           {position, variable.dtype(), variable.shape().dims()}});
      continue;
    }
    if (pinned[i] && !HasBytesAtHand(tensor)) return nullptr;
    self->tensors_.push_back({position, tensor.dtype(), tensor.shape(),
                              pinned[i] ? tensor : Tensor()});
  }
  std::ranges::sort(variables, {}, [](const auto& each) { return each.first; });
  for (size_t i = 0; i < variables.size(); ++i) {
    if (i > 0 && variables[i].first == variables[i - 1].first) return nullptr;
    self->variables_.push_back(std::move(variables[i].second));
  }
  for (size_t i = 0; const auto [kind, slot] : segment->places().inputs) {
    self->arguments_.push_back({kind == Kind::kDraw ? slot : positions[slot],
                                kind, segment->takes(i++)});
  }
  self->segment_ = std::move(segment);
  self->MapOutputs(graph);
  self->sees_all_inputs_ =
      std::ssize(stretch.inputs) ==
      std::ranges::count_if(graph.inputs(), [&](Edge input) {
        return !graph.info(input).constant;
      });
  self->has_own_device_ =
      GraphSchedule::Of(graph).steps()[0].node->device != nullptr;
  self->is_on_default_ = ScopedDevice() == nullptr && !self->has_own_device_;
  return self;
}

void Shortcut::MapOutputs(const Graph& graph) {
  const GraphSchedule& schedule = GraphSchedule::Of(graph);
  const std::vector<int32_t> positions = PositionsOf(graph);
  const Segment& places = segment_->places();
  // Where each slot that is not an input gets its value.
  std::vector<std::optional<Output>> sources(schedule.slot_count());
  for (int32_t k = 0; const auto [kind, slot] : places.outputs) {
    written_.push_back(kind == Kind::kVariable ? positions[slot] : -1);
    if (kind == Kind::kSlot) sources[slot] = {Output::From::kResult, k};
    ++k;
  }
  for (const auto [from, to] : places.forwards) {
    sources[to] = {Output::From::kInput, positions[from]};
  }
  results_are_outputs_ = written_.size() == graph.outputs().size();
  for (int32_t k = 0; const Edge edge : graph.outputs()) {
    const int32_t slot = schedule.slot(edge);
    if (slot == GraphSchedule::kNoSlot) {
      outputs_.push_back(
          {Output::From::kConstant, 0, graph.info(edge).constant});
    } else if (const std::optional<Output>& source = sources[slot]) {
      outputs_.push_back(*source);
    } else {
      outputs_.push_back({Output::From::kInput, positions[slot]});
    }
    results_are_outputs_ &= outputs_.back().from == Output::From::kResult &&
                            outputs_.back().index == k++;
  }
}

bool Shortcut::Serves(absl::Span<const Argument> inputs) const {
  for (const Input& input : tensors_) {
    const Tensor& tensor = inputs[input.position].tensor();
    if (tensor.dtype() != input.dtype ||
        !SameSizes(tensor.shape(), input.shape)) {
      return false;
    }
    if (input.pinned &&
        (tensor.memory() != nullptr ||
         std::memcmp(tensor.raw(), input.pinned.raw(), tensor.bytes()) != 0)) {
      return false;
    }
  }
  // Rising ids are distinct, and in the order in which they must be locked.
  uint64_t id = 0;
  for (const Input& input : variables_) {
    if (inputs[input.position].tensor().dtype() != DType::kResource)
      return false;
    const Variable& variable = VariableAt(inputs, input.position);
    if (variable.id() <= std::exchange(id, variable.id()) ||
        variable.dtype() != input.dtype || !variable.shape().has_rank() ||
        !SameSizes(variable.shape().dims(), input.shape)) {
      return false;
    }
  }
  if (has_own_device_) return true;
  const Device* const scoped = ScopedDevice();
  const Device& device = segment_->device();
  if (scoped != nullptr) return scoped == &device;
  // A forked child loses a default device that has memory of its own.
  return is_on_default_ && (device.memory() == nullptr ||
                            DefaultDevice().value_or(nullptr) == &device);
}

std::optional<absl::Status> Shortcut::Run(absl::Span<const Argument> inputs,
                                          absl::Span<Tensor> outputs) const {
  LongWork work;
  if (segment_->is_long()) work.Begin();
  VariableLocks locks(variables_, inputs);
  for (const Input& input : variables_) {
    Variable& variable = VariableAt(inputs, input.position);
    if (!variable.mutex().LockUnlessCancelled(work)) return Postponed();
    locks.AddNext();
    if (!variable.locked_value()) return std::nullopt;
  }
  TFN_RETURN_IF_ERROR(segment_->places().draws.empty()
                          ? Compute(inputs, outputs, nullptr, locks)
                          : DrawAndCompute(inputs, outputs, locks));
  locks.Unlock();
  // An output may be a view of a given input, and should be its sole owner.
  for (const Argument& input : inputs) {
    if (input.given()) input.Take();
  }
  return absl::OkStatus();
}

absl::Status Shortcut::DrawAndCompute(absl::Span<const Argument> inputs,
                                      absl::Span<Tensor> outputs,
                                      CompiledSegment::Locks& locks) const {
  const std::vector<Segment::Draw>& streams = segment_->places().draws;
  Scratch<Tensor> draws(streams.size());
  for (size_t i = 0; i < draws.size(); ++i) {
    draws[i] = TakeDraw(streams[i].stream);
  }
  absl::Status status = Compute(inputs, outputs, draws.data(), locks);
  if (absl::IsCancelled(status)) segment_->ReturnDraws(draws.data());
  return status;
}

absl::Status Shortcut::Compute(absl::Span<const Argument> inputs,
                               absl::Span<Tensor> outputs, const Tensor* draws,
                               CompiledSegment::Locks& locks) const {
  Scratch<Argument> arguments(arguments_.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto [position, kind, given] = arguments_[i];
    if (kind == Kind::kDraw) {
      arguments[i] = Argument::Lend(draws[position]);
      continue;
    }
    if (kind == Kind::kSlot) {
      arguments[i] =
          given ? inputs[position] : Argument::Lend(inputs[position].tensor());
      continue;
    }
    Tensor& value = VariableAt(inputs, position).locked_value();
    TFN_RETURN_IF_ERROR(segment_->Settle(i, value));
    arguments[i] = given ? Argument::Give(value) : Argument::Lend(value);
  }
  if (results_are_outputs_)
    return segment_->RunProgram(arguments, outputs, locks);

  for (size_t k = 0; k < outputs.size(); ++k) {
    const auto& [from, index, constant] = outputs_[k];
    if (from == Output::From::kInput) outputs[k] = inputs[index].tensor();
    if (from == Output::From::kConstant) outputs[k] = constant;
  }
  Scratch<Tensor> results(written_.size());
  TFN_RETURN_IF_ERROR(
      segment_->RunProgram(arguments, absl::MakeSpan(results), locks));
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (outputs_[k].from != Output::From::kResult) continue;
    outputs[k] = results[outputs_[k].index];
  }
  for (size_t k = 0; k < results.size(); ++k) {
    if (written_[k] < 0) continue;
    VariableAt(inputs, written_[k]).locked_value() = std::move(results[k]);
  }
  return absl::OkStatus();
}

Shortcuts::~Shortcuts() {
  for (const auto& place : places_) delete place.load();
}

size_t Shortcuts::FirstPlace(absl::Span<const Argument> inputs) const {
  uint64_t hash = 0;
  const auto mix = [&](uint64_t word) {
    hash = (hash + word + 1) * 0x9e3779b97f4a7c15;
  };
  uint64_t pinned = pinned_.load(std::memory_order_relaxed);
  for (const Argument& input : inputs) {
    const Tensor& tensor = input.tensor();
    const Dims& shape = tensor.dtype() == DType::kResource
                            ? tensor.object<Variable>().shape().dims()
                            : tensor.shape();
    for (const int64_t size : shape) mix(size);
    mix(0);
    if ((pinned & 1) != 0 && HasBytesAtHand(tensor)) {
      const auto* const bytes = static_cast<const uint8_t*>(tensor.raw());
      const size_t end = std::min<size_t>(tensor.bytes(), 32);
      for (size_t i = 0; i < end; i += 4) mix(bytes[i]);
    }
    pinned >>= 1;
  }
  return (hash >> 40) % kPlaces;
}

const Shortcut* Shortcuts::Search(absl::Span<const Argument> inputs) {
  for (const auto& place :
       absl::MakeSpan(places_).subspan(FirstPlace(inputs), kProbes)) {
    const Shortcut* const shortcut = place.load(std::memory_order_acquire);
    if (shortcut == nullptr) break;
    if (!shortcut->Serves(inputs)) continue;
    last_.store(shortcut, std::memory_order_release);
    return shortcut;
  }
  return nullptr;
}

void Shortcuts::Learn(Site& site, absl::Span<const Argument> inputs,
                      const Tensor* slots) {
  if (places_[FirstPlace(inputs) + kProbes - 1].load() != nullptr) return;
  const Stretch& stretch = site.stretch();
  const auto is_list = [&](int32_t slot) {
    return slots[slot].dtype() == DType::kVariant;
  };
  if (stretch.end != std::ssize(GraphSchedule::Of(stretch.graph).steps()) ||
      std::ranges::any_of(stretch.inputs, is_list)) {
    return GiveUp();
  }
  std::vector<bool> pinned;
  Site::SegmentPtr segment = site.FindForShortcut(slots, pinned);
  // A long segment gains little, and may keep much memory.
  if (segment == nullptr || segment->is_heavy() ||
      (segment->is_long() && last_.load() != nullptr)) {
    return;
  }
  if (segment->end() != stretch.end ||
      std::ranges::any_of(segment->places().draws, &Segment::Draw::is_run)) {
    return GiveUp();
  }
  std::unique_ptr<Shortcut> shortcut =
      Shortcut::Make(stretch, std::move(segment), pinned, slots);
  if (shortcut == nullptr) {
    if (last_.load() == nullptr) GiveUp();
    return;
  }
  const std::vector<int32_t> positions = PositionsOf(stretch.graph);
  for (size_t i = 0; i < pinned.size(); ++i) {
    if (!pinned[i]) continue;
    const int32_t position = positions[stretch.inputs[i]];
    if (position < 64) pinned_.fetch_or(uint64_t{1} << position);
  }
  for (auto& place :
       absl::MakeSpan(places_).subspan(FirstPlace(inputs), kProbes)) {
    const Shortcut* empty = nullptr;
    if (place.compare_exchange_strong(empty, shortcut.get())) {
      return last_.store(shortcut.release(), std::memory_order_release);
    }
  }
}

}  // namespace tfn
