// Ops that take or replace a regular part of a tensor.

#include <algorithm>
#include <utility>
#include <vector>

#include "core/compile/inspect.h"
#include "core/ops/array/slice_batch.h"
#include "core/ops/array/slice_host.h"
#include "core/ops/array/slice_plan.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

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
  static absl::StatusOr<Slicer> For(LowerContext& c, DimsView whole) {
    const bool host_can_run = c.node().op->run_on_host != nullptr;
    TFN_ASSIGN_OR_RETURN(SlicePlan plan, PlanSlice(c.node(), whole, c.info(1),
                                                   c.info(2), c.info(3)));
    if (plan.missing != SlicePlan::kNone &&
        !(host_can_run && AssumeWindows(c, whole, plan))) {
      return host_can_run && !c.in_region()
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
  const Dims& shape() const { return result_; }

  Term Take(Term x) const {
    for (const auto& [axis, index] : indices_) x = LinesAt(x, axis, index);
    return prim::Reshape(prim::Slice(x, start_, sizes_, steps_), result_);
  }

  // `x` with the slice replaced by `value`: one scatter, which indexes the axes
  // from the first to the last that the slice does not take whole.
  Term Put(Term x, Term value) const {
    if (is_static() && value.num_elements() == 0) return x;
    if (is_static() && value.num_elements() == x.num_elements())
      return Forwards(prim::Reshape(value, x.shape()));
    const Dims whole = x.shape();
    const auto is_whole = [&](size_t axis) {
      return !IndexOn(axis) && sizes_[axis] == whole[axis] && steps_[axis] == 1;
    };
    size_t begin = 0;
    size_t end = whole.size();
    while (is_whole(begin)) ++begin;
    while (is_whole(end - 1)) --end;

    const DimsView indexed = DimsView(whole).subspan(begin, end - begin);
    const DimsView grid = DimsView(sizes_).subspan(begin, end - begin);
    DType dtype = std::in_range<int32_t>(std::ranges::max(indexed))
                      ? DType::kInt32
                      : DType::kInt64;
    if (!is_static() && dtype == DType::kInt32)
      dtype = indices_.front().second.dtype();
    const int64_t count = NumElements(grid);
    std::vector<Term> coordinates;
    for (size_t axis = begin; axis < end; ++axis) {
      Dims along(grid.size(), 1);
      along[axis - begin] = sizes_[axis];
      const Term line =
          prim::Reshape(PlacesOn(axis, x.builder(), dtype), along);
      coordinates.push_back(
          prim::Reshape(prim::BroadcastTo(line, grid), {1, count, 1}));
    }
    const int64_t outer = NumElements(DimsView(whole).first(begin));
    const int64_t inner = NumElements(DimsView(whole).subspan(end));
    return prim::Reshape(
        prim::Scatter(0,
                      prim::Reshape(x, Joined({{1, outer}, indexed, {inner}})),
                      prim::Concat(coordinates, 2),
                      prim::Reshape(value, {1, outer, count, inner})),
        whole);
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
  // The indices on an axis that are known only at run time, or null.
  Term IndexOn(size_t axis) const {
    for (const auto& [on, index] : indices_) {
      if (std::cmp_equal(on, axis)) return index;
    }
    return {};
  }

  // The indices that the slice takes on an axis.
  Term PlacesOn(size_t axis, ProgramBuilder& builder, DType dtype) const {
    if (const Term index = IndexOn(axis)) return prim::Cast(index, dtype);
    const int64_t step = sizes_[axis] > 1 ? steps_[axis] : 1;
    return prim::Iota(builder, dtype, sizes_[axis]) *
               static_cast<double>(step) +
           static_cast<double>(start_[axis]);
  }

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

absl::Status InferAssignment(InferContext& c) {
  const DType held = c.input(0).inner;
  if (held != DType::kInvalid && held != c.input(4).dtype) {
    return TypeError("the variable is ", held, ", but the value is ",
                     c.input(4).dtype);
  }
  TFN_ASSIGN_OR_RETURN(const SlicePlan plan, InferPlan(c, c.shape(0)));
  return ShapeToBroadcast(c.shape(4), plan.result).status();
}

absl::Status LowerAssignment(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Term old, c.ReadVariable(0));
  TFN_ASSIGN_OR_RETURN(const Slicer slicer, Slicer::For(c, old.shape()));
  TFN_ASSIGN_OR_RETURN(const PartialShape shape,
                       ShapeToBroadcast(c.info(4).shape, slicer.shape()));
  const Term value = prim::BroadcastTo(prim::Reshape(c.input(4), shape.dims()),
                                       slicer.shape());
  return c.WriteVariable(0, slicer.Put(old, value));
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

// An op's bounds need one dtype, so int32 ones beside an int64 are widened.
Values WithCommonBounds(const Value& x, ValueSpan bounds) {
  const bool is_wide =
      std::ranges::count(bounds, DType::kInt64, &Value::dtype) > 0;
  Values inputs = {x};
  for (const Value& bound : bounds) {
    const bool widens = is_wide && bound.dtype() == DType::kInt32;
    inputs.push_back(widens ? Cast(bound, DType::kInt64) : bound);
  }
  return inputs;
}

Value StridedSlice(const Value& x, const Aux& begin, const Aux& end,
                   const std::optional<Aux>& strides, int64_t begin_mask,
                   int64_t end_mask, int64_t ellipsis_mask,
                   int64_t new_axis_mask, int64_t shrink_axis_mask) {
  return Apply("StridedSlice",
               WithCommonBounds(
                   x, {begin, end, strides ? *strides : Aux(OnesLike(begin))}),
               {{"begin_mask", begin_mask},
                {"end_mask", end_mask},
                {"ellipsis_mask", ellipsis_mask},
                {"new_axis_mask", new_axis_mask},
                {"shrink_axis_mask", shrink_axis_mask}});
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "Slice",
      .signature = "input: T, begin: Index, size: Index -> output: T",
      .types = {{"Index", kIndices}},
      .op_class = OpClass::kLinear,
      .infer = InferSlice,
      .lower = LowerSlice,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return SliceGradient(c); });
          },
      .batch = BatchSlice,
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
      .op_class = OpClass::kLinear,
      .infer = InferStridedSlice,
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Slicer slicer,
                             Slicer::For(c, c.info(0).shape.dims()));
        return c.Output(slicer.Take(c.input(0)));
      },
      .run_on_host = RunStridedSlice,
      .gradient = StridedSliceGradient,
      .batch = BatchStridedSlice,
  });
  RegisterOp({
      .name = "StridedSliceGrad",
      .signature = "shape: Index, begin: Index, end: Index, strides: Index, "
                   "dy: T -> output: T",
      .types = {{"Index", kIndices}},
      .attrs = masks,
      .op_class = OpClass::kLinear,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(PartialShape whole, c.AsShape(0));
        return InferPlacement(c, std::move(whole));
      },
      .lower = LowerStridedSliceGrad,
      .gradient =
          [](GradientContext& c) {
            c.Add(4, [&] { return WithBounds(c, "StridedSlice", c.grad()); });
          },
      .batch = BatchStridedSliceGrad,
  });
  RegisterOp({
      .name = "TensorStridedSliceUpdate",
      .signature = "input: T, begin: Index, end: Index, strides: Index, value: "
                   "T -> output: T",
      .types = {{"Index", kIndices}},
      .attrs = masks,
      .op_class = OpClass::kLinear,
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
      .batch = BatchStridedSliceUpdate,
  });
  RegisterOp({
      .name = "ResourceStridedSliceAssign",
      .signature = "ref: resource, begin: Index, end: Index, strides: Index, "
                   "value: T ->",
      .types = {{"Index", kIndices}},
      .attrs = masks,
      .effect = Effect::kWrites,
      .infer = InferAssignment,
      .lower = LowerAssignment,
      .run_on_host = RunSliceAssignment,
      .batch = BatchRowByRow,
  });
  RegisterApi(
      {.names = "tf.slice",
       .parameters = "input_, begin, size, name=None",
       .doc = "The block that starts at `begin`. A size of -1 goes to the end.",
       .example = "tf.slice([1, 2, 3, 4], [1], [2]) -> [2, 3]"},
      Slice);
  RegisterApi(
      {.names = "tf.strided_slice",
       .parameters = "input_, begin, end, strides=None, begin_mask=0, "
                     "end_mask=0, ellipsis_mask=0, new_axis_mask=0, "
                     "shrink_axis_mask=0, var: only(None) = None, name=None",
       .doc = "The op behind subscripts. Bit `i` of each mask is about entry "
              "`i` of the bounds.",
       .example = "tf.strided_slice([1, 2, 3, 4], [0], [4], [2]) -> [1, 3]"},
      StridedSlice);
});

}  // namespace

Value Slice(const Value& x, const Aux& begin, const Aux& size) {
  return Apply("Slice", WithCommonBounds(x, {begin, size}));
}

}  // namespace tfn
