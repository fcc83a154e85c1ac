// Ops that count how often each value occurs.

#include <optional>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

absl::Status InferBincount(InferContext& c) {
  TFN_RETURN_IF_ERROR(c.CheckScalar(1));
  const PartialShape& shape = c.shape(0);
  const std::optional<int64_t> size = c.Int(1);
  if (size && *size < 0) return InvalidArgument("size cannot be ", *size);
  if (shape.rank() > 2)
    return InvalidArgument("the values need rank 2 or less, but are ", shape);
  if (c.shape(2).num_elements() > 0 && !shape.Intersect(c.shape(2))) {
    return InvalidArgument("weights of shape ", c.shape(2),
                           " do not fit values of shape ", shape);
  }
  if (!shape.has_rank()) return absl::OkStatus();
  Dims dims = {size.value_or(kUnknown)};
  if (shape.rank() == 2) dims.insert(dims.begin(), shape.dim(0));
  return c.Output(std::move(dims));
}

// A value beyond the last bin is dropped, and a negative one fails.
absl::Status LowerBincount(LowerContext& c) {
  const Dims shape = c.output_shape();
  const Term zeros = prim::Zeros(c.builder(), c.output_dtype(), shape);
  const int64_t rows = shape.size() == 2 ? shape[0] : 1;
  const int64_t count =
      c.info(0).shape.rank() == 0 ? 1 : c.info(0).shape.dim(-1);
  // The dropped ones go to a bin of their own.
  const int64_t bins = shape.back() + 1;
  const Term values = prim::Reshape(c.input(0), {rows, count, 1});
  const bool binary = c.attr<bool>("binary_output");
  const Term weights =
      binary || c.info(2).shape.num_elements() == 0
          ? prim::BroadcastTo(prim::Like(zeros, 1), {rows, 1, count, 1})
          : prim::Reshape(c.input(2), {rows, 1, count, 1});
  const Term totals = prim::Scatter(
      binary ? 0 : TFN_OP_ADD,
      prim::Zeros(c.builder(), zeros.dtype(), {rows, 1, bins, 1}),
      prim::Min(values, prim::Like(values, static_cast<double>(bins - 1))),
      weights);
  return c.Output(
      prim::Reshape(prim::SliceAxis(totals, 2, 0, bins - 1), shape));
}

// The vectors of all rows become the rows of one matrix.
void BatchBincount(BatchContext& c) {
  if (c.is_batched(1)) return c.RowByRow();
  const bool has_matrices = c.row_rank(0) == 2;
  const Value each = has_matrices ? SizeAlong(c.Batched(0), 1) : IntConstant(1);
  const Value count = c.rows() * each;
  const auto as_matrix = [&](const Value& x) {
    return Reshape(
        x, Stack({count, FloorDiv(Size(x), Maximum(count, Like(count, 1)))}));
  };
  const Value counts = Apply(
      c.op(), {as_matrix(c.Batched(0)), c.input(1), as_matrix(c.Batched(2))},
      c.attrs());
  c.SetOutput(has_matrices
                  ? SplitRows(counts, c.rows(), each)
                  : Reshape(counts, c.WithRows(From(Shape(counts), 1))));
}

Value Bincount(const Aux& given, const std::optional<Value>& weights,
               const std::optional<Aux>& minlength,
               const std::optional<Aux>& maxlength, DType dtype,
               std::optional<int64_t> axis, bool binary_output) {
  if (weights && binary_output)
    return ValueError("bincount: binary_output cannot be used with weights");
  if (axis.value_or(0) != 0 && axis != -1)
    return ValueError("bincount: axis must be 0 or -1, but is ", *axis);
  const auto laid_out = [&](const Value& x) {
    return axis == -1 ? x : Reshape(x, Dims{-1});
  };
  const auto as_index = [](const Value& x) {
    return IsInteger(x.dtype()) ? CountsAsInt32(x) : Cast(x, DType::kInt32);
  };
  const Value values =
      laid_out(given.dtype() == DType::kInt64 ? Value(given) : as_index(given));
  const auto bounded = [](std::string_view op, const Value& x,
                          const Value& bound) {
    return Apply(op, {Cast(x, DType::kInt64), Cast(bound, DType::kInt64)});
  };
  Value size = bounded("Maximum", ReduceMax(values), IntConstant(-1)) + 1;
  if (minlength) size = bounded("Maximum", size, *minlength);
  if (maxlength) size = bounded("Minimum", size, *maxlength);
  // A size that does not depend on the data keeps the op in its segment.
  if (minlength && maxlength && minlength->static_value() &&
      maxlength->static_value() &&
      SameBits(minlength->static_value(), maxlength->static_value())) {
    size = Cast(*maxlength, DType::kInt64);
  }
  if (values.dtype() == DType::kInt32) size = CountsAsInt32(size);
  return Apply(
      "DenseBincount",
      {values, size, weights ? laid_out(*weights) : Zeros(Dims{0}, dtype)},
      {{"binary_output", binary_output}});
}

Expansion ExpandBincount(const ExpandContext& c) {
  return Apply("DenseBincount",
               {Reshape(c[0], Dims{-1}), c[1], Reshape(c[2], Dims{-1})});
}

// The two ends of the range of a histogram, as `dtype`.
absl::StatusOr<Values> CheckedRange(const Value& range, const Value& nbins,
                                    DType dtype) {
  if (!IsIn(range.dtype(), kNumbers) || !IsInteger(nbins.dtype())) {
    return TypeError("a histogram needs real values and a count of bins, not ",
                     range.dtype(), " and ", nbins.dtype());
  }
  TFN_ASSIGN_OR_RETURN(Values ends,
                       Unstack(Cast(EnsureShape(range, Dims{2}), dtype), 2, 0));
  TFN_RETURN_IF_ERROR(Require(
      LogicalAnd(Less(ends[0], ends[1]), Greater(nbins, Like(nbins, 0))),
      "a histogram needs an ascending value_range and a positive nbins"));
  return ends;
}

// Values beyond the range count in the bins at its ends.
Value BinAt(const Value& place, const Value& nbins, DType dtype) {
  TFN_RETURN_IF_ERROR(Require(LogicalNot(IsNan(place)),
                              "the values of a histogram cannot be NaN"));
  const Value last = Cast(nbins - 1, place.dtype());
  return Cast(ClipByValue(place, Like(place, 0), last), dtype);
}

Value Histogram(const Value& values, const Value& range, const Aux& nbins,
                DType dtype) {
  using enum DType;
  if (!IsIn(dtype, kIndices))
    return TypeError("a histogram's dtype must be int32 or int64, not ", dtype);
  TFN_ASSIGN_OR_RETURN(const Values ends, CheckedRange(range, nbins, kFloat64));
  const Value count =
      nbins.rank() == 0 ? Value(nbins) : EnsureShape(nbins, Dims());
  const Value flat = Cast(Reshape(values, Dims{-1}), kFloat64);
  const Value width = (ends[1] - ends[0]) / Cast(count, kFloat64);
  const Value bins = BinAt((flat - ends[0]) / width, count, kInt32);
  return UnsortedSegmentSum(OnesLike(bins, dtype), bins, count);
}

// This rounds as TensorFlow's does, which is not as its histogram does.
Value HistogramBins(const Value& values, const Value& range, const Aux& nbins,
                    DType dtype) {
  if (!IsInteger(dtype))
    return TypeError("the dtype of bins must be an integer, not ", dtype);
  const Value x =
      IsFloat(values.dtype()) ? Widen(values) : Cast(values, DType::kFloat64);
  TFN_ASSIGN_OR_RETURN(const Values ends,
                       CheckedRange(range, nbins, x.dtype()));
  // The width of the range may overflow, but half of it cannot.
  const Value k = Select(IsFinite(ends[1] - ends[0]), Like(x, 1), 0.5);
  const Value share = (x * k - ends[0] * k) / (ends[1] * k - ends[0] * k);
  return BinAt(Cast(nbins, x.dtype()) * share, nbins, dtype);
}

// A vector, or a matrix of one column, as an int64 vector.
Value Classes(const Value& x) {
  if (x.rank() == 0 || x.rank() > 2) {
    return ValueError(
        "confusion_matrix: labels and predictions must be vectors, not ",
        x.shape());
  }
  return Cast(Reshape(x, Stack({SizeAlong(x, 0)})), DType::kInt64);
}

Value ConfusionMatrix(const Aux& labels, const Aux& predictions,
                      const std::optional<Aux>& num_classes,
                      const std::optional<Aux>& weights, DType dtype) {
  const Value rows = Classes(labels);
  const Value places = Stack({rows, Classes(predictions)}, 1);
  TFN_RETURN_IF_ERROR(places.status());
  if (weights && !weights->shape().Intersect(rows.shape())) {
    return ValueError("confusion_matrix: weights of shape ", weights->shape(),
                      " do not fit labels of shape ", rows.shape());
  }
  const Value size = num_classes
                         ? Value(*num_classes)
                         : Maximum(ReduceMax(places), Like(places, -1)) + 1;
  return ScatterNd(places,
                   weights ? Cast(*weights, dtype) : OnesLike(rows, dtype),
                   Cast(Stack({size, size}), DType::kInt64));
}

constexpr std::string_view kHistogramParameters =
    "values, value_range, nbins=100, dtype=tf.int32, name=None";

const Registration kRegistration([] {
  RegisterOp({
      .name = "DenseBincount",
      .signature = "input: Tidx, size: Tidx, weights: T -> output: T",
      .types = {{"Tidx", kIndices},
                {"T", kIndices | SetOf(DType::kFloat32, DType::kFloat64)}},
      .attrs = {{"binary_output", false}},
      .infer = InferBincount,
      .lower = LowerBincount,
      .batch = BatchBincount,
  });
  RegisterExpansion(
      {.name = "Bincount",
       .signature = "arr: int32, size: int32, weights: T -> bins: T"},
      ExpandBincount);
  RegisterExpansion(
      {.name = "HistogramFixedWidth",
       .signature = "values: T, value_range: T, nbins: int32 -> out: dtype",
       .attrs = {{"dtype", DType::kInt32}}},
      [](const ExpandContext& c) {
        return Histogram(c[0], c[1], c[2], c.attr<DType>("dtype"));
      });
  RegisterApi(
      {.names = "tf.math.bincount",
       .parameters =
           "arr, weights=None, minlength=None, maxlength=None, dtype=tf.int32, "
           "name=None, axis=None, binary_output=False",
       .doc = "How often each number from 0 to the greatest is in `arr`, or "
              "the sum of its `weights`.\n\nWith `axis=-1` each row of a "
              "matrix is counted apart. `binary_output` gives 1 for any count.",
       .example = "tf.math.bincount([0, 2, 2]) -> [1, 0, 2]"},
      Bincount);
  RegisterApi(
      {.names = "tf.histogram_fixed_width",
       .parameters = kHistogramParameters,
       .doc = "How many of `values` lie in each of `nbins` equal parts of "
              "`value_range`. Those beyond it count in the bins at its ends.",
       .example = "tf.histogram_fixed_width([-1.0, 0.5, 3.0], [0.0, 4.0], 2) "
                  "-> [2, 1]"},
      Histogram);
  RegisterApi(
      {.names = "tf.histogram_fixed_width_bins",
       .parameters = kHistogramParameters,
       .doc = "The bin of each of `values`, as in `histogram_fixed_width`.",
       .example = "tf.histogram_fixed_width_bins([-1.0, 0.5, 3.0], [0.0, 4.0], "
                  "2) -> [0, 0, 1]"},
      HistogramBins);
  RegisterApi({.names = "tf.math.confusion_matrix",
               .parameters = "labels, predictions, num_classes=None, "
                             "weights=None, dtype=tf.int32, name=None",
               .doc = "How often each label (a row) meets each prediction (a "
                      "column), or the sum of those examples' `weights`.",
               .example = "tf.math.confusion_matrix([0, 1, 1], [0, 0, 1]) -> "
                          "[[1, 0], [1, 1]]"},
              ConfusionMatrix);
});

}  // namespace
}  // namespace tfn
