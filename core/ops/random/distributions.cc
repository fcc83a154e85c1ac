// Draws from the gamma, Poisson, binomial and categorical distributions.

#include "core/ops/random/distributions.h"

#include <limits>
#include <utility>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/random/batching.h"
#include "core/ops/random/rejection.h"
#include "core/ops/random/stateless.h"
#include "core/tensor/random_streams.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

constexpr DTypeSet kRates = kCounts & kFloats;

Type OutputType(const LowerContext& c) {
  return {c.output_dtype(), c.output_shape()};
}

// The shape at input 0, and then that of the parameters.
absl::Status InferSamplesOfEach(InferContext& c) {
  TFN_RETURN_IF_ERROR(c.ShapeOfRank(0, 1).status());
  TFN_ASSIGN_OR_RETURN(const PartialShape shape, c.AsShape(0));
  if (!shape.has_rank() || !c.shape(1).has_rank()) return c.Output({});
  return c.Output(Joined({shape.dims(), c.shape(1).dims()}));
}

absl::Status InferSeededSamples(InferContext& c) {
  if (!c.shape(1).Intersect(Dims{2}))
    return InvalidArgument("the seed needs the shape [2], not ", c.shape(1));
  return InferSamples(c, 0, 2);
}

// An op that draws from one of the process's streams.
OpDef StreamOp(Term (*sample)(StreamTerms, const Type&, Term), OpDef op) {
  op.attrs.insert(op.attrs.end(),
                  {{"seed", 0}, {"seed2", 0}, {kReaderAttr, 0}});
  op.effect = Effect::kWrites;
  op.kind = OpKind::kRandom;
  op.infer = InferSamplesOfEach;
  op.lower = [sample](LowerContext& c) {
    const auto [key, counter] =
        c.Draw(c.attr<int64_t>("seed"), c.attr<int64_t>("seed2"));
    return c.Output(sample({key, counter}, OutputType(c), c.input(1)));
  };
  op.batch = BatchDraw;
  return op;
}

// A sample moves with alpha, the last input, so as to stay the same quantile:
// Figurnov et al., "Implicit reparameterization gradients" (2018).
void GammaGradient(GradientContext& c) {
  const int i = c.num_inputs() - 1;
  c.AddBroadcast(i, [&] {
    const Value slope =
        Apply("RandomGammaGrad", {Widen(c.input(i)), Widen(c.output())});
    return (Cotangent(c.grad()) * Cast(slope, c.input(i).dtype())).value();
  });
}

// `draw` takes alpha, and gives samples with the rate 1.
Value ScaledGamma(const Convertible& alpha,
                  const std::optional<Convertible>& beta, DType dtype,
                  absl::FunctionRef<Value(const Value&)> draw) {
  const Value shapes = alpha.As(dtype);
  Value samples;
  if (beta) {
    const Value rates = beta->As(dtype);
    samples = draw(BroadcastTo(shapes, Shape(shapes * rates))) / rates;
  } else {
    samples = draw(shapes);
  }
  double least = dtype == DType::kFloat16 ? 0x1p-14 : 0x1p-126;
  if (dtype == DType::kFloat64) least = std::numeric_limits<double>::min();
  return Maximum(Like(samples, least), samples);
}

// Finds uniform numbers in the running sum of the classes' weights. A class
// whose logit is not finite has none.
Value StatelessCategorical(const Value& logits, const Aux& count,
                           const Aux& seed, DType dtype) {
  if (!IsIn(dtype, kIndices)) {
    return ValueError("stateless_categorical: the dtype must be int32 or ",
                      "int64, not ", dtype);
  }
  if (IsComplex(logits.dtype()))
    return TypeError("stateless_categorical: the logits cannot be complex");
  const std::optional<PartialShape> shape =
      logits.shape().Intersect(PartialShape::OfRank(2));
  if (!shape || shape->dim(1) == 0) {
    return InvalidArgument("stateless_categorical: the logits must be a matrix",
                           " with a class, but have the shape ",
                           logits.shape());
  }
  using Limits = std::numeric_limits<double>;
  Value x = Cast(StopGradient(EnsureShape(logits, *shape)), DType::kFloat64);
  x = Select(IsFinite(x), x, -Limits::infinity());
  const Value top = Maximum(ReduceMax(x, 1, true), Like(x, Limits::lowest()));
  const Value sums = Cumsum(Exp(x - top), 1, false, false);
  const Value total =
      GetItem(sums, {Subscript{}, Subscript{Subscript::Kind::kIndex, -1}});
  const Value uniform = StatelessDraw(
      "Uniform", Stack({SizeAlong(x, 0), count}), seed, DType::kFloat64);
  return Apply("UpperBound", {sums, uniform * ExpandDims(total, 1)},
               {{"out_type", dtype}});
}

// The stateless ops here go row by row, since the words that a sample takes
// depend on its place in the op's output.
void DefineOps() {
  RegisterOp(
      StreamOp(SampleGamma, {.name = "RandomGamma",
                             .signature = "shape: S, alpha: T -> output: T",
                             .types = {{"S", kIndices}, {"T", kRates}},
                             .gradient = GammaGradient}));
  RegisterOp(
      StreamOp(SamplePoisson,
               {.name = "RandomPoissonV2",
                .signature = "shape: S, rate: R -> output: dtype",
                .types = {{"S", kIndices}, {"R", kCounts}, {"dtype", kCounts}},
                .attrs = {{"dtype", DType::kInt64}},
                .gradient = NoGradient}));
  RegisterOp({
      .name = "StatelessRandomGammaV3",
      .signature = "shape: shape_dtype, key: uint64, counter: uint64, alg: "
                   "int32, alpha: dtype -> output: dtype",
      .types = {{"shape_dtype", kIndices}, {"dtype", kRates}},
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(InferDrawAt(c));
        return InferSamples(c, 0, 4);
      },
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(c.Static(3).status());
        return c.Output(SampleGamma(StreamTerms::Of(c.input(1), c.input(2)),
                                    OutputType(c), c.input(4)));
      },
      .gradient = GammaGradient,
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "StatelessRandomPoisson",
      .signature = "shape: T, seed: Tseed, lam: Rtype -> output: dtype",
      .types = {{"T", kIndices},
                {"Tseed", kIndices},
                {"Rtype", kCounts},
                {"dtype", kCounts}},
      .attrs = {{"dtype", AttrKind::kDType}},
      .infer = InferSeededSamples,
      .lower =
          [](LowerContext& c) {
            return c.Output(SamplePoisson(StreamTerms::OfSeed(c.input(1)),
                                          OutputType(c), c.input(2)));
          },
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "StatelessRandomBinomial",
      .signature =
          "shape: S, seed: Tseed, counts: T, probs: T -> output: dtype",
      .types = {{"S", kIndices},
                {"Tseed", kIndices},
                {"T", kRates},
                {"dtype", kCounts}},
      .attrs = {{"dtype", DType::kInt64}},
      .infer = InferSeededSamples,
      .lower =
          [](LowerContext& c) {
            return c.Output(SampleBinomial(StreamTerms::OfSeed(c.input(1)),
                                           OutputType(c), c.input(2),
                                           c.input(3)));
          },
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });
}

void DefineExpansions() {
  RegisterExpansion(
      {.name = "StatelessRandomGammaV2",
       .signature = "shape: T, seed: Tseed, alpha: dtype -> output: dtype"},
      [](C c) {
        return DrawAt(KeyCounter::OfSeed(c[1]), "StatelessRandomGammaV3", c[0],
                      c[2].dtype(), {c[2]});
      });
  RegisterExpansion(
      {.name = "StatelessMultinomial",
       .signature =
           "logits: T, num_samples: int32, seed: Tseed -> output: output_dtype",
       .types = {{"T", kNumbers}},
       .attrs = {{"output_dtype", DType::kInt64}}},
      [](C c) {
        return StatelessCategorical(c[0], c[1], c[2],
                                    c.attr<DType>("output_dtype"));
      });
}

const Registration kRegistration([] {
  DefineOps();
  DefineExpansions();
  RegisterApi(
      {.names = "tf::random_gamma tf.random.gamma",
       .parameters = "shape, alpha, beta=None, dtype=tf.float32, seed: "
                     "wrapped_seed = None, name=None",
       .doc = "For each shape `alpha` and rate `beta`, numbers from a gamma "
              "distribution. Their axes follow `shape`, and both have "
              "gradients.",
       .example = "tf.random.gamma([5], [0.5, 2.0]).shape -> [5, 2]"},
      [](const Aux& shape, const Convertible& alpha,
         const std::optional<Convertible>& beta, DType dtype,
         std::optional<int64_t> seed) {
        return ScaledGamma(alpha, beta, dtype, [&](const Value& shapes) {
          return Apply("RandomGamma", {shape, shapes}, SeedAttrs(seed));
        });
      });
  RegisterApi(
      {.names = "tf::random_poisson tf.random.poisson",
       .parameters = "shape, lam, dtype=tf.float32, seed: wrapped_seed = None, "
                     "name=None",
       .doc = "For each rate in `lam`, counts from a Poisson distribution. The "
              "axes of `lam` follow `shape`.",
       .example = "tf.random.poisson([5], [0.5, 2.0]).shape -> [5, 2]"},
      [](const Aux& shape, const Value& rate, DType dtype,
         std::optional<int64_t> seed) {
        std::vector<NamedAttr> attrs = SeedAttrs(seed);
        attrs.push_back({"dtype", dtype});
        return Apply("RandomPoissonV2", {shape, rate}, attrs);
      });
  RegisterApi(
      {.names = "tf.random.stateless_gamma",
       .parameters =
           "shape, seed, alpha, beta=None, dtype=tf.float32, name=None",
       .doc = "As `gamma`, but with the numbers that TensorFlow gives for a "
              "`seed` of two integers. `shape` is that of the result, and ends "
              "with that of the parameters.",
       .example =
           "tf.random.stateless_gamma([2], [1, 2], 3.0) -> [4.0681, 2.9891]"},
      [](const Aux& shape, const Aux& seed, const Convertible& alpha,
         const std::optional<Convertible>& beta, DType dtype) {
        return ScaledGamma(alpha, beta, dtype, [&](const Value& shapes) {
          return DrawAt(KeyCounter::OfSeed(seed), "StatelessRandomGammaV3",
                        shape, dtype, {shapes});
        });
      });
  RegisterApi(
      {.names = "tf.random.stateless_poisson",
       .parameters = "shape, seed, lam, dtype=tf.int32, name=None",
       .doc = "As `poisson`, but with the numbers that TensorFlow gives for a "
              "`seed` of two integers. `shape` is that of the result, and ends "
              "with that of `lam`.",
       .example = "tf.random.stateless_poisson([2], [1, 2], 30.0) -> [37, 34]"},
      [](const Aux& shape, const Aux& seed, const Value& rate, DType dtype) {
        return Apply("StatelessRandomPoisson", {shape, seed, rate},
                     {{"dtype", dtype}});
      });
  RegisterApi(
      {.names = "tf.random.stateless_binomial",
       .parameters =
           "shape, seed, counts, probs, output_dtype=tf.int32, name=None",
       .doc =
           "The successes in `counts` trials with the chance `probs`, as "
           "TensorFlow gives them for a `seed` of two integers. `shape` ends "
           "with the shape of the parameters.",
       .example =
           "tf.random.stateless_binomial([2], [1, 2], 50, 0.5) -> [29, 27]"},
      [](const Aux& shape, const Aux& seed, const Convertible& counts,
         const Convertible& probs, DType dtype) {
        const Value chances = probs.Preferably(DType::kFloat32);
        return Apply("StatelessRandomBinomial",
                     {shape, seed, counts.Preferably(chances.dtype()), chances},
                     {{"dtype", dtype}});
      });
  RegisterApi(
      {.names = "tf.random.stateless_categorical",
       .parameters = "logits, num_samples, seed, dtype=tf.int64, name=None",
       .doc = "As `categorical`, but with the numbers that TensorFlow gives on "
              "one thread for a `seed` of two integers.",
       .example = "tf.random.stateless_categorical([[0.0, 0.0, 0.0]], 4, [1, "
                  "2]) -> [[2, 2, 0, 2]]"},
      StatelessCategorical);
});

}  // namespace

absl::Status InferSamples(InferContext& c, int i, int first_parameter) {
  TFN_RETURN_IF_ERROR(c.ShapeOfRank(i, 1).status());
  TFN_ASSIGN_OR_RETURN(const PartialShape shape, c.AsShape(i));
  PartialShape each = PartialShape::Scalar();
  for (int k = first_parameter; k < c.num_inputs(); ++k) {
    TFN_ASSIGN_OR_RETURN(each, Broadcast(each, c.shape(k)));
  }
  if (shape.has_rank() && each.has_rank() &&
      (each.rank() > shape.rank() ||
       !each.Intersect(DimsView(shape.dims()).last(each.rank())))) {
    return InvalidArgument("the shape ", shape,
                           " must end with that of the parameters, ", each);
  }
  return c.Output(shape);
}

}  // namespace tfn
