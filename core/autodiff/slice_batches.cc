#include "core/autodiff/slice_batches.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/ops/array.h"
#include "core/ops/math.h"

namespace tfn {
namespace {

// A scatter takes about as long for an element as this many plain passes.
constexpr int64_t kScatterCost = 8;

// Whether the op only picks a few elements of its first input. In a graph, one
// whose indices are data adds its gradient in place, which is cheaper still.
bool IsSmallSlice(const Entry& entry) {
  static const std::array kSlicers = {FindOp("StridedSlice"), FindOp("Slice"),
                                      FindOp("GatherV2"), FindOp("GatherNd")};
  if (std::ranges::find(kSlicers, entry.op) == kSlicers.end()) return false;
  const PartialShape whole = entry.inputs[0].shape();
  const PartialShape part = entry.outputs[0].shape();
  if (whole.is_known() && part.is_known() &&
      part.num_elements() > whole.num_elements() / kScatterCost) {
    return false;
  }
  return std::all_of(entry.inputs.begin() + 1, entry.inputs.end(),
                     [](const Value& index) {
                       return index.is_eager() || index.static_value();
                     });
}

}  // namespace

bool SliceBatch::Add(const Entry& slice, const Value& gradient) {
  if (!gradient.is_null()) {
    with_gradient_.push_back(&slice);
    gradients_.push_back(Reshape(gradient, Dims{-1}));
  }
  return ++seen_ == all_.size() && !gradients_.empty();
}

Value SliceBatch::Finish(const Value& shape) {
  // Slicing the elements' own numbers tells where each came from.
  const int64_t size = whole_.shape().num_elements();
  const bool is_short = size != kUnknown && std::in_range<int32_t>(size);
  const Value count =
      is_short ? IntConstant(size) : ReduceProd(Cast(shape, DType::kInt64));
  const Value numbers = Reshape(Range(0, count, 1), shape);
  Values places;
  for (const Entry* slice : with_gradient_) {
    Values inputs = slice->inputs;
    inputs[0] = numbers;
    places.push_back(
        Reshape(Apply(*slice->op, inputs, slice->attrs), Dims{-1}));
  }
  const Value parts = Concat(std::exchange(gradients_, {}), 0);
  return Reshape(UnsortedSegmentSum(parts, Concat(places, 0), count), shape);
}

void SliceBatches::Plan(
    const std::vector<std::shared_ptr<const Entry>>& entries,
    const absl::flat_hash_set<Value::Identity>& sources) {
  constexpr int64_t kFewest = 2 * kScatterCost;
  const auto is_slice = [](const auto& entry) { return IsSmallSlice(*entry); };
  if (std::ranges::count_if(entries, is_slice) < kFewest) return;

  // Each `v[i]` reads the variable anew.
  absl::flat_hash_map<Value::Identity, Value> variables;
  absl::flat_hash_map<Value::Identity, SliceBatch*> by_whole;
  for (const std::shared_ptr<const Entry>& entry : entries) {
    if (entry->op->name == "ReadVariableOp" &&
        entry->inputs[0].shape().is_known() &&
        !sources.contains(entry->outputs[0].identity())) {
      variables[entry->outputs[0].identity()] = entry->inputs[0];
    }
    if (!is_slice(entry)) continue;
    const auto read = variables.find(entry->inputs[0].identity());
    const Value& whole =
        read == variables.end() ? entry->inputs[0] : read->second;
    SliceBatch*& batch = by_whole[whole.identity()];
    if (batch == nullptr) {
      batch = batches_.emplace_back(std::make_unique<SliceBatch>()).get();
      batch->whole_ = whole;
    }
    batch->all_.push_back(entry.get());
  }
  for (const std::unique_ptr<SliceBatch>& batch : batches_) {
    if (std::ssize(batch->all_) < kFewest) continue;
    for (const Entry* entry : batch->all_) by_entry_[entry] = batch.get();
  }
}

SliceBatch* SliceBatches::Find(const Entry& entry) const {
  const auto found = by_entry_.find(&entry);
  return found == by_entry_.end() ? nullptr : found->second;
}

}  // namespace tfn
