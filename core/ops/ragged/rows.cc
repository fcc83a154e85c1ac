// Ops that make, pick, count and fill the rows of ragged tensors.

#include <cmath>
#include <limits>
#include <type_traits>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/host_op.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/ragged/ragged.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

constexpr DTypeSet kRangeTypes =
    kIndices | SetOf(DType::kFloat32, DType::kFloat64);
// Far more than any memory holds, and far less than overflows.
constexpr int64_t kMostValues = int64_t{1} << 56;

absl::Status InferRange(InferContext& c) {
  int64_t rows = kUnknown;
  bool are_scalars = true;
  for (int i = 0; i < 3; ++i) {
    const PartialShape& shape = c.shape(i);
    if (shape.rank() > 1) {
      return InvalidArgument(
          "starts, limits and deltas must be scalars or vectors, not ", shape);
    }
    are_scalars &= shape.rank() == 0;
    if (shape.rank() != 1) continue;
    TFN_ASSIGN_OR_RETURN(
        rows, MergeSizes(rows, shape.dim(0), "starts, limits and deltas"));
  }
  if (are_scalars) rows = 1;
  c.output(1).shape = PartialShape::OfRank(1);
  return c.Output(Dims{rows == kUnknown ? kUnknown : rows + 1});
}

// At most kMostValues, which it also is if there is no such number.
template <typename T>
int64_t RangeSize(T start, T limit, T delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  if constexpr (std::is_integral_v<T>) {
    const auto distance = [&](int64_t from, int64_t to) {
      const uint64_t up =
          static_cast<uint64_t>(to) - static_cast<uint64_t>(from);
      return delta > 0 ? up : -up;
    };
    return static_cast<int64_t>(std::min<uint64_t>(
        (distance(start, limit) - 1) / distance(0, delta) + 1, kMostValues));
  } else {
    const T size = std::ceil((limit - start) / delta);
    return size < static_cast<T>(kMostValues) ? static_cast<int64_t>(size)
                                              : kMostValues;
  }
}

template <typename T>
absl::Status FillRanges(HostOp& c) {
  const auto at = [&](int input, int64_t row) {
    return c.elements<T>(input)[c.input(input).rank() == 0 ? 0 : row];
  };
  const int64_t rows = c.inferred().shape.dim(0) - 1;
  Dims splits = {0};
  for (int64_t row = 0; row < rows; ++row) {
    if (at(2, row) == 0) return InvalidArgument("a delta cannot be 0");
    splits.push_back(splits.back() +
                     RangeSize(at(0, row), at(1, row), at(2, row)));
    if (splits.back() >= kMostValues)
      return InvalidArgument("the range of row ", row, " is too long");
  }
  TFN_RETURN_IF_ERROR(c.OutputInts(0, splits));
  TFN_ASSIGN_OR_RETURN(const absl::Span<T> values,
                       c.Allocate<T>(1, {splits.back()}));
  // The product may wrap, though the sum cannot.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  for (int64_t row = 0; row < rows; ++row) {
    const auto start = static_cast<Wide>(at(0, row));
    const auto delta = static_cast<Wide>(at(2, row));
    for (int64_t i = 0; i < splits[row + 1] - splits[row]; ++i) {
      values[splits[row] + i] =
          static_cast<T>(start + static_cast<Wide>(i) * delta);
      TFN_RETURN_IF_ERROR(c.Step());
    }
  }
  return absl::OkStatus();
}

absl::Status RunRange(HostOp& c) {
  absl::Status status;
  VisitDType<kRangeTypes>(c.input(0).dtype(),
                          [&]<typename T>() { status = FillRanges<T>(c); });
  return status;
}

// The rows at the vector `indices`, as their splits and then their values.
absl::StatusOr<Values> GatherRows(const Value& values, AuxSpan nested,
                                  const Aux& indices) {
  Values results;
  Value places = indices;
  for (const Value& splits : nested) {
    TFN_ASSIGN_OR_RETURN(const Values ranges,
                         RaggedRange(Gather(Before(splits, -1), places, 0),
                                     Gather(From(splits, 1), places, 0),
                                     Like(splits, 1), splits.dtype()));
    results.push_back(ranges[0]);
    places = ranges[1];
  }
  results.push_back(Gather(values, places, 0));
  return results;
}

Expansion ExpandGather(C c) {
  const Values nested(c.inputs().begin(), c.inputs().end() - 2);
  const Value& indices = c.inputs().back();
  const int64_t rank =
      c.attr<int64_t>("OUTPUT_RAGGED_RANK") - std::ssize(nested) + 1;
  if (rank < 0 || rank > kMaxRank)
    return InvalidArgument("the indices cannot have rank ", rank);
  const Value sizes = Shape(EnsureShape(indices, PartialShape::OfRank(rank)),
                            nested[0].dtype());
  TFN_ASSIGN_OR_RETURN(Values results, GatherRows(c[nested.size()], nested,
                                                  Reshape(indices, Dims{-1})));
  if (rank == 0) results.erase(results.begin());
  for (int64_t axis = rank - 1; axis > 0; --axis) {
    const Value rows = ReduceProd(Before(sizes, axis));
    results.insert(results.begin(),
                   Range(Like(rows, 0), rows + 1, Like(rows, 1)) *
                       GetItem(sizes, IntConstant(axis)));
  }
  return results;
}

// The bins of all rows are counted as one vector.
Value CountInRows(const Aux& splits, const Aux& values, const Aux& size,
                  const Value& weights, bool binary_output) {
  const Value bins = Cast(Reshape(values, Dims{-1}), DType::kInt64);
  const Value width = Cast(size, DType::kInt64);
  TFN_RETURN_IF_ERROR(RequireRowSplits(splits, Size(bins, DType::kInt64)));
  TFN_RETURN_IF_ERROR(Require(GreaterEqual(bins, Like(bins, 0)),
                              "bincount: the values cannot be negative"));
  const Value rows = Size(splits, DType::kInt64) - 1;
  const Value places = RowIdsOf(Cast(splits, DType::kInt64)) * width + bins;
  const Value counts = Apply("DenseBincount",
                             {Select(Less(bins, width), places, rows * width),
                              rows * width, Reshape(weights, Dims{-1})},
                             {{"binary_output", binary_output}});
  return Reshape(counts, Stack({rows, width}));
}

Expansion FillEmptyRows(C c) {
  const Value ids = EnsureShape(c[0], PartialShape::OfRank(1));
  TFN_RETURN_IF_ERROR(
      Require(LogicalAnd(GreaterEqual(ids, Like(ids, 0)), Less(ids, c[2])),
              "the row ids must be from 0 to below the number of rows"));
  TFN_RETURN_IF_ERROR(Require(Equal(Size(ids), SizeAlong(c[1], 0)),
                              "there must be one row id for each value"));
  const Value is_empty =
      Equal(UnsortedSegmentSum(OnesLike(ids), ids, c[2]), Like(ids, 0));
  const Value all = Concat({ids, Squeeze(Where(is_empty), {1})}, 0);
  // Equal ids keep their order.
  TFN_ASSIGN_OR_RETURN(const Values sorted,
                       ApplyN("TopKV2", {-all, Size(all)}));
  const Value sources = Concat({c[1], ExpandDims(c[3], 0)}, 0);
  const Value places = Apply("InvertPermutation", {sorted[1]});
  return Values{-sorted[0], Gather(sources, Minimum(sorted[1], Size(ids)), 0),
                is_empty,
                Cast(Slice(places, Dims{0}, Shape(ids)), DType::kInt64)};
}

Expansion FillEmptyRowsGradient(C c) {
  const Value uses = UnsortedSegmentSum(OnesLike(c[0]), c[0], Size(c[1]));
  return Values{Gather(c[1], c[0], 0),
                ReduceSum(Select(Equal(uses, Like(uses, 0)), c[1], 0.0))};
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "RaggedRange",
      .signature = "starts: T, limits: T, deltas: T -> rt_nested_splits: "
                   "Tsplits, rt_dense_values: T",
      .types = {{"T", kRangeTypes}, {"Tsplits", kIndices}},
      .attrs = {{"Tsplits", DType::kInt64}},
      .infer = InferRange,
      .run_on_host = HostKernel(RunRange),
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });
  RegisterExpansion(
      {.name = "RaggedGather",
       .signature = "params_nested_splits: PARAMS_RAGGED_RANK*Tsplits, "
                    "params_dense_values: Tvalues, indices: Tindices -> "
                    "output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, "
                    "output_dense_values: Tvalues",
       .types = {{"Tsplits", kIndices}, {"Tindices", kIndices}},
       .attrs = {{"OUTPUT_RAGGED_RANK", AttrKind::kInt}}},
      ExpandGather);
  RegisterExpansion(
      {.name = "RaggedBincount",
       .signature =
           "splits: int64, values: Tidx, size: Tidx, weights: T -> output: T",
       .types = {{"Tidx", kIndices}},
       .attrs = {{"binary_output", false}}},
      [](C c) {
        return CountInRows(c[0], c[1], c[2], c[3],
                           c.attr<bool>("binary_output"));
      });
  RegisterExpansion(
      {.name = "RaggedFillEmptyRows",
       .signature = "value_rowids: int64, values: T, nrows: int64, "
                    "default_value: T -> output_value_rowids: int64, "
                    "output_values: T, empty_row_indicator: bool, "
                    "reverse_index_map: int64"},
      FillEmptyRows);
  RegisterExpansion({.name = "RaggedFillEmptyRowsGrad",
                     .signature = "reverse_index_map: int64, grad_values: T -> "
                                  "d_values: T, d_default_value: T"},
                    FillEmptyRowsGradient);
  RegisterApi(
      {.names = "tf::ragged_range",
       .doc = "The row splits and the values of a ragged tensor whose "
              "rows are ranges. In Python it is `tf.ragged.range`.",
       .cpp_parameters = "starts, limits, deltas=1, row_splits_dtype=tf.int64"},
      RaggedRange);
  RegisterApi({.names = "tf::ragged_gather",
               .doc = "The rows of a ragged tensor at a vector of `indices`: "
                      "the splits of each ragged axis, and then the values. In "
                      "Python it is `tf.gather`.",
               .cpp_parameters = "flat_values, nested_row_splits, indices"},
              GatherRows);
  RegisterBuilder("ragged_bincount", CountInRows);
});

}  // namespace

absl::StatusOr<Values> RaggedRange(const Value& starts, const Value& limits,
                                   const Value& deltas, DType splits_dtype) {
  return ApplyN("RaggedRange", {starts, limits, deltas},
                {{"Tsplits", splits_dtype}});
}

}  // namespace tfn
