#include "core/autodiff/slice_batches.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "core/ops/array/array.h"
#include "core/ops/kit/axes.h"
#include "core/ops/math/math.h"
#include "core/tensor/elements.h"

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

// How many of the first axes it picks along, taking the others whole; or
// kMaxRank if that is not known.
int64_t LeadingAxes(const Entry& slice) {
  const auto is_set = [&](std::string_view name) {
    const auto found = std::ranges::find(slice.attrs, name, &NamedAttr::name);
    return found != slice.attrs.end() && found->value.as<int64_t>() != 0;
  };
  int64_t count = kUnknown;
  if (slice.op->name == "GatherV2") {
    const Tensor axis = slice.inputs[2].static_value();
    if (axis && IntAt(axis, 0) >= 0) count = IntAt(axis, 0) + 1;
  } else if (!is_set("ellipsis_mask") && !is_set("new_axis_mask")) {
    count = slice.inputs[1].shape().dim(-1);
  }
  return count == kUnknown ? kMaxRank : count;
}

// The elements of all the parts, as one vector.
Value Flattened(Values parts) {
  const PartialShape first = parts[0].shape();
  const auto is_alike = [&](const Value& part) {
    return part.shape() == first;
  };
  if (first.is_known() && std::ranges::all_of(parts, is_alike))
    return Reshape(Stack(parts), Dims{-1});
  const Value all = IntsConstant({-1});
  for (Value& part : parts) part = Reshape(part, all);
  return Concat(parts, 0);
}

}  // namespace

bool SliceBatch::Add(const Entry& slice, const Value& gradient) {
  if (!gradient.is_null()) {
    with_gradient_.push_back(&slice);
    gradients_.push_back(gradient);
  }
  return ++seen_ == all_.size() && !gradients_.empty();
}

Value SliceBatch::Finish(const Value& shape) {
  // The whole is seen as a matrix, of which each slice takes some rows. Slicing
  // the rows' own numbers tells which.
  int64_t leading = 0;
  for (const Entry* slice : with_gradient_)
    leading = std::max(leading, LeadingAxes(*slice));
  const Value outer = Before(shape, leading);
  const Value width = ReduceProd(Cast(From(shape, leading), DType::kInt64));
  const Value height = ReduceProd(Cast(outer, DType::kInt64));
  const Value numbers = Reshape(Range(0, height, 1), outer);
  Values places;
  for (const Entry* slice : with_gradient_) {
    Values inputs = slice->inputs;
    inputs[0] = numbers;
    places.push_back(Apply(*slice->op, inputs, slice->attrs));
  }
  const Value rows = Flattened(std::move(places));
  const Value values = Reshape(Flattened(std::exchange(gradients_, {})),
                               Stack({Size(rows, DType::kInt64), width}));
  return Reshape(UnsortedSegmentSum(values, rows, height), shape);
}

void SliceBatches::Plan(
    const std::vector<std::shared_ptr<const Entry>>& entries,
    const absl::flat_hash_set<Value::Identity>& sources,
    absl::FunctionRef<bool(const Entry&)> is_left_out) {
  constexpr int64_t kFewest = 2 * kScatterCost;
  const auto is_slice = [&](const auto& entry) {
    return IsSmallSlice(*entry) && !is_left_out(*entry);
  };
  if (std::ranges::count_if(entries, is_slice) < kFewest) return;

  // Each `v[i]` reads the variable anew.
  absl::flat_hash_map<Value::Identity, Value> variables;
  absl::flat_hash_map<Value::Identity, SliceBatch*> by_whole;
  for (const std::shared_ptr<const Entry>& entry : entries) {
    if (entry->op->kind == OpKind::kVariableRead &&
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
