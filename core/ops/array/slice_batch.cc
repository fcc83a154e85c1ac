#include "core/ops/array/slice_batch.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "core/ops/array/batching.h"
#include "core/ops/array/slice_plan.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

constexpr std::array<std::string_view, 5> kMasks = {
    "begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask",
    "shrink_axis_mask"};

// A subscript that differs between rows only in single indices, as two steps.
// The first picks each row's part by those indices, and the second is a strided
// op with the same bounds for all rows.
class RowSubscript {
 public:
  // Nullopt if rows may differ in more. `whole` is the shape that a row slices.
  static std::optional<RowSubscript> Of(const BatchContext& c,
                                        const PartialShape& whole) {
    RowSubscript subscript(c, whole.rank());
    if (!c.is_batched(1) && !c.is_batched(2) && !c.is_batched(3)) {
      subscript.ShareBounds();
      return subscript;
    }
    const absl::StatusOr<SlicePlan> plan =
        PlanSlice(c.node(), whole, c.row_info(1), c.row_info(2), c.row_info(3));
    if (!plan.ok() || !plan->result.has_rank() ||
        plan->missing != SlicePlan::kNone)
      return std::nullopt;
    subscript.SeparateIndices(*plan);
    return subscript;
  }

  bool has_indices() const { return !axes_.empty(); }

  // Each row's part of `x`, whose rows have the shape `sizes`.
  Value Pick(const Value& x, bool is_batched, const Value& sizes) const {
    if (!has_indices()) return x;
    if (is_batched)
      return GatherNd(Transpose(x, BatchOrder()), Coordinates(sizes));
    return GatherNd(Transpose(x, Order()), Indices(sizes));
  }

  // The batched `x`, with each row's part replaced.
  Value Put(const Value& x, const Value& parts, const Value& sizes) const {
    if (!has_indices()) return parts;
    const Dims order = BatchOrder();
    Dims back(order.size());
    for (int64_t i = 0; i < std::ssize(order); ++i) back[order[i]] = i;
    return Transpose(
        TensorScatterNdUpdate(Transpose(x, order), Coordinates(sizes), parts),
        back);
  }

  // The shape of a row's part.
  Value PartShape(const Value& sizes) const {
    if (!has_indices()) return sizes;
    const Dims order = Order();
    return Gather(sizes, Dims(order.begin() + std::ssize(axes_), order.end()),
                  0);
  }

  // Applies the op at hand to the parts. `last` is null if it has no such
  // input.
  Value Strided(const Value& first, const Value& last = {}) const {
    Values inputs = {first, bounds_[0], bounds_[1], bounds_[2]};
    if (!last.is_null()) inputs.push_back(last);
    return Apply(c_.op(), inputs, masks_);
  }

 private:
  RowSubscript(const BatchContext& c, int64_t rank) : c_(c), rank_(rank) {}

  // The masks for the `kept` entries, after a `:` for the rows.
  void SetMasks(DimsView kept) {
    for (const std::string_view name : kMasks) {
      const auto given = static_cast<uint64_t>(c_.attr<int64_t>(name));
      uint64_t mask = name == kMasks[0] || name == kMasks[1] ? 1 : 0;
      for (size_t i = 0; i < kept.size(); ++i)
        mask |= (given >> kept[i] & 1) << (i + 1);
      masks_.emplace_back(name, static_cast<int64_t>(mask));
    }
  }

  void ShareBounds() {
    for (int i = 1; i <= 3; ++i) bounds_.push_back(Prepend(1, c_.input(i)));
    SetMasks(AllAxes(63));
  }

  void SeparateIndices(const SlicePlan& plan) {
    for (int64_t axis = 0; axis < rank_; ++axis) {
      if (plan.axes[axis].index_at < 0) continue;
      axes_.push_back(axis);
      entries_.push_back(plan.axes[axis].index_at);
    }
    int64_t count = kUnknown;
    for (int i = 1; i <= 3; ++i)
      count = std::max(count, c_.row_shape(i).dim(0));
    Dims kept;
    for (int64_t entry = 0; entry < count; ++entry) {
      if (std::ranges::count(entries_, entry) == 0) kept.push_back(entry);
    }
    for (int i = 1; i <= 3; ++i) {
      const Dims known =
          PartialIntsOf(c_.row_info(i)).value_or(Dims(count, kNoValue));
      Dims bound = {1};
      // The plan reads none of those that are not known.
      for (const int64_t entry : kept)
        bound.push_back(known[entry] == kNoValue ? 1 : known[entry]);
      bounds_.push_back(Constant(
          TensorOfInts(c_.input(i).dtype(), {std::ssize(bound)}, bound)));
    }
    SetMasks(kept);
  }

  // A row's axes, the indexed ones first.
  Dims Order() const {
    Dims order = axes_;
    for (int64_t axis = 0; axis < rank_; ++axis) {
      if (std::ranges::count(axes_, axis) == 0) order.push_back(axis);
    }
    return order;
  }
  Dims BatchOrder() const {
    Dims order = Order();
    for (int64_t& axis : order) ++axis;
    return Joined({{0}, order});
  }

  // [rows, indexed axes], counted from the front.
  Value Indices(const Value& sizes) const {
    const Value given = Gather(c_.Batched(1), entries_, 1);
    const Value limits = Cast(Gather(sizes, axes_, 0), given.dtype());
    return Select(Less(given, Like(given, 0)), given + limits, given);
  }
  // Likewise, after the number of the row.
  Value Coordinates(const Value& sizes) const {
    const Value indices = Indices(sizes);
    const Value rows = Range(0, c_.rows(), 1, indices.dtype());
    return Concat({ExpandDims(rows, 1), indices}, 1);
  }

  const BatchContext& c_;
  int64_t rank_;
  Dims axes_;     // Those with an index that is known only at run time.
  Dims entries_;  // For each of those, its place in the bounds.
  Values bounds_;
  std::vector<NamedAttr> masks_;
};

}  // namespace

void BatchSlice(BatchContext& c) {
  if (c.is_batched(2)) return c.RowByRow();
  if (!c.is_batched(1)) {
    return c.SetOutput(
        Slice(c.input(0), Prepend(0, c.input(1)), Prepend(-1, c.input(2))));
  }
  const int64_t rank = c.row_rank(0);
  const Dims unknown(rank, kNoValue);
  Dims begin = PartialIntsOf(c.row_info(1)).value_or(unknown);
  const Dims sizes = PartialIntsOf(c.row_info(2)).value_or(unknown);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (begin[axis] == kNoValue && sizes[axis] < 0) return c.RowByRow();
  }
  Value x = c.input(0);
  bool is_batched = c.is_batched(0);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (begin[axis] != kNoValue) continue;
    const Value first = Gather(c.input(1), Dims{axis}, 1);
    const Value lines = first + Range(0, sizes[axis], 1, first.dtype());
    x = is_batched ? Gather(x, lines, axis + 1, 1)
                   : MoveAxis(Gather(x, lines, axis), axis, 0);
    is_batched = true;
    begin[axis] = 0;
  }
  if (!is_batched) x = c.Batched(0);
  c.SetOutput(Slice(x, Joined({{0}, begin}), Prepend(-1, c.input(2))));
}

void BatchStridedSlice(BatchContext& c) {
  const auto subscript = RowSubscript::Of(c, c.row_shape(0));
  if (!subscript) return c.RowByRow();
  c.SetOutput(subscript->Strided(
      subscript->has_indices()
          ? subscript->Pick(c.input(0), c.is_batched(0), c.RowShape(0))
          : c.Batched(0)));
}

void BatchStridedSliceGrad(BatchContext& c) {
  if (c.is_batched(0)) return c.RowByRow();
  const auto subscript = RowSubscript::Of(c, c.node().outputs[0].shape);
  if (!subscript) return c.RowByRow();
  const Value& sizes = c.input(0);
  const Value parts =
      subscript->Strided(c.WithRows(subscript->PartShape(sizes)), c.Batched(4));
  if (!subscript->has_indices()) return c.SetOutput(parts);
  c.SetOutput(
      subscript->Put(Zeros(c.WithRows(sizes), parts.dtype()), parts, sizes));
}

void BatchStridedSliceUpdate(BatchContext& c) {
  const auto subscript = RowSubscript::Of(c, c.row_shape(0));
  if (!subscript) return c.RowByRow();
  const Value x = c.Batched(0);
  const Value sizes = c.RowShape(0);
  const Value parts =
      subscript->Strided(subscript->Pick(x, true, sizes), c.Batched(4));
  c.SetOutput(subscript->Put(x, parts, sizes));
}

}  // namespace tfn
