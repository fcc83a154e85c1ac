// Ops that take or replace a regular part of a tensor.

#include <algorithm>

#include "core/compile/inspect.h"
#include "core/ops/axes.h"
#include "core/ops/op_kit.h"
#include "core/ops/slice_host.h"
#include "core/ops/slice_plan.h"

namespace tfn {
namespace {

absl::Status InferSlice(InferContext& c) {
  int64_t rank = c.shape(0).rank();
  for (const int i : {1, 2}) {
    TFN_ASSIGN_OR_RETURN(const PartialShape vector, c.ShapeOfRank(i, 1));
    TFN_ASSIGN_OR_RETURN(rank, MergeSizes(rank, vector.dim(0),
                                          "the rank and the count of bounds"));
  }
  if (rank == kUnknown) return absl::OkStatus();
  if (rank > kMaxRank) return InvalidArgument("there are too many bounds");
  Dims sizes = c.PartialInts(2).value_or(Dims(rank, kNoValue));
  const Dims begin = c.PartialInts(1).value_or(Dims(rank, kNoValue));
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t total = c.shape(0).dim(i);
    const int64_t first = begin[i] == kNoValue ? 0 : begin[i];
    const int64_t size = sizes[i] == kNoValue || sizes[i] == -1 ? 0 : sizes[i];
    if (first < 0 || size < 0 || (total != kUnknown && size > total - first)) {
      return InvalidArgument("cannot take ", size, " from index ", first,
                             " on axis ", i, " of shape ", c.shape(0));
    }
    const bool has_rest =
        sizes[i] == -1 && total != kUnknown && begin[i] != kNoValue;
    sizes[i] = has_rest ? total - first : std::max(sizes[i], kUnknown);
  }
  c.output().shape = sizes;
  const std::optional<Dims> values = PartialIntsOf(c.input(0));
  if (values && rank == 1 && begin[0] != kNoValue && sizes[0] != kUnknown) {
    c.output().SetInts(Dims(values->begin() + begin[0],
                            values->begin() + begin[0] + sizes[0]));
  }
  return absl::OkStatus();
}

// `x` with one axis in the place that GATHER and SCATTER index.
Term AroundAxis(Term x, int64_t axis) {
  const Dims shape = x.shape();
  return prim::Reshape(
      x, {1, NumElements(DimsView(shape).first(axis)), shape[axis],
          NumElements(DimsView(shape).subspan(axis + 1))});
}

absl::Status LowerSlice(LowerContext& c) {
  Term x = c.input(0);
  const Dims& sizes = c.output_shape();
  Dims begin = PartialIntsOf(c.info(1)).value_or(Dims());
  if (std::ranges::find(sizes, 0) != sizes.end()) {
    TFN_ASSIGN_OR_RETURN(begin, c.Ints(1));  // No index would be checked.
  }
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (begin[axis] != kNoValue) continue;
    const Term first = prim::SliceAxis(c.input(1), 0, axis, 1);
    x = LinesAt(x, axis,
                first + prim::Iota(c.builder(), first.dtype(), sizes[axis]));
    begin[axis] = 0;
  }
  return c.Output(prim::Slice(x, begin, sizes));
}

Value SliceGradient(GradientContext& c) {
  const Value before = Cast(c.input(1), DType::kInt32);
  const Value after = c.InputShape(0) - Shape(c.grad()) - before;
  return Pad(c.grad(), Stack({before, after}, 1));
}

// The strided ops all have the bounds as inputs 1 to 3.
absl::StatusOr<SlicePlan> InferPlan(InferContext& c,
                                    const PartialShape& whole) {
  return PlanSlice(c.node(), whole, c.input(1), c.input(2), c.input(3));
}

absl::Status InferStridedSlice(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const SlicePlan plan, InferPlan(c, c.shape(0)));
  c.output().shape = plan.result;
  const std::optional<Dims> values = PartialIntsOf(c.input(0));
  if (values && plan.axes.size() == 1 && plan.axes[0].index_at < 0 &&
      plan.result.is_known()) {
    const SlicePlan::Axis& axis = plan.axes[0];
    Dims taken;
    for (int64_t i = 0; i < axis.size; ++i)
      taken.push_back((*values)[axis.start + i * axis.step]);
    c.output().SetInts(std::move(taken));
  }
  return absl::OkStatus();
}

// For an op that puts input 4 into that part of a tensor of shape `whole`.
absl::Status InferPlacement(InferContext& c, PartialShape whole) {
  TFN_ASSIGN_OR_RETURN(const SlicePlan plan, InferPlan(c, whole));
  if (!plan.result.Intersect(c.shape(4))) {
    return InvalidArgument("the slice has shape ", plan.result,
                           ", but the value has ", c.shape(4));
  }
  return c.Output(std::move(whole));
}

// Gives the plan a size for each window such as `i:i + 3`, which holds as long
// as the window lies inside its axis. Returns whether the plan is then whole.
bool AssumeWindows(LowerContext& c, DimsView whole, SlicePlan& plan) {
  if (!c.may_assume()) return false;
  Dims result = plan.result.dims();
  for (size_t i = 0; i < whole.size(); ++i) {
    SlicePlan::Axis& axis = plan.axes[i];
    if (axis.size != kUnknown) continue;
    if (axis.window_at < 0 || !std::in_range<int32_t>(whole[i])) return false;
    axis.size =
        LikelyDistance(c.input(1), c.input(2), axis.window_at).value_or(0);
    if (axis.size <= 0 || axis.size > whole[i]) return false;
    *std::ranges::find(result, kUnknown) = axis.size;
    const Term first = prim::SliceAxis(c.input(1), 0, axis.window_at, 1);
    const Term stop = prim::SliceAxis(c.input(2), 0, axis.window_at, 1);
    const auto size = static_cast<double>(axis.size);
    const Term latest = prim::Like(first, static_cast<double>(whole[i]) - size);
    const Term inside = prim::And(prim::LessEqual(prim::Like(first, 0), first),
                                  prim::LessEqual(first, latest));
    c.Assume(
        prim::Reshape(prim::And(inside, prim::Equal(first + size, stop)), {}));
  }
  plan.result = std::move(result);
  return true;
}

// A plan for whole shapes, applied to terms.
class Slicer {
 public:
  // `reads` says that the op is StridedSlice, which the host can run too.
  static absl::StatusOr<Slicer> For(LowerContext& c, DimsView whole,
                                    bool reads = false) {
    TFN_ASSIGN_OR_RETURN(SlicePlan plan, PlanSlice(c.node(), whole, c.info(1),
                                                   c.info(2), c.info(3)));
    if (plan.missing != SlicePlan::kNone &&
        !(reads && AssumeWindows(c, whole, plan))) {
      return reads && !c.in_region()
                 ? Unimplemented("its bounds depend on the data")
                 : c.Static(1 + plan.missing).status();
    }
    Slicer slicer;
    slicer.result_ = plan.result.dims();
    for (size_t i = 0; i < plan.axes.size(); ++i) {
      const SlicePlan::Axis& axis = plan.axes[i];
      slicer.start_.push_back(axis.start);
      slicer.sizes_.push_back(axis.size);
      slicer.steps_.push_back(axis.step);
      if (axis.window_at >= 0) {
        const Term first = prim::SliceAxis(c.input(1), 0, axis.window_at, 1);
        slicer.indices_.push_back(
            {static_cast<int64_t>(i),
             first + prim::Iota(c.builder(), first.dtype(), axis.size)});
      }
      if (axis.index_at < 0) continue;
      const Term index = prim::SliceAxis(c.input(1), 0, axis.index_at, 1);
      // One that is too low stays as it is, for the error to show.
      const Term wrapped = index + static_cast<double>(whole[i]);
      const Term zero = prim::Like(index, 0);
      const Term wraps =
          prim::And(prim::Less(index, zero), prim::LessEqual(zero, wrapped));
      slicer.indices_.push_back(
          {static_cast<int64_t>(i), prim::Select(wraps, wrapped, index)});
    }
    return slicer;
  }

  bool is_static() const { return indices_.empty(); }

  Term Take(Term x) const {
    for (const auto& [axis, index] : indices_) x = LinesAt(x, axis, index);
    return prim::Reshape(prim::Slice(x, start_, sizes_, steps_), result_);
  }

  // `x` with the slice replaced by `value`.
  Term Put(Term x, Term value, size_t first_index = 0) const {
    if (first_index < indices_.size()) {
      const auto& [axis, index] = indices_[first_index];
      const Term part = Put(LinesAt(x, axis, index), value, first_index + 1);
      return prim::Reshape(
          prim::Scatter(0, AroundAxis(x, axis), prim::Reshape(index, {1, 1, 1}),
                        AroundAxis(part, axis)),
          x.shape());
    }
    const int64_t count = value.num_elements();
    if (count == x.num_elements())
      return Forwards(prim::Reshape(value, x.shape()));
    const Term all = prim::Iota(x.builder(), DType::kInt64, x.num_elements());
    const Term places =
        prim::Slice(prim::Reshape(all, x.shape()), start_, sizes_, steps_);
    return prim::Reshape(
        prim::Scatter(0, prim::Reshape(x, {1, 1, x.num_elements(), 1}),
                      prim::Reshape(places, {1, count, 1}),
                      prim::Reshape(value, {1, 1, count, 1})),
        x.shape());
  }

  // Zeros of shape `whole` with a static slice, which is not empty, set to
  // `value`.
  Term Spread(Term value, DimsView whole) const {
    Dims padding;
    for (size_t i = 0; i < whole.size(); ++i) {
      const int64_t step = sizes_[i] > 1 ? steps_[i] : 1;
      const int64_t last = start_[i] + (sizes_[i] - 1) * step;
      padding.insert(padding.end(), {std::min(start_[i], last),
                                     whole[i] - 1 - std::max(start_[i], last),
                                     std::abs(step) - 1});
    }
    return prim::Pad(Forwards(prim::Reshape(value, sizes_)),
                     prim::Zeros(value.builder(), value.dtype(), {}), padding);
  }

 private:
  // Reverses the axes that the slice walks backwards.
  Term Forwards(Term value) const {
    Dims start;
    Dims steps;
    for (size_t i = 0; i < sizes_.size(); ++i) {
      start.push_back(steps_[i] < 0 ? sizes_[i] - 1 : 0);
      steps.push_back(steps_[i] < 0 ? -1 : 1);
    }
    return prim::Slice(value, start, sizes_, steps);
  }

  Dims result_;
  Dims start_;
  Dims sizes_;
  Dims steps_;
  // By axis, those known at run time.
  std::vector<std::pair<int64_t, Term>> indices_;
};

absl::Status LowerStridedSliceGrad(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Slicer slicer, Slicer::For(c, c.output_shape()));
  const Term value = c.input(4);
  if (slicer.is_static() && value.num_elements() > 0) {
    return c.Output(slicer.Spread(value, c.output_shape()));
  }
  return c.Output(slicer.Put(
      prim::Zeros(c.builder(), value.dtype(), c.output_shape()), value));
}

// Applies a strided op with the bounds and masks of the one at hand.
Value WithBounds(GradientContext& c, std::string_view op, const Value& first,
                 const Value& last = {}) {
  Values inputs = {first, c.input(1), c.input(2), c.input(3)};
  if (!last.is_null()) inputs.push_back(last);
  return Apply(op, inputs, c.attrs());
}

void StridedSliceGradient(GradientContext& c) {
  if (c.input(1).static_value()) {
    return c.Add(0, [&] {
      return WithBounds(c, "StridedSliceGrad",
                        Cast(c.InputShape(0), c.input(1).dtype()), c.grad());
    });
  }
  c.Update(0, [&](const Value& total) {
    return WithBounds(c, "TensorStridedSliceUpdate", total,
                      WithBounds(c, "StridedSlice", total) + c.grad());
  });
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "Slice",
      .signature = "input: T, begin: Index, size: Index -> output: T",
      .types = {{"Index", kIndices}},
      .infer = InferSlice,
      .lower = LowerSlice,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return SliceGradient(c); });
          },
  });
  const std::vector<AttrDef> masks = {{"begin_mask", 0},
                                      {"end_mask", 0},
                                      {"ellipsis_mask", 0},
                                      {"new_axis_mask", 0},
                                      {"shrink_axis_mask", 0}};
  RegisterOp({
      .name = "StridedSlice",
      .signature =
          "input: T, begin: Index, end: Index, strides: Index -> output: T",
      .types = {{"Index", kIndices}},
      .attrs = masks,
      .infer = InferStridedSlice,
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Slicer slicer,
                             Slicer::For(c, c.info(0).shape.dims(), true));
        return c.Output(slicer.Take(c.input(0)));
      },
      .run_on_host = RunStridedSlice,
      .gradient = StridedSliceGradient,
  });
  RegisterOp({
      .name = "StridedSliceGrad",
      .signature = "shape: Index, begin: Index, end: Index, strides: Index, "
                   "dy: T -> output: T",
      .types = {{"Index", kIndices}},
      .attrs = masks,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(PartialShape whole, c.AsShape(0));
        return InferPlacement(c, std::move(whole));
      },
      .lower = LowerStridedSliceGrad,
      .gradient =
          [](GradientContext& c) {
            c.Add(4, [&] { return WithBounds(c, "StridedSlice", c.grad()); });
          },
  });
  RegisterOp({
      .name = "TensorStridedSliceUpdate",
      .signature = "input: T, begin: Index, end: Index, strides: Index, value: "
                   "T -> output: T",
      .types = {{"Index", kIndices}},
      .attrs = masks,
      .infer = [](InferContext& c) { return InferPlacement(c, c.shape(0)); },
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Slicer slicer,
                             Slicer::For(c, c.output_shape()));
        return c.Output(slicer.Put(c.input(0), c.input(4)));
      },
      .gradient =
          [](GradientContext& c) {
            const Value part = WithBounds(c, "StridedSlice", c.grad());
            c.Add(4, [&] { return Value(part); });
            c.Add(0, [&] {
              return WithBounds(c, c.op().name, c.grad(), ZerosLike(part));
            });
          },
  });
  RegisterBuilder("slice", Slice);
  RegisterBuilder("strided_slice", StridedSlice);
});

// One of the three vectors of a subscript's bounds.
Value BoundsOf(absl::Span<const Subscript> subscripts,
               Subscript::Bound Subscript::* which, int64_t fallback,
               DType dtype) {
  Dims numbers;
  bool has_tensor = false;
  for (const Subscript& subscript : subscripts) {
    const auto* const number = std::get_if<int64_t>(&(subscript.*which));
    numbers.push_back(number != nullptr ? *number : fallback);
    has_tensor |= std::holds_alternative<Value>(subscript.*which);
  }
  if (!has_tensor)
    return Constant(TensorOfInts(dtype, {std::ssize(numbers)}, numbers));
  Values parts;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const auto* const tensor = std::get_if<Value>(&(subscripts[i].*which));
    parts.push_back(tensor != nullptr
                        ? Cast(*tensor, dtype)
                        : Constant(TensorOfInts(dtype, {}, {numbers[i]})));
  }
  return Stack(parts);
}

}  // namespace

Value Slice(const Value& x, const Aux& begin, const Aux& size) {
  return Apply("Slice", {x, begin, size});
}

Value StridedSlice(const Value& x, const Aux& begin, const Aux& end,
                   const Aux& strides, int64_t begin_mask, int64_t end_mask,
                   int64_t ellipsis_mask, int64_t new_axis_mask,
                   int64_t shrink_axis_mask) {
  return Apply("StridedSlice", {x, begin, end, strides},
               {{"begin_mask", begin_mask},
                {"end_mask", end_mask},
                {"ellipsis_mask", ellipsis_mask},
                {"new_axis_mask", new_axis_mask},
                {"shrink_axis_mask", shrink_axis_mask}});
}

Value GetItem(const Value& x, absl::Span<const Subscript> subscripts) {
  if (subscripts.size() >= 32)
    return ValueError("a subscript has too many parts");
  if (Tensor part = SubscriptAtOnce(x.tensor(), subscripts)) return part;
  DType dtype = DType::kInt32;
  for (const Subscript& subscript : subscripts) {
    for (const Subscript::Bound* bound :
         {&subscript.start, &subscript.stop, &subscript.step}) {
      const auto* const number = std::get_if<int64_t>(bound);
      if (number != nullptr && !std::in_range<int32_t>(*number))
        dtype = DType::kInt64;
      const auto* const tensor = std::get_if<Value>(bound);
      if (tensor == nullptr) continue;
      TFN_RETURN_IF_ERROR(tensor->status());
      if (!IsInteger(tensor->dtype()) || tensor->rank() > 0) {
        return TypeError(
            "an index must be an integer scalar, a slice, an ellipsis or None, "
            "but is ",
            tensor->spec().ToString(), ". For many indices, use gather.");
      }
      if (SizeOf(tensor->dtype()) == 8 || tensor->dtype() == DType::kUInt32)
        dtype = DType::kInt64;
    }
  }
  const auto mask = [&](auto holds) {
    int64_t bits = 0;
    for (size_t i = 0; i < subscripts.size(); ++i)
      bits |= int64_t{holds(subscripts[i])} << i;
    return bits;
  };
  using enum Subscript::Kind;
  return StridedSlice(
      x, BoundsOf(subscripts, &Subscript::start, 0, dtype),
      BoundsOf(subscripts, &Subscript::stop, 0, dtype),
      BoundsOf(subscripts, &Subscript::step, 1, dtype),
      mask([](const Subscript& s) {
        return s.kind == kSlice && s.start.index() == 0;
      }),
      mask([](const Subscript& s) {
        return s.kind == kSlice && s.stop.index() == 0;
      }),
      mask([](const Subscript& s) { return s.kind == kEllipsis; }),
      mask([](const Subscript& s) { return s.kind == kNewAxis; }),
      mask([](const Subscript& s) { return s.kind == kIndex; }));
}

Value GetItem(const Value& x, const Value& index) {
  return GetItem(x, {Subscript{Subscript::Kind::kIndex, index}});
}

}  // namespace tfn
