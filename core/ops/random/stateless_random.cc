// Random numbers that follow from a seed alone. They are TensorFlow's: the same
// Philox words, turned into numbers in the same way.

#include <cmath>
#include <numbers>

#include "core/ops/kit/op_kit.h"
#include "core/ops/random/batching.h"
#include "core/ops/random/rejection.h"
#include "core/ops/random/stateless.h"
#include "core/ops/state/effects.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

Term Philox(StreamTerms stream, int64_t count) {
  return stream.key.builder().Emit(TFN_OP_RANDOM_BITS,
                                   {stream.key, stream.counter}, {},
                                   {DType::kUInt32, {count}});
}

absl::Status LowerKeyAndCounter(LowerContext& c) {
  const StreamTerms stream = StreamTerms::OfSeed(c.input(0));
  c.SetOutput(1, Reinterpret(stream.counter, DType::kUInt64, 2));
  return c.Output(Reinterpret(stream.key, DType::kUInt64, 1));
}

Term Words(LowerContext& c, int64_t count) {
  return Philox(StreamTerms::Of(c.input(1), c.input(2)), count);
}

// Every other element of a vector.
Term Alternate(Term x, int64_t first) {
  return prim::Strided(x, {x.dim(0) / 2}, first, {2});
}

// In [0, 1), with the low bits of words as the fraction of a `dtype`.
Term Uniform(LowerContext& c, int64_t count, DType dtype) {
  const auto fraction = [](Term words, int bits, DType real) {
    const Term low =
        prim::And(words, prim::Like(words, std::ldexp(1, bits) - 1));
    return prim::Cast(prim::Cast(low, DType::kInt32), real) *
           std::ldexp(1, -bits);
  };
  if (dtype == DType::kFloat64) {
    const Term words = Words(c, 2 * count);
    return fraction(Alternate(words, 0), 20, dtype) +
           prim::Cast(Alternate(words, 1), dtype) * 0x1p-52;
  }
  return fraction(Words(c, count), FractionBitsOf(dtype), DType::kFloat32);
}

// By the Box-Muller transform, which turns two uniform numbers into two.
Term Normal(LowerContext& c, int64_t count, DType dtype) {
  const int64_t pairs = (count + 1) / 2;
  const Term uniform =
      Uniform(c, 2 * pairs, dtype == DType::kFloat64 ? dtype : DType::kFloat32);
  const Term first =
      prim::Max(Alternate(uniform, 0), prim::Like(uniform, kLeastUniform));
  const Term radius = prim::Unary(TFN_OP_SQRT, prim::Log(first) * -2);
  const Term angle = Alternate(uniform, 1) * (2 * std::numbers::pi);
  const auto side = [&](tfn_op op) {
    return prim::Reshape(prim::Unary(op, angle) * radius, {pairs, 1});
  };
  const Term both = prim::Concat({side(TFN_OP_SIN), side(TFN_OP_COS)}, 1);
  return prim::SliceAxis(prim::Reshape(both, {2 * pairs}), 0, 0, count);
}

Term TruncatedNormal(LowerContext& c, int64_t count, DType dtype) {
  return SampleTruncatedNormal(StreamTerms::Of(c.input(1), c.input(2)),
                               {dtype, {count}});
}

Term AllBits(LowerContext& c, int64_t count, DType dtype) {
  if (SizeOf(dtype) == 4) return Words(c, count);
  return Reinterpret(Words(c, 2 * count), DType::kUInt64, count);
}

// An empty range divides by zero, which fails.
Term Integers(LowerContext& c, int64_t count, DType dtype) {
  const Term bits = AllBits(c, count, dtype);
  const Term low = prim::Cast(c.input(4), bits.dtype());
  const Term high = prim::Cast(prim::Max(c.input(5), c.input(4)), bits.dtype());
  return low + prim::Binary(TFN_OP_REM, bits, high - low);
}

absl::Status InferDraw(InferContext& c) {
  for (int i = 4; i < c.num_inputs(); ++i)
    TFN_RETURN_IF_ERROR(c.CheckScalar(i));
  return InferDrawAt(c);
}

void DefineDraw(std::string_view name, DTypeSet dtypes,
                Term (*draw)(LowerContext&, int64_t, DType),
                void (*batch)(BatchContext&)) {
  OpDef op = {
      .name = name,
      .signature =
          "shape: Tshape, key: uint64, counter: uint64, alg: int32 "
          "-> output: dtype",
      .types = {{"Tshape", kIndices}, {"dtype", dtypes}},
      .attrs = {{"dtype", draw == AllBits ? DType::kUInt64 : DType::kFloat32}},
      .infer = InferDraw,
      .lower = [draw](LowerContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(c.Static(3).status());
        const Term flat =
            draw(c, NumElements(c.output_shape()), c.output_dtype());
        return c.Output(prim::Reshape(prim::Cast(flat, c.output_dtype()),
                                      c.output_shape()));
      },
      .batch = batch,
  };
  if (draw == Integers) {
    op.signature =
        "shape: Tshape, key: uint64, counter: uint64, alg: int32, "
        "minval: dtype, maxval: dtype -> output: dtype";
    op.attrs.clear();
  }
  RegisterOp(std::move(op));
}

Value StatelessUniform(const Aux& shape, const Aux& seed,
                       const std::optional<Convertible>& minval,
                       const std::optional<Convertible>& maxval, DType dtype) {
  return UniformAt([&] { return KeyCounter::OfSeed(seed); },
                   "stateless_uniform", shape, minval, maxval, dtype);
}

Value StatelessTruncatedNormal(const Value& shape, const Value& seed,
                               DType dtype) {
  return DrawAt(KeyCounter::OfSeed(seed), "StatelessTruncatedNormalV2", shape,
                dtype);
}

Expansion KeyCounterAndAlgorithm(const ExpandContext& c) {
  TFN_ASSIGN_OR_RETURN(Values results,
                       ApplyN("StatelessRandomGetKeyCounter", c.inputs()));
  results.push_back(IntConstant(kPhilox));
  return results;
}

// An op that takes its seed, where the present one takes a key and a counter.
void DefineOldDraw(std::string_view name, DType fallback) {
  const std::string_view kind = name.substr(std::size("StatelessRandom") - 1);
  RegisterExpansion({.name = name,
                     .signature = "shape: T, seed: Tseed -> output: dtype",
                     .attrs = {{"dtype", fallback}}},
                    [kind](const ExpandContext& c) {
                      return StatelessDraw(kind, c[0], c[1],
                                           c.attr<DType>("dtype"));
                    });
}

const Registration kRegistration([] {
  constexpr DTypeSet kWords = kIndices | SetOf(DType::kUInt32, DType::kUInt64);
  RegisterOp({
      .name = "StatelessRandomGetKeyCounter",
      .signature = "seed: Tseed -> key: uint64, counter: uint64",
      .types = {{"Tseed", kIndices}},
      .infer = [](InferContext& c) -> absl::Status {
        if (!c.shape(0).Intersect(Dims{2}))
          return InvalidArgument("the seed needs the shape [2], not ",
                                 c.shape(0));
        c.output(1).shape = Dims{2};
        return c.Output(Dims{1});
      },
      .lower = LowerKeyAndCounter,
      .batch = BatchKeyCounter,
  });
  DefineDraw("StatelessRandomUniformV2", kFloats, Uniform,
             BatchStatelessUniform);
  DefineDraw("StatelessRandomNormalV2", kFloats, Normal, BatchStatelessNormal);
  DefineDraw("StatelessTruncatedNormalV2", kFloats, TruncatedNormal,
             BatchRowByRow);
  DefineDraw("StatelessRandomUniformFullIntV2", kWords, AllBits,
             BatchStatelessFullInt);
  DefineDraw("StatelessRandomUniformIntV2", kWords, Integers,
             BatchStatelessUniformInt);
  RegisterExpansion(
      {.name = "StatelessRandomGetAlg", .signature = "-> alg: int32"},
      [](const ExpandContext&) { return IntConstant(kPhilox); });
  RegisterExpansion(
      {.name = "StatelessRandomGetKeyCounterAlg",
       .signature = "seed: Tseed -> key: uint64, counter: uint64, alg: int32"},
      KeyCounterAndAlgorithm);
  DefineOldDraw("StatelessRandomNormal", DType::kFloat32);
  DefineOldDraw("StatelessRandomUniform", DType::kFloat32);
  DefineOldDraw("StatelessRandomUniformFullInt", DType::kUInt64);
  RegisterExpansion(
      {.name = "StatelessRandomUniformInt",
       .signature = "shape: T, seed: Tseed, minval: dtype, maxval: dtype -> "
                    "output: dtype"},
      [](const ExpandContext& c) {
        return StatelessDraw("UniformInt", c[0], c[1], c[2].dtype(),
                             {c[2], c[3]});
      });
  RegisterExpansion({.name = "StatelessTruncatedNormal",
                     .signature = "shape: T, seed: Tseed -> output: dtype",
                     .attrs = {{"dtype", DType::kFloat32}}},
                    [](const ExpandContext& c) {
                      return StatelessTruncatedNormal(c[0], c[1],
                                                      c.attr<DType>("dtype"));
                    });
  RegisterApi(
      {.names = "tf.random.stateless_uniform",
       .parameters = "shape, seed, minval=0, maxval=None, dtype=tf.float32, "
                     "name=None, alg: checked(philox) = 'auto_select'",
       .doc = "As `uniform`, but with the numbers that TensorFlow gives for a "
              "`seed` of two integers. Integers with both bounds None take any "
              "value.",
       .example =
           "tf.random.stateless_uniform([2], [1, 2]) -> [0.8441, 0.1920]"},
      StatelessUniform);
  RegisterApi(
      {.names = "tf.random.stateless_normal",
       .parameters = "shape, seed, mean=0.0, stddev=1.0, dtype=tf.float32, "
                     "name=None, alg: checked(philox) = 'auto_select'",
       .doc = "As `normal`, but with the numbers that TensorFlow gives for a "
              "`seed` of two integers.",
       .example =
           "tf.random.stateless_normal([2], [1, 2]) -> [0.5441, 0.2074]"},
      [](const Aux& shape, const Aux& seed, const Convertible& mean,
         const Convertible& stddev, DType dtype) {
        return StatelessDraw("Normal", shape, seed, dtype) * stddev.As(dtype) +
               mean.As(dtype);
      });
  RegisterApi(
      {.names = "tf.random.stateless_truncated_normal",
       .parameters = "shape, seed, mean=0.0, stddev=1.0, dtype=tf.float32, "
                     "name=None, alg: checked(philox) = 'auto_select'",
       .doc = "As `truncated_normal`, but with the numbers that TensorFlow "
              "gives for a `seed` of two integers.",
       .example = "tf.random.stateless_truncated_normal([2], [1, 2]) -> "
                  "[0.5441, 0.2074]"},
      [](const Aux& shape, const Aux& seed, const Convertible& mean,
         const Convertible& stddev, DType dtype) {
        return StatelessTruncatedNormal(shape, seed, dtype) * stddev.As(dtype) +
               mean.As(dtype);
      });
  RegisterApi(
      {.names = "tf::random_split tf.random.split",
       .parameters = "seed, num=2, alg: checked(philox) = 'auto_select'",
       .doc = "`num` new seeds from one, as the rows of a matrix.",
       .example = "tf.random.split([1, 2], 3).shape -> [3, 2]"},
      [](const Aux& seed, const Aux& count) {
        return StatelessDraw("UniformFullInt", Stack({count, Like(count, 2)}),
                             seed, seed.dtype());
      });
  RegisterApi(
      {.names = "tf::random_fold_in tf.random.fold_in",
       .parameters = "seed, data, alg: checked(philox) = 'auto_select'",
       .doc = "A new seed from a seed and an integer, such as a step's number.",
       .example = "tf.random.fold_in([1, 2], 3) -> [1105988140, 3]"},
      [](const Aux& seed, const Aux& data) {
        return Stack({StatelessDraw("UniformFullInt", IntsConstant({}), seed,
                                    data.dtype()),
                      data});
      });
});

}  // namespace

KeyCounter KeyCounter::OfSeed(const Value& seed) {
  const absl::StatusOr<Values> both =
      ApplyN("StatelessRandomGetKeyCounter", {seed});
  if (!both.ok()) return {both.status(), both.status()};
  return {(*both)[0], (*both)[1]};
}

Value DrawAt(const KeyCounter& place, std::string_view op, const Value& shape,
             DType dtype, ValueSpan parameters) {
  Values inputs = {shape, place.key, place.counter, IntConstant(kAutomatic)};
  if (parameters.empty()) return Apply(op, inputs, {{"dtype", dtype}});
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  return Apply(op, inputs);
}

Value StatelessDraw(std::string_view kind, const Value& shape,
                    const Value& seed, DType dtype, ValueSpan bounds) {
  return DrawAt(KeyCounter::OfSeed(seed),
                absl::StrCat("StatelessRandom", kind, "V2"), shape, dtype,
                bounds);
}

// Without bounds, integers have all their bits drawn.
Value UniformAt(absl::FunctionRef<KeyCounter()> place,
                std::string_view function, const Value& shape,
                const std::optional<Convertible>& minval,
                const std::optional<Convertible>& maxval, DType dtype) {
  std::optional<Value> low;
  std::optional<Value> high;
  if (minval) TFN_RETURN_IF_ERROR(low.emplace(minval->As(dtype)).status());
  if (maxval) TFN_RETURN_IF_ERROR(high.emplace(maxval->As(dtype)).status());
  if (IsFloat(dtype)) {
    const Value unit =
        DrawAt(place(), "StatelessRandomUniformV2", shape, dtype);
    return ScaleUniform(unit, low ? *low : Like(unit, 0),
                        high ? *high : Like(unit, 1));
  }
  if (low.has_value() != high.has_value()) {
    return ValueError(function, ": for integers, give both minval and ",
                      "maxval, or neither");
  }
  if (!IsInteger(dtype) || SizeOf(dtype) < 4 ||
      (low && !IsIn(dtype, kSigned))) {
    return ValueError(function, ": the dtype cannot be ", dtype,
                      low ? " with bounds" : "");
  }
  if (!low)
    return DrawAt(place(), "StatelessRandomUniformFullIntV2", shape, dtype);
  return DrawAt(place(), "StatelessRandomUniformIntV2", shape, dtype,
                {*low, *high});
}

absl::Status CheckAlgorithm(const InferContext& c, int i) {
  TFN_RETURN_IF_ERROR(c.CheckScalar(i));
  if (const Tensor& alg = c.input(i).constant;
      alg && IntAt(alg, 0) != kPhilox && IntAt(alg, 0) != kAutomatic) {
    return Unimplemented("the only algorithm is Philox, but alg is ",
                         IntAt(alg, 0));
  }
  return absl::OkStatus();
}

absl::Status InferDrawAt(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const PartialShape counter, c.ShapeOfRank(2, 1));
  if (!c.shape(1).Intersect(Dims{1}) || counter.dim(0) == 0 ||
      counter.dim(0) == 1) {
    return InvalidArgument("the key needs the shape [1] and the counter [2], ",
                           "but they have ", c.shape(1), " and ", counter);
  }
  TFN_RETURN_IF_ERROR(CheckAlgorithm(c, 3));
  TFN_RETURN_IF_ERROR(c.ShapeOfRank(0, 1).status());
  TFN_ASSIGN_OR_RETURN(c.output().shape, c.AsShape(0));
  return absl::OkStatus();
}

Term Reinterpret(Term x, DType dtype, int64_t count) {
  return x.builder().Emit(TFN_OP_RESHAPE, {x}, {}, {dtype, {count}});
}

StreamTerms StreamTerms::Of(Term key, Term counter) {
  return {Reinterpret(key, DType::kUInt32, 2),
          Reinterpret(prim::SliceAxis(counter, 0, 0, 2), DType::kUInt32, 4)};
}

// One block of words, with the seed for a counter, gives the key and the upper
// half of the counter.
StreamTerms StreamTerms::OfSeed(Term seed) {
  const Term mixer =
      seed.builder().Constant(Tensor::Vector<uint64_t>({kSeedMixer}));
  const Term mixed = Philox(Of(mixer, prim::Cast(seed, DType::kInt64)), 4);
  return {prim::SliceAxis(mixed, 0, 0, 2),
          prim::Pad(prim::SliceAxis(mixed, 0, 2, 2), prim::Like(mixed, 0),
                    {2, 0, 0})};
}

}  // namespace tfn
