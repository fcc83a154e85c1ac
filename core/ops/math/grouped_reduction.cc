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

// Likewise, with only zeros counted.
Value ProductOfOtherComplexes(GradientContext& c, const Value& x) {
  const Value is_zero = Is(x, 0);
  const Value factors = Select(is_zero, Like(x, 1), x);
  const Value ordinary =
      Spread(c, Apply(c.op(), {factors, c.input(1), c.input(2)})) / factors;
  const Value zeros = SumOfOthers(c, Cast(is_zero, DType::kInt32));
  const Value zero =
      Select(Is(zeros, 1), SumOfOthers(c, Select(is_zero, x, 0)), 0);
  return Select(Is(zeros, 0), ordinary, zero * ordinary);
}

Value ProductGradient(GradientContext& c) {
  const Cotangent grad(Spread(c, Widen(c.grad())));
  const Value& x = c.input(0);
  const Value others = IsComplex(x.dtype()) ? ProductOfOtherComplexes(c, x)
                                            : ProductOfOthers(c, Widen(x));
  return Cast((grad * others).value(), x.dtype());
}

// Each row gets segments of its own, so that one op does all rows.
void BatchSegments(BatchContext& c) {
  if (c.is_batched(2)) return c.RowByRow();
  const auto wide = [](const Value& x) { return Cast(x, DType::kInt64); };
  const Value ids = wide(c.Aligned(1, 0));
  const Value count = wide(c.input(2));
  const Value all = wide(c.rows()) * count;
  const Value starts = AlongAxis(wide(Range(0, c.rows(), 1)) * count, 0, ids);
  // A negative id stays so, and one that is too large stays too large.
  const Value shift = Select(Less(ids, count), starts, all - count);
  const Value own = ids + Select(Less(ids, Like(ids, 0)), Like(ids, 0), shift);
  c.SetOutput(SplitRows(Apply(c.op(), {c.Batched(0), own, all}), c.rows(),
                        Cast(c.input(2), DType::kInt32)));
}

void DefineSegments(std::string_view name, tfn_op combiner,
                    Value (*gradient)(GradientContext&)) {
  const bool needs_order = combiner == TFN_OP_MAX || combiner == TFN_OP_MIN;
  RegisterOp({
      .name = name,
      .signature = "data: T, segment_ids: Tindices, num_segments: Tnumsegments "
                   "-> output: T",
      .types = {{"T", needs_order ? kNumbers : kArithmetic},
                {"Tindices", kIndices},
                {"Tnumsegments", kIndices}},
      .op_class = combiner == TFN_OP_ADD ? OpClass::kLinear : OpClass::kOther,
      .infer = InferSegments,
      .lower = [=](LowerContext& c) { return LowerSegments(c, combiner); },
      .gradient =
          [=](GradientContext& c) { c.Add(0, [&] { return gradient(c); }); },
      .batch = BatchSegments,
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

// The sum of each segment, over its size or the root of that.
template <bool kRoot>
Value ScaledSegmentSum(const Value& data, const Aux& ids, const Aux& count) {
  const bool is_whole = IsInteger(data.dtype());
  if (is_whole && kRoot) {
    return InvalidArgument("unsorted_segment_sqrt_n needs floats, not ",
                           data.dtype());
  }
  // Integers give the floats that their quotients do.
  const DType dtype = !is_whole                  ? data.dtype()
                      : SizeOf(data.dtype()) > 2 ? DType::kFloat64
                                                 : DType::kFloat32;
  const Value sums = UnsortedSegmentSum(Widen(Cast(data, dtype)), ids, count);
  const Value sizes =
      UnsortedSegmentSum(OnesLike(ids, DType::kInt64), ids, count);
  const Value divisors =
      Cast(Maximum(sizes, Like(sizes, 1)), RealDTypeOf(sums.dtype()));
  const Value each = AlongAxis(kRoot ? Sqrt(divisors) : divisors, 0, sums);
  return Cast(sums / Cast(each, sums.dtype()), dtype);
}

Value Unsorted(std::string_view op, const Value& data, const Value& ids,
               const Value& count) {
  return Apply(op, {data, AsIndices(ids), count});
}

constexpr std::string_view kUnsorted =
    "data, segment_ids, num_segments, name=None";
constexpr std::string_view kSorted = "data, segment_ids, name=None";

const Registration kRegistration([] {
  DefineSegments("UnsortedSegmentSum", TFN_OP_ADD,
                 [](GradientContext& c) { return Spread(c, c.grad()); });
  DefineSegments("UnsortedSegmentProd", TFN_OP_MUL, ProductGradient);
  DefineSegments("UnsortedSegmentMax", TFN_OP_MAX, ExtremeGradient);
  DefineSegments("UnsortedSegmentMin", TFN_OP_MIN, ExtremeGradient);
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
       .parameters = kUnsorted,
       .doc = "The sum of the slices of `data` that have each id. Negative ids "
              "are left out.",
       .example =
           "tf.math.unsorted_segment_sum([1, 2, 3], [1, 0, 1], 2) -> [2, 4]"},
      UnsortedSegmentSum);
  RegisterApi(
      {.names = "tf.math.unsorted_segment_max",
       .parameters = kUnsorted,
       .doc = "As `unsorted_segment_sum`, for the greatest. An empty segment "
              "gives the dtype's `min`.",
       .example =
           "tf.math.unsorted_segment_max([1, 2, 3], [1, 0, 1], 2) -> [2, 3]"},
      [](const Value& data, const Aux& ids, const Aux& count) {
        return Unsorted("UnsortedSegmentMax", data, ids, count);
      });
  RegisterApi(
      {.names = "tf.math.unsorted_segment_min",
       .parameters = kUnsorted,
       .doc = "As `unsorted_segment_sum`, for the least. An empty segment "
              "gives the dtype's `max`.",
       .example =
           "tf.math.unsorted_segment_min([1, 2, 3], [1, 0, 1], 2) -> [2, 1]"},
      [](const Value& data, const Aux& ids, const Aux& count) {
        return Unsorted("UnsortedSegmentMin", data, ids, count);
      });
  RegisterApi(
      {.names = "tf.math.unsorted_segment_prod",
       .parameters = kUnsorted,
       .doc = "As `unsorted_segment_sum`, for the product. An empty segment "
              "gives 1.",
       .example =
           "tf.math.unsorted_segment_prod([4, 2, 3], [1, 0, 1], 2) -> [2, 12]"},
      [](const Value& data, const Aux& ids, const Aux& count) {
        return Unsorted("UnsortedSegmentProd", data, ids, count);
      });
  RegisterApi(
      {.names = "tf.math.unsorted_segment_mean",
       .parameters = kUnsorted,
       .doc =
           "As `unsorted_segment_sum`, for the mean. An empty segment gives 0.",
       .example = "tf.math.unsorted_segment_mean([1.0, 5.0, 3.0], [1, 0, 1], "
                  "2) -> [5.0, 2.0]"},
      ScaledSegmentSum<false>);
  RegisterApi(
      {.names = "tf.math.unsorted_segment_sqrt_n",
       .parameters = kUnsorted,
       .doc = "`unsorted_segment_sum`, divided by the root of each segment's "
              "size.",
       .example =
           "tf.math.unsorted_segment_sqrt_n([1.0, 3.0], [0, 0], 1) -> [2.828]"},
      ScaledSegmentSum<true>);
  RegisterApi(
      {.names = "tf.math.segment_sum",
       .parameters = kSorted,
       .doc = "The sum of the rows of `data` that have each id, up to the "
              "last. The ids must be sorted.",
       .example = "tf.math.segment_sum([1, 2, 3], [0, 0, 1]) -> [3, 3]"},
      [](const Value& data, const Aux& ids) {
        return ReduceSortedSegments("Sum", data, ids);
      });
  RegisterApi(
      {.names = "tf.math.segment_mean",
       .parameters = kSorted,
       .doc = "As `segment_sum`, for the mean. An empty segment gives 0.",
       .example =
           "tf.math.segment_mean([1.0, 2.0, 3.0], [0, 0, 1]) -> [1.5, 3.0]"},
      [](const Value& data, const Aux& ids) {
        return ReduceSortedSegments("Mean", data, ids);
      });
  RegisterApi(
      {.names = "tf.math.segment_prod",
       .parameters = kSorted,
       .doc = "As `segment_sum`, for the product. An empty segment gives 1.",
       .example = "tf.math.segment_prod([4, 2, 3], [0, 0, 1]) -> [8, 3]"},
      [](const Value& data, const Aux& ids) {
        return ReduceSortedSegments("Prod", data, ids);
      });
  RegisterApi(
      {.names = "tf.math.segment_max",
       .parameters = kSorted,
       .doc = "As `segment_sum`, for the greatest. An empty segment gives 0.",
       .example = "tf.math.segment_max([1, 2, 3], [0, 0, 1]) -> [2, 3]"},
      [](const Value& data, const Aux& ids) {
        return ReduceSortedSegments("Max", data, ids);
      });
  RegisterApi(
      {.names = "tf.math.segment_min",
       .parameters = kSorted,
       .doc = "As `segment_sum`, for the least. An empty segment gives 0.",
       .example = "tf.math.segment_min([1, 2, 3], [0, 0, 1]) -> [1, 3]"},
      [](const Value& data, const Aux& ids) {
        return ReduceSortedSegments("Min", data, ids);
      });
});

}  // namespace

Value UnsortedSegmentSum(const Value& data, const Aux& segment_ids,
                         const Aux& num_segments) {
  return Unsorted("UnsortedSegmentSum", data, segment_ids, num_segments);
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
        IsInexact(data.dtype())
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
