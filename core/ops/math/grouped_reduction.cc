// Ops that combine the slices that have one id.

#include <algorithm>
#include <limits>
#include <vector>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

absl::Status InferSegments(InferContext& c) {
  TFN_RETURN_IF_ERROR(c.CheckScalar(2));
  const std::optional<int64_t> count = c.Int(2);
  if (count && *count < 0)
    return InvalidArgument("num_segments cannot be ", *count);
  if (!c.shape(0).has_rank() || !c.shape(1).has_rank()) return absl::OkStatus();
  const DimsView data = c.shape(0).dims();
  if (c.shape(1).rank() > c.shape(0).rank() ||
      !c.shape(1).Intersect(data.first(c.shape(1).rank()))) {
    return InvalidArgument("the shape of the data, ", c.shape(0),
                           ", must start with that of the ids, ", c.shape(1));
  }
  return c.Output(
      Joined({{count.value_or(kUnknown)}, data.subspan(c.shape(1).rank())}));
}

// What an empty segment gives. For MAX and MIN, it is finite.
Tensor NeutralFor(tfn_op combiner, DType dtype) {
  Tensor neutral = ScalarOf(dtype, combiner == TFN_OP_MUL ? 1 : 0);
  if (combiner == TFN_OP_ADD || combiner == TFN_OP_MUL) return neutral;
  if (IsFloat(dtype) && SizeOf(dtype) == 2) {
    const double most = dtype == DType::kFloat16 ? 65504 : 0x1.fep127;
    return ScalarOf(dtype, combiner == TFN_OP_MAX ? -most : most);
  }
  VisitDType<kIntegers | SetOf(DType::kFloat32, DType::kFloat64)>(
      dtype, [&]<typename T>() {
        using Limits = std::numeric_limits<T>;
        neutral = Tensor::Scalar(combiner == TFN_OP_MAX ? Limits::lowest()
                                                        : Limits::max());
      });
  return neutral;
}

// `empty` has no segments, so this fails unless all ids are negative. A gather
// gives the error, and is in a branch since it has no index that it takes.
Term CheckNoIds(Term empty, Term ids) {
  const Term most = prim::Reduce(TFN_OP_MAX, ids, {1});
  std::vector<Program> branches;
  for (const bool passes : {true, false}) {
    ProgramBuilder branch;
    Term result = branch.Input(empty.type());
    const Term id = branch.Input(most.type());
    if (!passes) {
      result = prim::Reshape(
          prim::Gather(prim::Reshape(result, {1, 1, 0, 0}), id), empty.shape());
    }
    branches.push_back(branch.Finish({result}));
  }
  const Term passes = prim::Reshape(prim::Less(most, prim::Like(most, 0)), {});
  return empty.builder().EmitWithRegions(
      TFN_OP_IF, {passes, empty, most}, std::move(branches), {empty.type()})[0];
}

// A negative id drops its data.
absl::Status LowerSegments(LowerContext& c, tfn_op combiner) {
  const Dims shape = c.output_shape();
  const int64_t count = c.info(1).shape.num_elements();
  const int64_t width = NumElements(DimsView(shape).subspan(1));
  const Term ids = prim::Reshape(c.input(1), {1, count, 1});
  // Only a scatter that adds keeps 16-bit floats wide by itself.
  const Term given = combiner == TFN_OP_MUL ? Widen(c.input(0)) : c.input(0);
  const Term neutral =
      c.builder().Constant(NeutralFor(combiner, given.dtype()));
  Term result = prim::BroadcastTo(neutral, shape);
  if (shape[0] > 0) {
    const Term none = prim::Like(ids, 0);
    const Term data = prim::Select(prim::Less(ids, none), neutral,
                                   prim::Reshape(given, {1, 1, count, width}));
    result =
        prim::Scatter(combiner, prim::Reshape(result, {1, 1, shape[0], width}),
                      prim::Max(ids, none), data);
  } else if (count > 0) {
    result = CheckNoIds(result, ids);
  }
  return c.Output(prim::Cast(prim::Reshape(result, shape), c.output_dtype()));
}

Value Is(const Value& x, double number) { return Equal(x, Like(x, number)); }

// For each id, its slice of `segments`, or zeros if it is negative.
Value Spread(GradientContext& c, const Value& segments) {
  const Value one = Concat({IntsConstant({1}), From(Shape(segments), 1)}, 0);
  return Gather(Concat({Zeros(one, segments.dtype()), segments}, 0),
                Maximum(c.input(1) + 1, Like(c.input(1), 0)), 0);
}

Value SumOver(GradientContext& c, const Value& data) {
  return UnsortedSegmentSum(data, c.input(1), c.input(2));
}

// Ties share the gradient equally, and so do the NaNs that make a result NaN.
Value ExtremeGradient(GradientContext& c) {
  const Value& x = c.input(0);
  const Value chosen = LogicalOr(Equal(x, Spread(c, c.output())), IsNan(x));
  const Value grad = Widen(c.grad());
  const Value ties = SumOver(c, Cast(chosen, grad.dtype()));
  const Value shares = grad / Maximum(ties, Like(ties, 1));
  return Select(chosen, Spread(c, Cast(shares, x.dtype())), 0);
}

// For each element, the sum of the others in its segment.
Value SumOfOthers(GradientContext& c, const Value& x) {
  return Spread(c, SumOver(c, x)) - x;
}

// For each element, the product of the others in its segment. It divides by the
// element, so zeros, infinities and NaN are counted and not multiplied.
Value ProductOfOthers(GradientContext& c, const Value& x) {
  const auto product = [&](const Value& factors) {
    return Spread(c, Apply(c.op(), {factors, c.input(1), c.input(2)}));
  };
  const auto count_others = [&](const Value& holds) {
    return SumOfOthers(c, Cast(holds, DType::kInt32));
  };
  const Value is_zero = Is(x, 0);
  const Value signs = Select(Less(x, Like(x, 0)), Like(x, -1), 1);
  const Value factors = Select(IsFinite(x), Select(is_zero, signs, x), signs);
  const Value sign = product(signs) * signs;

  // Where the whole product is out of range, that of the roots is still in it.
  const Value whole = product(factors);
  const Value roots = Sqrt(factors * signs);
  const Value root = product(roots) / roots;
  const double least = x.dtype() == DType::kFloat64
                           ? std::numeric_limits<double>::min()
                           : std::numeric_limits<float>::min();
  const Value in_range =
      LogicalAnd(IsFinite(whole), GreaterEqual(Abs(whole), Like(whole, least)));
  const Value ordinary = Select(in_range, whole / factors, sign * root * root);

  // One other zero stays a factor, for the sake of the second derivative.
  const Value zeros = count_others(is_zero);
  const Value zero =
      Select(Is(zeros, 1), SumOfOthers(c, Select(is_zero, x, 0)), 0);
  const Value finite =
      Select(Is(zeros, 0), ordinary, (Cotangent(zero) * ordinary).value());
  const Value infinite =
      Select(Is(zeros, 0), sign, 0) * std::numeric_limits<double>::infinity();
  return Select(
      Is(count_others(IsNan(x)), 0),
      Select(Is(count_others(IsInf(x)), 0), finite, StopGradient(infinite)),
      std::numeric_limits<double>::quiet_NaN());
}

Value ProductGradient(GradientContext& c) {
  const Cotangent grad(Spread(c, Widen(c.grad())));
  return Cast((grad * ProductOfOthers(c, Widen(c.input(0)))).value(),
              c.input(0).dtype());
}

void DefineSegments(std::string_view name, tfn_op combiner,
                    Value (*gradient)(GradientContext&)) {
  RegisterOp({
      .name = name,
      .signature = "data: T, segment_ids: Tindices, num_segments: Tnumsegments "
                   "-> output: T",
      .types = {{"T", kNumbers},
                {"Tindices", kIndices},
                {"Tnumsegments", kIndices}},
      .op_class = combiner == TFN_OP_ADD ? OpClass::kLinear : OpClass::kOther,
      .infer = InferSegments,
      .lower = [=](LowerContext& c) { return LowerSegments(c, combiner); },
      .gradient =
          [=](GradientContext& c) { c.Add(0, [&] { return gradient(c); }); },
  });
}

// One more than the last of the ids, once they are checked.
Value CountOfSegments(const Value& ids) {
  constexpr std::string_view kRule =
      "segment ids must be in ascending order, and not negative";
  if (const Tensor known = ids.static_value()) {
    const Dims numbers = Joined({{0}, IntsOf(known)});
    if (!std::ranges::is_sorted(numbers)) return InvalidArgument(kRule);
    if (numbers.back() == INT64_MAX)
      return InvalidArgument("an id is too large");
    return IntConstant(numbers.size() == 1 ? 0 : numbers.back() + 1);
  }
  const auto after = [&](int64_t first) {
    return Concat({Constant(TensorOfInts(ids.dtype(), {1}, {first})), ids}, 0);
  };
  TFN_RETURN_IF_ERROR(Require(LessEqual(Before(after(0), -1), ids), kRule));
  return GetItem(after(-1), IntConstant(-1)) + 1;
}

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

// Values beyond the range count in the bins at its ends.
Expansion Histogram(const ExpandContext& c) {
  const auto wide = [](const Value& x) { return Cast(x, DType::kFloat64); };
  const Value low = wide(GetItem(c[1], IntConstant(0)));
  const Value width = (wide(GetItem(c[1], IntConstant(1))) - low) / wide(c[2]);
  const Value bins =
      ClipByValue((wide(c[0]) - low) / width, Like(low, 0), wide(c[2] - 1));
  return UnsortedSegmentSum(OnesLike(bins, c.attr<DType>("dtype")),
                            Cast(bins, DType::kInt32), c[2]);
}

const Registration kRegistration([] {
  DefineSegments("UnsortedSegmentSum", TFN_OP_ADD,
                 [](GradientContext& c) { return Spread(c, c.grad()); });
  DefineSegments("UnsortedSegmentProd", TFN_OP_MUL, ProductGradient);
  DefineSegments("UnsortedSegmentMax", TFN_OP_MAX, ExtremeGradient);
  DefineSegments("UnsortedSegmentMin", TFN_OP_MIN, ExtremeGradient);
  RegisterOp({
      .name = "DenseBincount",
      .signature = "input: Tidx, size: Tidx, weights: T -> output: T",
      .types = {{"Tidx", kIndices},
                {"T", kIndices | SetOf(DType::kFloat32, DType::kFloat64)}},
      .attrs = {{"binary_output", false}},
      .infer = InferBincount,
      .lower = LowerBincount,
  });
  RegisterExpansion(
      {.name = "Bincount",
       .signature = "arr: int32, size: int32, weights: T -> bins: T"},
      ExpandBincount);
  RegisterExpansion(
      {.name = "HistogramFixedWidth",
       .signature = "values: T, value_range: T, nbins: int32 -> out: dtype",
       .attrs = {{"dtype", DType::kInt32}}},
      Histogram);
  for (const std::string_view name : {"SegmentMax", "SegmentMean", "SegmentMin",
                                      "SegmentProd", "SegmentSum"}) {
    const std::string_view reduction = name.substr(std::size("Segment") - 1);
    RegisterExpansion(
        {.name = name,
         .signature = "data: T, segment_ids: Tindices -> output: T"},
        [=](const ExpandContext& c) {
          return ReduceSortedSegments(reduction, c[0], c[1]);
        });
  }
  RegisterApi(
      {.names = "tf.math.unsorted_segment_sum",
       .parameters = "data, segment_ids, num_segments, name=None",
       .doc = "The sum of the slices of `data` that have each id. Negative ids "
              "are left out.",
       .example =
           "tf.math.unsorted_segment_sum([1, 2, 3], [1, 0, 1], 2) -> [2, 4]"},
      UnsortedSegmentSum);
  RegisterApi(
      {.names = "tf.math.unsorted_segment_max",
       .parameters = "data, segment_ids, num_segments, name=None",
       .doc = "As `unsorted_segment_sum`, for the greatest. An empty segment "
              "gives the dtype's `min`.",
       .example =
           "tf.math.unsorted_segment_max([1, 2, 3], [1, 0, 1], 2) -> [2, 3]"},
      [](const Value& data, const Aux& ids, const Aux& count) {
        return Apply("UnsortedSegmentMax", {data, ids, count});
      });
  RegisterApi(
      {.names = "tf.math.segment_sum",
       .parameters = "data, segment_ids, name=None",
       .doc = "The sum of the rows of `data` that have each id, up to the "
              "last. The ids must be sorted.",
       .example = "tf.math.segment_sum([1, 2, 3], [0, 0, 1]) -> [3, 3]"},
      [](const Value& data, const Aux& ids) {
        return ReduceSortedSegments("Sum", data, ids);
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
});

}  // namespace

Value UnsortedSegmentSum(const Value& data, const Aux& segment_ids,
                         const Aux& num_segments) {
  return Apply("UnsortedSegmentSum",
               {data, AsIndices(segment_ids), num_segments});
}

Value ReduceSortedSegments(std::string_view reduction, const Value& data,
                           const Value& segment_ids) {
  if (!IsIn(segment_ids.dtype(), kIndices)) {
    TFN_RETURN_IF_ERROR(segment_ids.status());
    return TypeError("segment ids must be int32 or int64, but are ",
                     segment_ids.dtype());
  }
  const Value ids = segment_ids.rank() == 1
                        ? segment_ids
                        : EnsureShape(segment_ids, PartialShape::OfRank(1));
  TFN_RETURN_IF_ERROR(ids.status());
  const Value count = CountOfSegments(ids);
  const auto reduce = [&](std::string_view name, const Value& x) {
    return Apply(absl::StrCat("UnsortedSegment", name), {x, ids, count});
  };
  if (reduction == "Sum" || reduction == "Prod") return reduce(reduction, data);
  const Value sizes = AlongAxis(reduce("Sum", OnesLike(ids)), 0, data);
  if (reduction == "Mean") {
    // As in reduce_mean, neither the sum nor the size need fit the dtype.
    const Value wide =
        IsFloat(data.dtype())
            ? Widen(data)
            : Cast(data, IsIn(data.dtype(), kSigned) ? DType::kInt64
                                                     : DType::kUInt64);
    return Cast(reduce("Sum", wide) /
                    Cast(Maximum(sizes, Like(sizes, 1)), wide.dtype()),
                data.dtype());
  }
  Value result = reduce(reduction, data);
  if (IsFloat(data.dtype())) {
    // The unsorted ops start from a finite number, and so never give this one.
    const double beyond =
        std::numeric_limits<double>::infinity() * (reduction == "Max" ? -1 : 1);
    const Value reached = reduce("Min", Cast(Is(data, beyond), DType::kInt32));
    result = Select(Is(reached, 1), Like(result, beyond), result);
  }
  return Select(Cast(sizes, DType::kBool), result, 0);
}

}  // namespace tfn
