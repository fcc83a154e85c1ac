// Converts between the descriptions of rows, and checks them.

#include <algorithm>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/ragged/ragged.h"
#include "core/ops/state/effects.h"

namespace tfn {
namespace {

Value Text(const char* text) {
  return Constant(Tensor::Scalar(std::string(text)));
}

Value AsVector(const Value& x) {
  return x.rank() == 1 ? x : EnsureShape(x, PartialShape::OfRank(1));
}

Value Ascends(const Value& x) {
  return ReduceAll(LessEqual(Before(x, -1), From(x, 1)));
}

// How many of the ascending `sorted` are below each of `values`, for
// "LowerBound", or not above it, for "UpperBound".
Value Search(std::string_view op, const Value& sorted, const Value& values) {
  return Squeeze(Apply(op, {ExpandDims(sorted, 0), ExpandDims(values, 0)},
                       {{"out_type", sorted.dtype()}}),
                 {0});
}

Value UpTo(const Value& limit) {
  return Range(Like(limit, 0), limit, Like(limit, 1));
}

absl::Status RequireRowIds(const Aux& given, const Aux& count,
                           const std::optional<Aux>& rows) {
  const Value ids = AsVector(given);
  Value holds = LogicalAnd(
      LogicalAnd(Ascends(ids), ReduceAll(GreaterEqual(ids, Like(ids, 0)))),
      Equal(Size(ids, ids.dtype()), Cast(count, ids.dtype())));
  if (rows) {
    holds = LogicalAnd(
        holds, LogicalAnd(ReduceAll(Less(ids, Cast(*rows, ids.dtype()))),
                          GreaterEqual(*rows, Like(*rows, 0))));
  }
  return Assert(holds,
                {Text("row ids must ascend from 0 or more to below the number "
                      "of rows, with one for each of the"),
                 count, Text("values, but they are"), ids},
                8)
      .status();
}

Value AsIntegers(const Convertible& x) {
  return x.Preferably(IsIn(x.own_dtype, kIndices) ? x.own_dtype
                                                  : DType::kInt64);
}

Value AsPartition(const Value& x, std::optional<DType> dtype) {
  TFN_RETURN_IF_ERROR(x.status());
  if (!IsInteger(x.dtype()) && x.shape().num_elements() != 0)
    return TypeError("rows are described by integers, not by ", x.dtype());
  if (dtype && !IsIn(*dtype, kIndices))
    return TypeError("out_type must be int32 or int64, not ", *dtype);
  return AsVector(Cast(x, dtype.value_or(DType::kInt64)));
}

Value SegmentIdsToRowSplits(const Convertible& segment_ids,
                            const std::optional<Aux>& rows,
                            std::optional<DType> dtype) {
  const Value given = AsIntegers(segment_ids);
  if (!dtype && IsIn(given.dtype(), kIndices)) dtype = given.dtype();
  const Value ids = AsPartition(given, dtype);
  return SplitsOfRowIds(ids, rows ? Cast(*rows, ids.dtype())
                                  : Maximum(ReduceMax(ids), Like(ids, -1)) + 1);
}

Value RowSplitsToSegmentIds(const Convertible& given,
                            std::optional<DType> dtype) {
  const Value splits = AsIntegers(given);
  if (splits.shape().num_elements() == 0)
    return ValueError("row splits cannot be empty: they start with 0");
  if (!dtype && IsIn(splits.dtype(), kIndices)) dtype = splits.dtype();
  return RowIdsOf(AsPartition(splits, dtype));
}

// Joins the first two axes of `x`, keeping only the first `lengths` of each
// row. Returns {values, splits}.
absl::StatusOr<Values> CutRows(const Value& x,
                               const std::optional<Aux>& lengths, DType dtype) {
  const Value shape = Shape(x, dtype);
  const Value rows = GetItem(shape, IntConstant(0));
  const Value width = GetItem(shape, IntConstant(1));
  if (!lengths) {
    return Values{
        Reshape(x, Concat({Stack({rows * width}), From(shape, 2)}, 0)),
        UpTo(rows + 1) * width};
  }
  const Value kept =
      ClipByValue(AsPartition(*lengths, dtype), Like(width, 0), width);
  TFN_RETURN_IF_ERROR(Require(Equal(Size(kept, dtype), rows),
                              "there must be one length for each row"));
  return Values{BooleanMask(x, Less(UpTo(width), ExpandDims(kept, 1))),
                SplitsOfLengths(kept)};
}

// The length of each row of `x` without the `padding` at its end.
Value UnpaddedLengths(const Value& x, const Value& padding) {
  const Value counts =
      ReduceAny(NotEqual(x, padding), Range(2, Rank(x), 1), false);
  const Value ends = Cast(counts, DType::kInt32) * (UpTo(SizeAlong(x, 1)) + 1);
  return Maximum(ReduceMax(ends, 1), IntConstant(0));
}

Value SparseRowSplits(const Aux& indices, const Aux& dense_shape) {
  TFN_ASSIGN_OR_RETURN(const Values axes, Unstack(indices, 2, 1));
  const Value count = Size(axes[0], DType::kInt64);
  const Value rows = GetItem(dense_shape, IntConstant(0));
  TFN_RETURN_IF_ERROR(RequireRowIds(axes[0], count, rows));
  Value splits = SplitsOfRowIds(axes[0], rows);
  TFN_RETURN_IF_ERROR(
      Require(Equal(UpTo(count) - Gather(splits, axes[0], 0), axes[1]),
              "the sparse tensor is not right-ragged: each row must list its "
              "first columns, in order"));
  return splits;
}

const Registration kRegistration([] {
  RegisterBuilder("check_row_splits", RequireRowSplits);
  RegisterBuilder("check_row_ids", RequireRowIds);
  RegisterBuilder("row_lengths_to_splits", SplitsOfLengths);
  RegisterBuilder("cut_rows", CutRows);
  RegisterBuilder("unpadded_lengths", UnpaddedLengths);
  RegisterBuilder("sparse_row_splits", SparseRowSplits);
  RegisterApi(
      {.names = "tf.ragged.row_splits_to_segment_ids",
       .parameters = "splits, name=None, out_type=None",
       .doc = "For each value of a ragged tensor, the number of its row.",
       .example =
           "tf.ragged.row_splits_to_segment_ids([0, 2, 2, 3]) -> [0, 0, 2]"},
      RowSplitsToSegmentIds);
  RegisterApi(
      {.names = "tf.ragged.segment_ids_to_row_splits",
       .parameters = "segment_ids, num_segments=None, out_type=None, name=None",
       .doc = "Where each row starts, and then where the last ends, given the "
              "row of each value in ascending order.",
       .example =
           "tf.ragged.segment_ids_to_row_splits([0, 0, 2]) -> [0, 2, 2, 3]"},
      SegmentIdsToRowSplits);
});

}  // namespace

Value LengthsOfSplits(const Value& splits) {
  return From(splits, 1) - Before(splits, -1);
}

Value SplitsOfLengths(const Aux& lengths) {
  return Concat(
      {Zeros(Dims{1}, lengths.dtype()), Cumsum(lengths, 0, false, false)}, 0);
}

Value RowIdsOf(const Value& splits) {
  return Search("UpperBound", splits, UpTo(GetItem(splits, IntConstant(-1)))) -
         1;
}

Value SplitsOfRowIds(const Value& ids, const Value& rows) {
  return Search("LowerBound", ids, UpTo(Cast(rows, ids.dtype()) + 1));
}

absl::Status RequireRowSplits(const Aux& given, const Aux& count) {
  const Value splits = AsVector(given);
  const auto has = [&](const Value& end, const Value& wanted) {
    return ReduceAny(Equal(end, Cast(wanted, splits.dtype())));
  };
  const Value holds = LogicalAnd(
      LogicalAnd(has(Before(splits, 1), IntConstant(0)), Ascends(splits)),
      has(From(splits, -1), count));
  return Assert(holds,
                {Text("the rows of a RaggedTensor must use all of its"), count,
                 Text("values in order, but their row splits are"), splits},
                8)
      .status();
}

absl::Status CheckRowSplits(DimsView splits, int64_t count) {
  if (!splits.empty() && splits.front() == 0 && splits.back() == count &&
      std::ranges::is_sorted(splits)) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "row splits must ascend from 0 to the number of "
      "values, ",
      count, ", but start with ", ListText(splits.subspan(0, 8)));
}

}  // namespace tfn
