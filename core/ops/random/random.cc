// Random draws, from the streams of core/tensor/random_streams.h.

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <utility>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/random/batching.h"
#include "core/ops/random/distributions.h"
#include "core/ops/state/effects.h"
#include "core/tensor/convert.h"
#include "core/tensor/random_streams.h"
#include "core/trace/control_flow.h"
#include "core/trace/recorder.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

// What TensorFlow writes for `seed` when only the op has one.
constexpr int64_t kDefaultGraphSeed = 87654321;

// `count` random words of 32 or 64 bits.
absl::StatusOr<Term> DrawWords(LowerContext& c, int64_t count, bool wide) {
  const auto [key, counter] =
      c.Draw(c.attr<int64_t>("seed"), c.attr<int64_t>("seed2"));
  const Term bits =
      c.builder().Emit(TFN_OP_RANDOM_BITS, {key, counter}, {},
                       {DType::kUInt32, {wide ? 2 * count : count}});
  return wide ? c.builder().Emit(TFN_OP_RESHAPE, {bits}, {},
                                 {DType::kUInt64, {count}})
              : bits;
}

// Evenly spaced in [0, 1), with as many bits as `dtype` holds exactly.
absl::StatusOr<Term> DrawUniform(LowerContext& c, int64_t count, DType dtype) {
  const bool wide = dtype == DType::kFloat64;
  const int digits = DigitsOf(dtype);
  TFN_ASSIGN_OR_RETURN(Term words, DrawWords(c, count, wide));
  words = prim::Binary(TFN_OP_SHR, words,
                       prim::Like(words, (wide ? 64 : 32) - digits));
  const Term whole =
      prim::Cast(prim::Cast(words, wide ? DType::kInt64 : DType::kInt32),
                 wide ? dtype : DType::kFloat32);
  return whole * std::ldexp(1.0, -digits);
}

DType WorkingType(DType dtype) {
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

// By the Box-Muller transform.
absl::StatusOr<Term> DrawNormal(LowerContext& c, int64_t count, DType dtype) {
  TFN_ASSIGN_OR_RETURN(const Term both,
                       DrawUniform(c, 2 * count, WorkingType(dtype)));
  const Term radius = prim::Unary(
      TFN_OP_SQRT, prim::Log(1 - prim::SliceAxis(both, 0, 0, count)) * -2);
  return radius *
         prim::Unary(TFN_OP_COS, prim::SliceAxis(both, 0, count, count) *
                                     (2 * std::numbers::pi));
}

// Within two deviations, by inverting the distribution. Newton's method from
// the tangent at 0 converges from one side, since erf is concave there.
absl::StatusOr<Term> DrawTruncatedNormal(LowerContext& c, int64_t count,
                                         DType dtype) {
  constexpr double kInverseSlope = 1 / (2 * std::numbers::inv_sqrtpi);
  TFN_ASSIGN_OR_RETURN(const Term uniform,
                       DrawUniform(c, count, WorkingType(dtype)));
  const Term target = (uniform * 2 - 1) * std::erf(std::numbers::sqrt2);
  Term x = target * kInverseSlope;
  for (int step = 0; step < (dtype == DType::kFloat64 ? 7 : 5); ++step) {
    x = x - (prim::Unary(TFN_OP_ERF, x) - target) * prim::Exp(x * x) *
                kInverseSlope;
  }
  x = x * std::numbers::sqrt2;
  return prim::Min(prim::Max(x, prim::Like(x, -2)), prim::Like(x, 2));
}

absl::StatusOr<Term> DrawIntegers(LowerContext& c, int64_t count, DType) {
  TFN_ASSIGN_OR_RETURN(const Term words, DrawWords(c, count, true));
  const auto wide = [](Term x) {
    return prim::Cast(prim::Cast(x, DType::kInt64), DType::kUInt64);
  };
  // An empty range divides by zero, which fails.
  const Term span = wide(prim::Max(c.input(2), c.input(1))) - wide(c.input(1));
  return wide(c.input(1)) + prim::Binary(TFN_OP_REM, words, span);
}

void DefineDraw(std::string_view name,
                absl::StatusOr<Term> (*draw)(LowerContext&, int64_t, DType)) {
  const bool of_integers = draw == DrawIntegers;
  OpDef op = {
      .name = name,
      .signature = of_integers
                       ? "shape: T, minval: Tout, maxval: Tout -> output: Tout"
                       : "shape: T -> output: dtype",
      .types = {{"T", kIndices}, {"Tout", kIndices}, {"dtype", kFloats}},
      .attrs = {{"seed", 0}, {"seed2", 0}, {kReaderAttr, 0}},
      .effect = Effect::kWrites,
      .kind = OpKind::kRandom,
      .infer = [](InferContext& c) -> absl::Status {
        for (int i = 1; i < c.num_inputs(); ++i)
          TFN_RETURN_IF_ERROR(c.CheckScalar(i));
        TFN_RETURN_IF_ERROR(c.ShapeOfRank(0, 1).status());
        TFN_ASSIGN_OR_RETURN(c.output().shape, c.AsShape(0));
        return absl::OkStatus();
      },
      .lower = [draw](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(
            const Term flat,
            draw(c, NumElements(c.output_shape()), c.output_dtype()));
        return c.Output(prim::Reshape(prim::Cast(flat, c.output_dtype()),
                                      c.output_shape()));
      },
      .batch = of_integers ? BatchUniformInt : BatchDraw,
  };
  if (!of_integers) op.attrs.emplace_back("dtype", AttrKind::kDType);
  RegisterOp(std::move(op));
}

absl::Status InferMultinomial(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const PartialShape logits, c.ShapeOfRank(0, 2));
  TFN_RETURN_IF_ERROR(c.CheckScalar(1));
  const std::optional<int64_t> count = c.Int(1);
  if (logits.dim(1) == 0 || logits.dim(1) > INT32_MAX ||
      count.value_or(0) < 0) {
    return InvalidArgument("cannot draw ", count.value_or(1),
                           " samples from logits of shape ", logits);
  }
  return c.Output(Dims{logits.dim(0), count.value_or(kUnknown)});
}

// Finds uniform numbers in the running sum of the classes' weights. A class
// whose logit is not finite has none. Both are float64, since in float32 a
// class with a chance below 1e-7 would be drawn either never or far too often.
absl::Status LowerMultinomial(LowerContext& c) {
  const Dims shape = c.output_shape();
  Term logits = prim::Cast(c.input(0), WorkingType(c.info(0).dtype));
  const Term infinity = prim::Like(logits, INFINITY);
  logits = prim::Select(prim::Less(logits, infinity), logits, -infinity);
  const Term weights =
      prim::Cast(prim::Exp(logits - prim::Reduce(TFN_OP_MAX, logits, {1})),
                 DType::kFloat64);
  const Term sums = c.builder().Emit(TFN_OP_SCAN, {weights},
                                     {TFN_OP_ADD, 1, 0, 0}, weights.type());
  TFN_ASSIGN_OR_RETURN(const Term uniform,
                       DrawUniform(c, NumElements(shape), sums.dtype()));
  const Term total = prim::SliceAxis(sums, 1, sums.dim(1) - 1, 1);
  return c.Output(
      prim::Cast(CountBelow(sums, prim::Reshape(uniform, shape) * total, true),
                 c.output_dtype()));
}

// Sorts by random keys, which have too many bits for ties to matter.
absl::Status LowerShuffle(LowerContext& c) {
  const Term x = c.input(0);
  if (x.rank() == 0 || x.num_elements() == 0) return c.Output(x);
  if (x.dim(0) > INT32_MAX) return InvalidArgument("there are too many rows");
  TFN_ASSIGN_OR_RETURN(const Term keys, DrawWords(c, x.dim(0), true));
  return c.Output(LinesAt(x, 0,
                          c.builder().Emit(TFN_OP_ARG_SORT, {keys}, {0},
                                           {DType::kInt32, keys.shape()})));
}

Value Categorical(const Value& logits, const Aux& count, DType dtype,
                  std::optional<int64_t> seed) {
  if (!IsIn(dtype, kIndices))
    return ValueError("categorical: the dtype must be int32 or int64, not ",
                      dtype);
  std::vector<NamedAttr> attrs = SeedAttrs(seed);
  attrs.push_back({"output_dtype", dtype});
  return Apply("Multinomial", {logits, count}, attrs);
}

Value Draw(std::string_view op, ValueSpan inputs, DType dtype,
           std::optional<int64_t> seed) {
  std::vector<NamedAttr> attrs = SeedAttrs(seed);
  if (inputs.size() == 1) attrs.push_back({"dtype", dtype});
  return Apply(op, inputs, attrs);
}

// The value of a float scalar, if it is known without waiting for a device.
std::optional<double> FloatAtHand(const Value& x) {
  const Tensor& value = x.is_symbolic() ? x.info().constant : x.tensor();
  if (!value || value.rank() != 0 || value.memory() != nullptr ||
      !IsFloat(value.dtype())) {
    return std::nullopt;
  }
  return DoubleAt(value, 0);
}

bool IsEagerAndUnrecorded() {
  return Recorder::Current() == nullptr && Trace::Current() == nullptr;
}

// Whether an eager draw with these two parameters needs no scaling.
bool IsStandard(const Value& zero, const Value& one) {
  return IsEagerAndUnrecorded() && zero.dtype() == one.dtype() &&
         FloatAtHand(zero) == 0 && FloatAtHand(one) == 1;
}

double Rounded(DType dtype, double x) {
  VisitDType<kFloats>(
      dtype, [&]<typename T>() { x = Convert<double>(Convert<T>(x)); });
  return x;
}

// Whether the greatest draw may round to `high`, on a device that rounds the
// product or on one that fuses it with the sum.
bool MayReach(DType dtype, double low, double high) {
  const double unit = 1 - std::ldexp(1.0, -DigitsOf(dtype));
  const double span = Rounded(dtype, high - low);
  return Rounded(dtype, Rounded(dtype, unit * span) + low) == high ||
         Rounded(dtype, std::fma(unit, span, low)) == high;
}

bool IsKnownToHaveElements(const Value& shape) {
  const Tensor sizes =
      IsIn(shape.dtype(), kIndices) ? shape.static_value() : Tensor();
  return sizes && std::ranges::count(IntsOf(sizes), 0) == 0;
}

Value UniformOf(const Aux& shape, const Convertible& minval,
                const std::optional<Convertible>& maxval, DType dtype,
                std::optional<int64_t> seed) {
  if (!maxval && !IsFloat(dtype))
    return ValueError("uniform: `maxval` must be given for the dtype ", dtype);
  const Value low = minval.As(dtype);
  const Value high = maxval ? maxval->As(dtype) : Constant(dtype, 1);
  TFN_RETURN_IF_ERROR(StatusOf({low, high}));
  return RandomUniform(shape, low, high, seed);
}

Value Normal(std::string_view op, const Aux& shape, const Value& mean,
             const Value& stddev, std::optional<int64_t> seed) {
  TFN_RETURN_IF_ERROR(StatusOf({mean, stddev}));
  const Value unit = Draw(op, {shape}, mean.dtype(), seed);
  return IsStandard(mean, stddev) ? unit : unit * stddev + mean;
}

const Registration kRegistration([] {
  DefineDraw("RandomUniform", DrawUniform);
  DefineDraw("RandomStandardNormal", DrawNormal);
  DefineDraw("TruncatedNormal", DrawTruncatedNormal);
  DefineDraw("RandomUniformInt", DrawIntegers);
  RegisterOp({
      .name = "Multinomial",
      .signature = "logits: T, num_samples: int32 -> output: output_dtype",
      .types = {{"T", kNumbers}, {"output_dtype", kIndices}},
      .attrs = {{"seed", 0},
                {"seed2", 0},
                {kReaderAttr, 0},
                {"output_dtype", DType::kInt64}},
      .effect = Effect::kWrites,
      .kind = OpKind::kRandom,
      .infer = InferMultinomial,
      .lower = LowerMultinomial,
      .batch = BatchMultinomial,
  });
  RegisterOp({
      .name = "RandomShuffle",
      .signature = "value: T -> output: T",
      .attrs = {{"seed", 0}, {"seed2", 0}, {kReaderAttr, 0}},
      .effect = Effect::kWrites,
      .kind = OpKind::kRandom,
      .infer = InferSameShape,
      .lower = LowerShuffle,
      .batch = BatchShuffle,
  });
  RegisterApi(
      {.names = "tf::set_random_seed tf.random.set_seed",
       .parameters = "seed: wrapped_seed",
       .doc = "After this, the same draws in the same order give the same "
              "numbers. None makes them vary.\n\nInside a traced function it "
              "acts on each call, as a host callback would.\n\nA draw with a "
              "`seed` of its own takes from that seed's sequence. Eager draws "
              "take turns in it. In a trace each op starts at its beginning, "
              "so ops with one seed draw alike, call after call.",
       .example = "tf.random.set_seed(7) -> None"},
      [](std::optional<int64_t> seed) { return SetRandomSeed(seed).status(); });
  RegisterApi(
      {.names = "tf::random_categorical tf.random.categorical",
       .parameters = "logits, num_samples, dtype=None or tf.int64, seed: "
                     "wrapped_seed = None, name=None",
       .doc = "For each row of `logits`, classes drawn with the chances "
              "`softmax(row)`; int64 by default.",
       .example = "tf.random.categorical([[-99.0, 0.0]], 2) -> [[1, 1]]"},
      Categorical);
  RegisterApi({.names = "tf::random_shuffle tf.random.shuffle",
               .parameters = "value, seed: wrapped_seed = None, name=None",
               .doc = "The slices along the first axis, in a random order.",
               .example = "tf.sort(tf.random.shuffle([1, 2, 3])) -> [1, 2, 3]"},
              [](const Value& x, std::optional<int64_t> seed) {
                return Apply("RandomShuffle", {x}, SeedAttrs(seed));
              });
  RegisterApi({.names = "tf::random_uniform tf.random.uniform",
               .parameters = "shape, minval=0, maxval=None, dtype=tf.float32, "
                             "seed: wrapped_seed = None, name=None",
               .doc = "Numbers from `minval` up to but without `maxval`, which "
                      "for floats is 1 by default.",
               .example = "tf.random.uniform([2], 3, 4, tf.int32) -> [3, 3]"},
              UniformOf);
  RegisterApi(
      {.names = "tf::random_normal tf.random.normal",
       .parameters = "shape, mean=0.0, stddev=1.0, dtype=tf.float32, seed: "
                     "wrapped_seed = None, name=None",
       .doc = "Numbers from a normal distribution.",
       .example = "tf.random.normal([2, 3]).shape -> [2, 3]"},
      [](const Aux& shape, const Convertible& mean, const Convertible& stddev,
         DType dtype, std::optional<int64_t> seed) {
        return Normal("RandomStandardNormal", shape, mean.As(dtype),
                      stddev.As(dtype), seed);
      });
  RegisterApi(
      {.names = "tf::random_truncated_normal tf.random.truncated_normal",
       .parameters = "shape, mean=0.0, stddev=1.0, dtype=tf.float32, seed: "
                     "wrapped_seed = None, name=None",
       .doc = "As `normal`, without the numbers that are more than two "
              "deviations from the mean.",
       .example = "abs(tf.random.truncated_normal([])) <= 2 -> True"},
      [](const Aux& shape, const Convertible& mean, const Convertible& stddev,
         DType dtype, std::optional<int64_t> seed) {
        return Normal("TruncatedNormal", shape, mean.As(dtype),
                      stddev.As(dtype), seed);
      });
});

}  // namespace

std::vector<NamedAttr> SeedAttrs(std::optional<int64_t> seed) {
  return {{"seed", seed ? kDefaultGraphSeed : 0}, {"seed2", seed.value_or(0)}};
}

Value SetRandomSeed(std::optional<int64_t> seed) {
  if (Trace::Current() == nullptr) {
    ResetStreams(seed);
    return {};
  }
  auto function = std::make_shared<HostFunction>();
  function->name = kSetSeedName;
  function->source = OriginScope::CurrentSource();
  function->call = [seed](absl::Span<const Tensor>) {
    ResetStreams(seed);
    return std::vector<Tensor>();
  };
  TFN_RETURN_IF_ERROR(CallHost(function, {}, false).status());
  return {};
}

Value ScaleUniform(const Value& unit, const Value& minval,
                   const Value& maxval) {
  if (IsStandard(minval, maxval)) return unit;
  const std::optional<double> low = FloatAtHand(minval);
  const std::optional<double> high = FloatAtHand(maxval);
  const DType dtype = minval.dtype();
  Value x;
  if (low && high && std::isfinite(Rounded(dtype, *high - *low))) {
    const bool needs_op = !IsEagerAndUnrecorded() || maxval.dtype() != dtype;
    x = unit * (needs_op ? maxval - minval : Like(minval, *high - *low)) +
        minval;
    if (!MayReach(dtype, *low, *high)) return x;
  } else {
    // A span that overflows is taken in halves.
    const Value scale =
        Select(IsInf(maxval - minval), Like(minval, 0.5), Like(minval, 1));
    x = (unit * (maxval * scale - minval * scale) + minval * scale) / scale;
  }
  // Rounding gives each end half a share of the draws, so `minval` takes both.
  return Select(Equal(x, maxval), minval, x);
}

Value RandomUniform(const Aux& shape, const Value& minval, const Value& maxval,
                    std::optional<int64_t> seed) {
  const DType dtype = minval.dtype();
  if (!IsIn(dtype, kFloats | kIndices)) {
    TFN_RETURN_IF_ERROR(minval.status());
    return ValueError("uniform: the dtype cannot be ", dtype);
  }
  if (!IsInteger(dtype)) {
    return ScaleUniform(Draw("RandomUniform", {shape}, dtype, seed), minval,
                        maxval);
  }
  const Tensor low = minval.static_value();
  const Tensor high = maxval.static_value();
  if (low && high && low.rank() + high.rank() == 0 &&
      IntAt(low, 0) >= IntAt(high, 0) && IsKnownToHaveElements(shape)) {
    return InvalidArgument(
        "uniform: minval must be below maxval, but they are ", IntAt(low, 0),
        " and ", IntAt(high, 0));
  }
  return Draw("RandomUniformInt", {shape, minval, maxval}, dtype, seed);
}

}  // namespace tfn
