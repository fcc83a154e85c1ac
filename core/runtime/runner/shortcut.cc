#include "core/runtime/runner/shortcut.h"

#include <algorithm>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/container/flat_hash_map.h"
#include "core/compile/schedule.h"
#include "core/runtime/runner/call_context.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// From the slot of each edge to its position.
absl::flat_hash_map<int32_t, int32_t> Positions(const Schedule& schedule,
                                                absl::Span<const Edge> edges) {
  absl::flat_hash_map<int32_t, int32_t> positions;
  for (int32_t i = 0; i < std::ssize(edges); ++i) {
    positions[schedule.slot(edges[i])] = i;
  }
  return positions;
}

}  // namespace

std::unique_ptr<Shortcut> Shortcut::Make(Site& site, const Tensor* slots) {
  const Stretch& stretch = site.stretch();
  const Schedule& schedule = Schedule::Of(stretch.graph);
  if (stretch.end != std::ssize(schedule.steps())) return nullptr;

  auto shortcut = std::make_unique<Shortcut>();
  const auto inputs = Positions(schedule, stretch.graph.inputs());
  for (int32_t slot : stretch.inputs) {
    const Tensor& input = slots[slot];
    if (!IsIn(input.dtype(), kData)) return nullptr;
    shortcut->inputs_.push_back(
        {inputs.at(slot), input.dtype(), input.shape()});
  }
  shortcut->segment_ = site.FindByTypes(slots);
  if (shortcut->segment_ == nullptr) return nullptr;
  const Segment& places = shortcut->segment_->places();
  if (places.end != stretch.end || !places.draws.empty() ||
      places.outputs.empty() ||
      places.outputs.size() != stretch.graph.outputs().size()) {
    return nullptr;
  }
  for (const Segment::Place& input : places.inputs) {
    shortcut->arguments_.push_back(inputs.at(input.index));
  }
  const auto outputs = Positions(schedule, stretch.graph.outputs());
  for (const Segment::Place& output : places.outputs) {
    const auto found = outputs.find(output.index);
    if (found == outputs.end()) return nullptr;
    shortcut->results_.push_back(found->second);
  }
  shortcut->has_own_device_ = schedule.steps()[0].node->device != nullptr;
  return shortcut;
}

bool Shortcut::Serves(absl::Span<const Argument> inputs) const {
  for (const Input& input : inputs_) {
    const Tensor& tensor = inputs[input.position].tensor();
    if (tensor.dtype() != input.dtype ||
        !std::ranges::equal(tensor.shape(), input.shape)) {
      return false;
    }
  }
  return has_own_device_ ||
         CurrentDevice().value_or(nullptr) == &segment_->device();
}

absl::Status Shortcut::Run(absl::Span<const Argument> inputs,
                           absl::Span<Tensor> outputs) const {
  LongWork work;
  if (segment_->is_long()) work.Begin();
  absl::FixedArray<Argument, 16> arguments(arguments_.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = inputs[arguments_[i]];
  }
  absl::FixedArray<Tensor, 16> results(results_.size());
  TFN_RETURN_IF_ERROR(segment_->executable()->Run(
      arguments, absl::MakeSpan(results), CurrentCancelFlag()));
  // An output may be a view of a given input, and should be its sole owner.
  for (const Input& input : inputs_) {
    if (inputs[input.position].given()) inputs[input.position].Take();
  }
  for (size_t i = 0; i < results.size(); ++i) {
    outputs[results_[i]] = std::move(results[i]);
  }
  return absl::OkStatus();
}

}  // namespace tfn
