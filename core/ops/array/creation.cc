// Ops that make tensors from a few numbers.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

absl::StatusOr<int64_t> RangeLength(const Tensor& start, const Tensor& limit,
                                    const Tensor& delta) {
  if (DoubleAt(delta, 0) == 0) return InvalidArgument("delta must not be 0");
  double length = 0;
  if (IsFloat(start.dtype())) {
    const auto rounded = [&](double value) {
      return DoubleAt(ScalarOf(start.dtype(), value), 0);
    };
    const double span = rounded(DoubleAt(limit, 0) - DoubleAt(start, 0));
    length = rounded(span / DoubleAt(delta, 0));
    if (length >= 0) length = std::ceil(length);
  } else {
    const __int128 span = __int128{IntAt(limit, 0)} - IntAt(start, 0);
    const __int128 step = IntAt(delta, 0);
    const __int128 steps = span / step + (span % step != 0 ? 1 : 0);
    length =
        span != 0 && (span < 0) != (step < 0) ? -1 : static_cast<double>(steps);
  }
  if (!(length >= 0 && length < 0x1p53)) {
    return InvalidArgument("cannot go from ", FormatElements(start), " to ",
                           FormatElements(limit), " in steps of ",
                           FormatElements(delta));
  }
  return static_cast<int64_t>(length);
}

absl::Status InferRange(InferContext& c) {
  for (int i = 0; i < 3; ++i) TFN_RETURN_IF_ERROR(c.CheckScalar(i));
  const Tensor start = c.Constant(0);
  const Tensor limit = c.Constant(1);
  const Tensor delta = c.Constant(2);
  if (!start || !limit || !delta) return c.Output(PartialShape::OfRank(1));
  TFN_ASSIGN_OR_RETURN(const int64_t length, RangeLength(start, limit, delta));
  return c.Output(Dims{length});
}

absl::Status LowerRange(LowerContext& c) {
  const int64_t length = c.output_shape()[0];
  const DType index =
      std::in_range<int32_t>(length) ? DType::kInt32 : DType::kInt64;
  const Term start = Widen(c.input(0));
  const Term steps =
      prim::Cast(prim::Iota(c.builder(), index, length), start.dtype());
  return c.Output(
      prim::Cast(start + steps * Widen(c.input(2)), c.output_dtype()));
}

// A bound of a range in an integer dtype, which must hold it.
Value AsIntegerBound(const Value& x, DType dtype) {
  Value bound = Cast(x, dtype);
  if (!IsIn(x.dtype(), kNumbers) ||
      (IsInteger(x.dtype()) && SizeOf(x.dtype()) < SizeOf(dtype))) {
    return bound;
  }
  if (const Tensor known = x.static_value(); known && known.rank() == 0) {
    const double number = DoubleAt(known, 0);
    if (DoubleAt(ScalarOf(dtype, number), 0) == number) return bound;
  }
  TFN_RETURN_IF_ERROR(
      Require(Equal(Cast(bound, x.dtype()), x),
              absl::StrCat("range: a bound is not a value of ", dtype,
                           ". Cast it first if that is meant.")));
  return bound;
}

absl::StatusOr<int64_t> OneHotAxis(int64_t axis, int64_t index_rank) {
  if (axis < -1)
    return InvalidArgument("axis must be -1 or more, but is ", axis);
  return NormalizeAxis(axis, index_rank + 1);
}

absl::Status InferOneHot(InferContext& c) {
  for (int i = 1; i < 4; ++i) TFN_RETURN_IF_ERROR(c.CheckScalar(i));
  const std::optional<int64_t> depth = c.Int(1);
  if (depth && *depth < 0) return InvalidArgument("depth cannot be ", *depth);
  if (!c.shape(0).has_rank()) return absl::OkStatus();
  TFN_ASSIGN_OR_RETURN(const int64_t axis,
                       OneHotAxis(c.attr<int64_t>("axis"), c.shape(0).rank()));
  Dims dims = c.shape(0).dims();
  dims.insert(dims.begin() + axis, depth.value_or(kUnknown));
  return c.Output(std::move(dims));
}

absl::Status LowerOneHot(LowerContext& c) {
  Term indices = c.input(0);
  if (indices.dtype() != DType::kInt64)
    indices = prim::Cast(indices, DType::kInt32);
  TFN_ASSIGN_OR_RETURN(const int64_t axis,
                       OneHotAxis(c.attr<int64_t>("axis"), indices.rank()));
  Dims index_shape = c.output_shape();
  Dims class_shape(index_shape.size(), 1);
  std::swap(index_shape[axis], class_shape[axis]);
  const Term classes =
      prim::Iota(c.builder(), indices.dtype(), class_shape[axis]);
  return c.Output(prim::Select(prim::Equal(prim::Reshape(indices, index_shape),
                                           prim::Reshape(classes, class_shape)),
                               c.input(2), c.input(3)));
}

void BatchOneHot(BatchContext& c) {
  if (c.is_batched(1)) return c.RowByRow();
  const int64_t axis = BatchAxis(c.attr<int64_t>("axis"));
  if (!c.is_batched_from(2))
    return c.SetOutputs(c.Reapply(c.inputs(), {{"axis", axis}}));
  const int64_t rank = c.row_rank(0);
  const Value hot =
      OneHot(c.Aligned(0, rank), c.input(1), Constant(DType::kBool, 1),
             Constant(DType::kBool, 0), axis);
  c.SetOutput(Select(hot, c.Aligned(2, rank + 1), c.Aligned(3, rank + 1)));
}

void BatchFill(BatchContext& c) {
  const int64_t rank = c.node().outputs[0].shape.rank();
  if (c.is_batched(0) || rank == kUnknown) return c.RowByRow();
  c.SetOutput(BroadcastTo(c.Aligned(1, rank), c.WithRows(c.input(0))));
}

Value Eye(const Aux& rows, const std::optional<Aux>& columns,
          const std::optional<Aux>& batch_shape, DType dtype) {
  if (!IsInteger(rows.dtype()) || (columns && !IsInteger(columns->dtype())))
    return TypeError("eye: the numbers of rows and columns must be integers");
  const Value height = CountsAsInt32(rows);
  const Value width = columns ? CountsAsInt32(*columns) : height;
  const Value i = ExpandDims(Range(0, height, 1), 1);
  Value eye = Cast(Equal(i, Range(0, width, 1)), dtype);
  if (!batch_shape) return eye;
  return BroadcastTo(
      eye, Concat({CountsAsInt32(*batch_shape), Stack({height, width})}, 0));
}

absl::StatusOr<Values> Meshgrid(ValueSpan vectors, std::string_view indexing) {
  if (indexing != "xy" && indexing != "ij")
    return ValueError("meshgrid: indexing must be xy or ij, but is ", indexing);
  const size_t count = vectors.size();
  const auto axis_of = [&](size_t i) {
    return indexing == "xy" && count > 1 && i < 2 ? 1 - i : i;
  };
  Values sizes(count);
  for (size_t i = 0; i < count; ++i) sizes[axis_of(i)] = Size(vectors[i]);
  Values grids;
  for (size_t i = 0; i < count; ++i) {
    Dims shape(count, 1);
    shape[axis_of(i)] = -1;
    grids.push_back(BroadcastTo(Reshape(vectors[i], shape), Stack(sizes)));
  }
  return grids;
}

// A constant if the lengths are, so that a mask then has a static shape.
Value GreatestLength(const Value& lengths) {
  const Tensor known =
      IsIn(lengths.dtype(), kIndices) ? lengths.static_value() : Tensor();
  if (known) return IntConstant(std::ranges::max(Joined({{0}, IntsOf(known)})));
  return Maximum(ReduceMax(lengths), Like(lengths, 0));
}

Value SequenceMask(const Aux& lengths, const std::optional<Aux>& maxlen,
                   DType dtype) {
  if (maxlen && maxlen->rank() > 0) {
    return ValueError(
        "sequence_mask: maxlen must be a scalar, but has the shape ",
        maxlen->shape());
  }
  const Value most = maxlen ? Value(*maxlen) : GreatestLength(lengths);
  const Value steps = Range(Like(most, 0), most, Like(most, 1));
  // Lengths that the steps' dtype might not hold are compared in 64 bits.
  const bool widens = IsInteger(most.dtype()) && IsInteger(lengths.dtype()) &&
                      lengths.dtype() != most.dtype();
  const DType common = widens ? DType::kInt64 : most.dtype();
  return Cast(Less(Cast(steps, common), Cast(ExpandDims(lengths, -1), common)),
              dtype);
}

// With one bound, that is the limit.
Value RangeOf(const Convertible& first,
              const std::optional<Convertible>& second,
              const Convertible& delta, std::optional<DType> dtype) {
  // Numbers lose no digits beside a float64.
  const bool is_wide = first.own_dtype == DType::kFloat64 ||
                       delta.own_dtype == DType::kFloat64 ||
                       (second && second->own_dtype == DType::kFloat64);
  const auto bound = [&](const Convertible& x) {
    return dtype ? x.TensorOr(*dtype)
                 : x.Preferably(is_wide ? DType::kFloat64 : DType::kInvalid);
  };
  const Value start = second ? bound(first) : IntConstant(0);
  const Value limit = bound(second.value_or(first));
  const Value step = bound(delta);
  TFN_RETURN_IF_ERROR(StatusOf({start, limit, step}));
  return Range(start, limit, step, dtype);
}

Value OneHotOf(const Aux& indices, const Aux& depth,
               const std::optional<Convertible>& on,
               const std::optional<Convertible>& off, int64_t axis,
               std::optional<DType> dtype) {
  for (const auto& value : {on, off}) {
    if (!value || !value->is_tensor) continue;
    if (dtype && dtype != value->own_dtype) {
      return TypeError(
          "one_hot: `on_value`, `off_value` and `dtype` must agree on the "
          "dtype");
    }
    dtype = value->own_dtype;
  }
  if (!dtype) {
    if (off && off->own_dtype != DType::kInvalid) dtype = off->own_dtype;
    if (on && on->own_dtype != DType::kInvalid) dtype = on->own_dtype;
    for (const auto& value : {on, off}) {
      if (!value) continue;
      const Value alone = value->Preferably(dtype.value_or(DType::kInvalid));
      TFN_RETURN_IF_ERROR(alone.status());
      dtype = alone.dtype();  // It changes if it cannot hold this value.
    }
  }
  const DType chosen = dtype.value_or(DType::kFloat32);
  if (!IsPlain(chosen) && !(on && off))
    return TypeError("one_hot: the dtype ", chosen,
                     " needs both `on_value` and `off_value`");
  return OneHot(indices, depth, on ? on->As(chosen) : Constant(chosen, 1),
                off ? off->As(chosen) : Constant(chosen, 0), axis);
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "Fill",
      .signature = "dims: index_type, value: T -> output: T",
      .types = {{"index_type", kIndices}},
      .op_class = OpClass::kLinear,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(c.CheckScalar(1));
        TFN_ASSIGN_OR_RETURN(c.output().shape, c.AsShape(0));
        const std::optional<Dims> all = PartialIntsOf(c.output());
        if (all && c.input(1).constant)
          c.output().SetInts(Dims(all->size(), IntAt(c.input(1).constant, 0)));
        return absl::OkStatus();
      },
      .lower =
          [](LowerContext& c) {
            return c.Output(prim::BroadcastTo(c.input(1), c.output_shape()));
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(1, [&] { return ReduceSum(c.grad()); });
          },
      .batch = BatchFill,
  });
  RegisterOp({
      .name = "Range",
      .signature = "start: Tidx, limit: Tidx, delta: Tidx -> output: Tidx",
      .types = {{"Tidx", kFloats | kSigned}},
      .infer = InferRange,
      .lower = LowerRange,
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "OneHot",
      .signature =
          "indices: TI, depth: int32, on_value: T, off_value: T -> output: T",
      .types = {{"TI", kIndices | SetOf(DType::kInt8, DType::kUInt8)}},
      .attrs = {{"axis", -1}},
      .infer = InferOneHot,
      .lower = LowerOneHot,
      .gradient = NoGradient,
      .batch = BatchOneHot,
  });
  RegisterApi(
      {.names = "tf.fill",
       .parameters = "dims, value, name=None, layout: only(None) = None",
       .doc = "A tensor of the shape `dims` in which each element is `value`.",
       .example = "tf.fill([2], 7) -> [7, 7]"},
      Fill);
  RegisterApi(
      {.names = "tf.zeros",
       .parameters =
           "shape, dtype=tf.float32, name=None, layout: only(None) = None",
       .doc = "A tensor of zeros.",
       .example = "tf.zeros([2]) -> [0.0, 0.0]"},
      Zeros);
  RegisterApi(
      {.names = "tf.ones",
       .parameters =
           "shape, dtype=tf.float32, name=None, layout: only(None) = None",
       .doc = "A tensor of ones.",
       .example = "tf.ones([2], tf.int32) -> [1, 1]"},
      Ones);
  RegisterApi(
      {.names = "tf.zeros_like",
       .parameters = "input, dtype=None, name=None, layout: only(None) = None",
       .doc = "Zeros with the shape of `input`, and by default its dtype.",
       .example = "tf.zeros_like([5, 6]) -> [0, 0]"},
      ZerosLike);
  RegisterApi(
      {.names = "tf.ones_like",
       .parameters = "input, dtype=None, name=None, layout: only(None) = None",
       .doc = "Ones with the shape of `input`, and by default its dtype.",
       .example = "tf.ones_like([5, 6]) -> [1, 1]"},
      OnesLike);
  RegisterApi(
      {.names = "tf.range",
       .parameters = "start, limit=None, delta=1, dtype=None, name='range'",
       .doc = "The numbers from `start` up to but without `limit`, or from 0 "
              "up to one argument.",
       .example = "tf.range(1, 7, 2) -> [1, 3, 5]"},
      RangeOf);
  RegisterApi({.names = "tf.linspace",
               .parameters = "start, stop, num, name=None, axis=0",
               .doc = "`num` evenly spaced numbers from `start` to `stop`, "
                      "both included, along a new axis.",
               .example = "tf.linspace(0.0, 1.0, 3) -> [0.0, 0.5, 1.0]"},
              Linspace);
  RegisterApi({.names = "tf.eye tf.linalg.eye",
               .parameters = "num_rows, num_columns=None, batch_shape=None, "
                             "dtype=tf.float32, name=None",
               .doc = "A matrix, or a batch of them, with ones on the diagonal "
                      "and zeros elsewhere.",
               .example = "tf.eye(2) -> [[1.0, 0.0], [0.0, 1.0]]"},
              Eye);
  RegisterApi({.names = "tf.meshgrid",
               .parameters = "*args, indexing='xy', name='meshgrid'",
               .doc = "Each vector, repeated over the grid of all of them. "
                      "\"xy\" swaps the grid's first two axes.",
               .example = "tf.meshgrid([1, 2], [3]) -> [[[1, 2]], [[3, 3]]]"},
              Meshgrid);
  RegisterApi(
      {.names = "tf.sequence_mask",
       .parameters = "lengths, maxlen=None, dtype=tf.bool, name=None",
       .doc = "Adds an axis of size `maxlen`, by default the greatest length, "
              "true below each length.",
       .example = "tf.sequence_mask([1, 2]) -> [[True, False], [True, True]]"},
      SequenceMask);
  RegisterApi(
      {.names = "tf.one_hot",
       .parameters = "indices, depth, on_value=None, off_value=None, axis=None "
                     "or -1, dtype=None, name=None",
       .doc = "Adds an axis of size `depth`, with `on_value` at each index and "
              "`off_value` elsewhere.\n\nThose are 1 and 0 by default. The "
              "dtype is `dtype`, or else theirs, or else float32.",
       .example = "tf.one_hot([0, 2], 3, 5) -> [[5, 0, 0], [0, 0, 5]]"},
      OneHotOf);
});

}  // namespace

Value Fill(const Aux& shape, const Value& value) {
  return Apply(
      "Fill",
      {shape.rank() == 0 ? Reshape(shape, Dims{1}) : Value(shape), value});
}

Value Zeros(const Aux& shape, DType dtype) {
  TFN_ASSIGN_OR_RETURN(Tensor zero, Tensor::Zeros(dtype, {}));
  return Fill(shape, Constant(std::move(zero)));
}

Value Ones(const Aux& shape, DType dtype) {
  return Fill(shape, Constant(dtype, 1));
}

Value ZerosLike(const Value& x, std::optional<DType> dtype) {
  if (x.dtype() == DType::kVariant) return Apply("ZerosLike", {x});
  return x.ok() ? Zeros(Shape(x), dtype.value_or(x.dtype())) : x;
}

Value OnesLike(const Value& x, std::optional<DType> dtype) {
  return x.ok() ? Ones(Shape(x), dtype.value_or(x.dtype())) : x;
}

Value Range(const Aux& start, const Aux& limit, const Aux& delta,
            std::optional<DType> dtype) {
  if (!dtype) {
    constexpr std::array kWidening = {
        DType::kInt8,    DType::kInt16,    DType::kInt32,   DType::kInt64,
        DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64};
    dtype = std::ranges::max(
        {start.dtype(), limit.dtype(), delta.dtype()}, {},
        [&](DType each) { return std::ranges::find(kWidening, each); });
  }
  // A bound that is known stays so, and with it the length.
  const auto bound = [&](const Value& x) -> Value {
    if (x.dtype() == dtype) return x;
    const Tensor known = IsFloat(*dtype) && IsIn(x.dtype(), kReals)
                             ? x.static_value()
                             : Tensor();
    if (known && known.rank() == 0) return Constant(*dtype, DoubleAt(known, 0));
    return IsInteger(*dtype) ? AsIntegerBound(x, *dtype) : Cast(x, *dtype);
  };
  return Apply("Range", {bound(start), bound(limit), bound(delta)});
}

Value Linspace(const Value& start, const Value& stop, const Aux& num,
               int64_t axis) {
  const Value span = ExpandDims(stop - start, axis);
  const Value count =
      CountsAsInt32(num.rank() == 0 ? Value(num) : Reshape(num, Dims()));
  const Value gaps = Maximum(count - 1, IntConstant(1));
  const Value step = Divide(span, Cast(gaps, span.dtype()));
  const auto end = [&](const Value& x) {
    const Value all =
        x.rank() == 0 ? x
                      : ExpandDims(BroadcastTo(x, Shape(stop - start)), axis);
    return Cast(all, step.dtype());
  };
  const Value places = AlongAxis(Range(0, count, 1), axis, span);
  // Both ends are exact.
  return Select(Equal(places, gaps), end(stop),
                end(start) + step * Cast(places, step.dtype()));
}

Value OneHot(const Aux& indices, const Aux& depth, const Value& on_value,
             const Value& off_value, int64_t axis) {
  return Apply("OneHot", {indices, depth, on_value, off_value},
               {{"axis", axis}});
}

}  // namespace tfn
