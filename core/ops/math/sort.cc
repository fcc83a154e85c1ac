// Ops that order elements, and search ordered ones.

#include <cmath>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

constexpr DTypeSet kTopIndices = kIndices | SetOf(DType::kInt16);

absl::Status InferTopK(InferContext& c) {
  TFN_RETURN_IF_ERROR(c.CheckScalar(1));
  const PartialShape& shape = c.shape(0);
  if (shape.rank() == 0) return InvalidArgument("the input cannot be a scalar");
  const std::optional<int64_t> k = c.Int(1);
  const int64_t length = shape.dim(-1);
  if (k && (*k < 0 || (length != kUnknown && *k > length))) {
    return InvalidArgument("cannot take ", *k,
                           " elements from the last axis of ", shape);
  }
  const int64_t most =
      c.output(1).dtype == DType::kInt16 ? INT16_MAX : INT32_MAX;
  if (length - 1 > most)
    return InvalidArgument("the last axis of ", shape, " is too long to index");
  if (!shape.has_rank()) return absl::OkStatus();
  Dims dims = shape.dims();
  dims.back() = k.value_or(kUnknown);
  c.output(1).shape = dims;
  return c.Output(std::move(dims));
}

Term Order(Term x, bool descending) {
  return x.builder().Emit(TFN_OP_ARG_SORT, {x}, {descending ? 1 : 0},
                          {DType::kInt32, x.shape()});
}

// Of each row of `x`, the runs of `width` elements with the numbers `at`.
Term Take(Term x, Term at, int64_t width = 1) {
  const int64_t rows = x.dim(0);
  const Term runs =
      prim::Gather(prim::Reshape(x, {rows, 1, x.dim(1) / width, width}),
                   prim::Reshape(at, {rows, at.dim(1), 1}));
  return prim::Reshape(runs, {rows, at.dim(1) * width});
}

// The places of the `k` greatest elements of each row, as a stable sort has
// them.
Term PlacesOfGreatest(Term x, int64_t k) {
  const int64_t rows = x.dim(0);
  const int64_t length = x.dim(1);
  if (k == 0) return prim::Zeros(x.builder(), DType::kInt32, {rows, 0});
  if (k == 1) {
    return prim::Cast(x.builder().Emit(TFN_OP_ARG_REDUCE, {x}, {TFN_OP_MAX, 1},
                                       {DType::kInt64, {rows, 1}}),
                      DType::kInt32);
  }
  const auto width = static_cast<int64_t>(
      std::sqrt(static_cast<double>(length) / static_cast<double>(k)));
  if (width < 3) return prim::SliceAxis(Order(x, true), 1, 0, k);

  // They all lie in the k runs with the greatest maxima, so that two sorts of
  // about sqrt(length * k) elements do.
  const int64_t runs = (length + width - 1) / width;
  const Term lowest =
      prim::Cast(x.builder().Scalar(DType::kFloat32, -INFINITY), x.dtype());
  x = prim::Pad(x, lowest, {0, 0, 0, 0, runs * width - length, 0});
  const Term maxima =
      prim::Reduce(TFN_OP_MAX, prim::Reshape(x, {rows, runs, width}), {2});
  Term best = prim::SliceAxis(Order(prim::Reshape(maxima, {rows, runs}), true),
                              1, 0, k);
  best = Take(best, Order(best, false));
  const Term within =
      prim::SliceAxis(Order(Take(x, best, width), true), 1, 0, k);
  const Term size = prim::Like(within, static_cast<double>(width));
  return Take(best, within / size) * size +
         prim::Binary(TFN_OP_REM, within, size);
}

absl::Status LowerTopK(LowerContext& c) {
  const Dims shape = c.output_shape();
  const int64_t k = shape.back();
  const int64_t rows = NumElements(DimsView(shape).first(shape.size() - 1));
  const Term x = prim::Reshape(c.input(0), {rows, c.info(0).shape.dim(-1)});
  const Term order = PlacesOfGreatest(x, k);
  c.SetOutput(1, prim::Reshape(prim::Cast(order, c.output_dtype(1)), shape));
  return c.Output(prim::Reshape(Take(x, order), shape));
}

Value TopKGradient(GradientContext& c) {
  const Value shape = c.InputShape(0);
  const Value outer = Before(shape, -1);
  const Value starts =
      Reshape(Range(0, ReduceProd(outer), 1), outer) * From(shape, -1);
  const Value places = Cast(c.output(1), DType::kInt32) +
                       Reshape(starts, Concat({outer, IntsConstant({1})}, 0));
  return Reshape(TensorScatterNdUpdate(
                     Zeros(Stack({ReduceProd(shape)}), c.grad().dtype()),
                     Reshape(places, Dims{-1, 1}), Reshape(c.grad(), Dims{-1})),
                 shape);
}

absl::StatusOr<Values> TopK(const Value& x, const Aux& k, DType index_type) {
  return ApplyN("TopKV2", {x, k}, {{"index_type", index_type}});
}

// Output 0 or 1 of a stable sort.
template <int kOutput>
Value Sorted(const Value& x, int64_t axis, std::string_view direction) {
  const bool ascending = direction == "ASCENDING";
  if (!ascending && direction != "DESCENDING") {
    return ValueError("the direction of a sort must be ASCENDING or ",
                      "DESCENDING, but is ", direction);
  }
  // Inverting the bits of integers turns their order round, with no overflow.
  const auto turned = [&](const Value& values) {
    if (!ascending) return values;
    return IsInteger(x.dtype()) ? Apply("Invert", {values}) : -values;
  };
  const Value lines = SwapAxes(turned(x), axis, -1);
  TFN_ASSIGN_OR_RETURN(const Values top,
                       TopK(lines, SizeAlong(lines, -1), DType::kInt32));
  return SwapAxes(kOutput == 0 ? turned(top[0]) : top[1], axis, -1);
}

absl::Status InferBound(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const PartialShape sorted, c.ShapeOfRank(0, 2));
  TFN_ASSIGN_OR_RETURN(const PartialShape values, c.ShapeOfRank(1, 2));
  if (sorted.dim(1) > INT32_MAX)
    return InvalidArgument("the rows of ", sorted, " are too long to search");
  TFN_ASSIGN_OR_RETURN(
      const int64_t rows,
      MergeSizes(sorted.dim(0), values.dim(0),
                 "the counts of sorted rows and rows of values"));
  return c.Output(Dims{rows, values.dim(1)});
}

void BatchBound(BatchContext& c) {
  if (c.is_batched(0)) return BatchFirstAxis(2)(c);
  // A shared table is searched once, for the values of all rows.
  const Value values = SwapAxes(c.input(1), 0, 1);
  const Value lines = Reshape(
      values, Stack({SizeAlong(values, 0), c.rows() * SizeAlong(values, 2)}));
  const Value places = Apply(c.op(), {c.input(0), lines}, c.attrs());
  c.SetOutput(SwapAxes(Reshape(places, Shape(values)), 0, 1));
}

// Ties count in the target's favour. A row that is not all finite, or whose
// target is no class, gives false.
Value InTopK(const Aux& targets, const Value& predictions, const Aux& k) {
  if (!IsIn(targets.dtype(), kIndices) || !IsInteger(k.dtype())) {
    return TypeError("in_top_k: targets and k must be int32 or int64, not ",
                     targets.dtype(), " and ", k.dtype());
  }
  const Value scores = EnsureShape(predictions, PartialShape::OfRank(2));
  const Value column =
      ExpandDims(FlattenChecked(targets, Before(Shape(scores), 1)), 1);
  const Value is_target =
      Equal(Cast(Range(0, SizeAlong(scores, 1), 1), targets.dtype()), column);
  const Value own = ReduceSum(Select(is_target, scores, 0), 1, true);
  const Value better = ReduceSum(Cast(Greater(scores, own), DType::kInt64), 1);
  const Value is_valid =
      LogicalAnd(ReduceAny(is_target, 1), ReduceAll(IsFinite(scores), 1));
  const Value most = Cast(EnsureShape(k, Dims()), DType::kInt64);
  return EnsureShape(LogicalAnd(is_valid, Less(better, most)), targets.shape());
}

// Whether each element, in row-major order, is `kOrdered` with the next.
template <Value (*kOrdered)(const Value&, const Value&)>
Value IsMonotonic(const Value& x) {
  if (!IsIn(x.dtype(), kNumbers))
    return TypeError("only real numbers have an order, not ", x.dtype());
  const Value flat = Reshape(x, Dims{-1});
  return ReduceAll(kOrdered(Before(flat, -1), From(flat, 1)));
}

Value Searchsorted(const Value& sorted, const Value& values,
                   std::string_view side, DType out_type) {
  if (side != "left" && side != "right")
    return ValueError("searchsorted: side must be left or right, not ", side);
  const auto rows = [](const Value& x) {
    if (x.rank() == 2) return x;
    const Value count = ReduceProd(Before(Shape(x), -1));
    return Reshape(x, Stack({count, SizeAlong(x, -1)}));
  };
  return Reshape(Apply(side == "left" ? "LowerBound" : "UpperBound",
                       {rows(sorted), rows(values)}, {{"out_type", out_type}}),
                 Shape(values));
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "TopKV2",
      .signature = "input: T, k: Tk -> values: T, indices: index_type",
      .types = {{"T", kNumbers},
                {"Tk", kTopIndices},
                {"index_type", kTopIndices}},
      // The results are in order even where `sorted` does not ask for it.
      .attrs = {{"sorted", true}, {"index_type", DType::kInt32}},
      .infer = InferTopK,
      .lower = LowerTopK,
      .gradient =
          [](GradientContext& c) { c.Add(0, [&] { return TopKGradient(c); }); },
      .batch = BatchLeadingAxes(),
  });
  for (const bool upper : {false, true}) {
    RegisterOp({
        .name = upper ? "UpperBound" : "LowerBound",
        .signature = "sorted_inputs: T, values: T -> output: out_type",
        .types = {{"T", kNumbers}, {"out_type", kIndices}},
        .attrs = {{"out_type", DType::kInt32}},
        .infer = InferBound,
        .lower =
            [upper](LowerContext& c) {
              return c.Output(prim::Cast(
                  CountBelow(c.input(0), c.input(1), upper), c.output_dtype()));
            },
        .batch = BatchBound,
    });
  }
  RegisterExpansion({.name = "TopK",
                     .signature = "input: T -> values: T, indices: int32",
                     .attrs = {{"k", AttrKind::kInt}, {"sorted", true}}},
                    [](const ExpandContext& c) {
                      return ApplyN("TopKV2",
                                    {c[0], IntConstant(c.attr<int64_t>("k"))});
                    });
  RegisterApi(
      {.names = "tf.math.top_k tf.nn.top_k",
       .parameters =
           "input, k=1, sorted: ignored = True, index_type=tf.int32, name=None",
       .doc = "The `k` greatest elements along the last axis, always greatest "
              "first, and their indices.",
       .example = "tf.math.top_k([1, 9, 4], 2) -> [[9, 4], [1, 2]]",
       .results = "TopKV2 tf::TopK: values, indices"},
      TopK);
  RegisterApi(
      {.names = "tf.sort",
       .parameters =
           "values, axis: constant_axis = -1, direction='ASCENDING', name=None",
       .doc = "The elements in order along `axis`. The other direction is "
              "\"DESCENDING\".",
       .example = "tf.sort([3, 1, 2]) -> [1, 2, 3]"},
      Sorted<0>);
  RegisterApi(
      {.names = "tf.argsort",
       .parameters = "values, axis: constant_axis = -1, direction='ASCENDING', "
                     "stable: ignored = False, name=None",
       .doc = "The int32 indices that sort along `axis`. Equal elements always "
              "keep their order.",
       .example = "tf.argsort([3, 1, 2]) -> [1, 2, 0]"},
      Sorted<1>);
  RegisterApi(
      {.names = "tf.searchsorted",
       .parameters =
           "sorted_sequence, values, side='left', out_type=tf.int32, name=None",
       .doc = "Where each value would go in its ascending row: before equal "
              "elements, or \"right\" of them.",
       .example = "tf.searchsorted([1, 3, 5], [3, 4]) -> [1, 2]"},
      Searchsorted);
  RegisterExpansion(
      {.name = "InTopKV2",
       .signature = "predictions: float32, targets: T, k: T -> precision: bool",
       .types = {{"T", kIndices}}},
      [](const ExpandContext& c) { return InTopK(c[1], c[0], c[2]); });
  RegisterExpansion(
      {.name = "InTopK",
       .signature = "predictions: float32, targets: T -> precision: bool",
       .types = {{"T", kIndices}},
       .attrs = {{"k", AttrKind::kInt}}},
      [](const ExpandContext& c) {
        return InTopK(c[1], c[0], c.attr<int64_t>("k"));
      });
  RegisterApi({.names = "tf.math.in_top_k tf.nn.in_top_k",
               .parameters = "targets, predictions, k, name=None",
               .doc = "For each row of `predictions`, whether fewer than `k` "
                      "classes score above its target. It is false for a row "
                      "that is not all finite.",
               .example = "tf.math.in_top_k([0, 2], [[0.1, 0.7, 0.2]] * 2, 2) "
                          "-> [False, True]"},
              InTopK);
  RegisterApi(
      {.names = "tf.math.is_non_decreasing",
       .parameters = "x, name=None",
       .doc = "Whether each element is at most the next, in row-major order.",
       .example = "tf.math.is_non_decreasing([1, 1, 2]) -> True"},
      IsMonotonic<LessEqual>);
  RegisterApi(
      {.names = "tf.math.is_strictly_increasing",
       .parameters = "x, name=None",
       .doc = "Whether each element is less than the next, in row-major order.",
       .example = "tf.math.is_strictly_increasing([1, 1, 2]) -> False"},
      IsMonotonic<Less>);
});

}  // namespace
}  // namespace tfn
