// Random numbers that follow from a seed alone. They are TensorFlow's: the same
// Philox words, turned into numbers in the same way.

#include <cmath>
#include <numbers>

#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

// The values of the ops' input `alg`.
constexpr int64_t kPhilox = 1;
constexpr int64_t kAutomatic = 3;

Term Reinterpret(Term x, DType dtype, int64_t count) {
  return x.builder().Emit(TFN_OP_RESHAPE, {x}, {}, {dtype, {count}});
}

Term Philox(Term key, Term counter, int64_t count) {
  return key.builder().Emit(TFN_OP_RANDOM_BITS,
                            {Reinterpret(key, DType::kUInt32, 2),
                             Reinterpret(counter, DType::kUInt32, 4)},
                            {}, {DType::kUInt32, {count}});
}

// One block of words, with the seed for a counter, gives the key and the upper
// half of the counter.
absl::Status LowerKeyAndCounter(LowerContext& c) {
  const Term mixer =
      c.builder().Constant(Tensor::Vector<uint64_t>({0x02461e293ec8f720}));
  const Term mixed =
      Reinterpret(Philox(mixer, prim::Cast(c.input(0), DType::kInt64), 4),
                  DType::kUInt64, 2);
  c.SetOutput(1, prim::Pad(prim::SliceAxis(mixed, 0, 1, 1),
                           prim::Like(mixed, 0), {1, 0, 0}));
  return c.Output(prim::SliceAxis(mixed, 0, 0, 1));
}

Term Words(LowerContext& c, int64_t count) {
  return Philox(c.input(1), prim::SliceAxis(c.input(2), 0, 0, 2), count);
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
  int bits = 23;
  if (SizeOf(dtype) == 2) bits = dtype == DType::kFloat16 ? 10 : 7;
  return fraction(Words(c, count), bits, DType::kFloat32);
}

// By the Box-Muller transform, which turns two uniform numbers into two.
Term Normal(LowerContext& c, int64_t count, DType dtype) {
  const int64_t pairs = (count + 1) / 2;
  const Term uniform =
      Uniform(c, 2 * pairs, dtype == DType::kFloat64 ? dtype : DType::kFloat32);
  const Term first =
      prim::Max(Alternate(uniform, 0), prim::Like(uniform, 1e-7));
  const Term radius = prim::Unary(TFN_OP_SQRT, prim::Log(first) * -2);
  const Term angle = Alternate(uniform, 1) * (2 * std::numbers::pi);
  const auto side = [&](tfn_op op) {
    return prim::Reshape(prim::Unary(op, angle) * radius, {pairs, 1});
  };
  const Term both = prim::Concat({side(TFN_OP_SIN), side(TFN_OP_COS)}, 1);
  return prim::SliceAxis(prim::Reshape(both, {2 * pairs}), 0, 0, count);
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
  for (int i = 3; i < c.num_inputs(); ++i)
    TFN_RETURN_IF_ERROR(c.CheckScalar(i));
  TFN_ASSIGN_OR_RETURN(const PartialShape counter, c.ShapeOfRank(2, 1));
  if (!c.shape(1).Intersect(Dims{1}) || counter.dim(0) == 0 ||
      counter.dim(0) == 1) {
    return InvalidArgument("the key needs the shape [1] and the counter [2], ",
                           "but they have ", c.shape(1), " and ", counter);
  }
  if (const Tensor& alg = c.input(3).constant;
      alg && IntAt(alg, 0) != kPhilox && IntAt(alg, 0) != kAutomatic) {
    return Unimplemented("the only algorithm is Philox, but alg is ",
                         IntAt(alg, 0));
  }
  TFN_RETURN_IF_ERROR(c.ShapeOfRank(0, 1).status());
  TFN_ASSIGN_OR_RETURN(c.output().shape, c.AsShape(0));
  return absl::OkStatus();
}

void DefineDraw(std::string_view name, DTypeSet dtypes,
                Term (*draw)(LowerContext&, int64_t, DType)) {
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
  };
  if (draw == Integers) {
    op.signature =
        "shape: Tshape, key: uint64, counter: uint64, alg: int32, "
        "minval: dtype, maxval: dtype -> output: dtype";
    op.attrs.clear();
  }
  RegisterOp(std::move(op));
}

// Without bounds, integers have all their bits drawn.
Value StatelessUniform(const Aux& shape, const Aux& seed,
                       const std::optional<Convertible>& low,
                       const std::optional<Convertible>& high, DType dtype) {
  std::optional<Value> minval;
  std::optional<Value> maxval;
  if (low) TFN_RETURN_IF_ERROR(minval.emplace(low->As(dtype)).status());
  if (high) TFN_RETURN_IF_ERROR(maxval.emplace(high->As(dtype)).status());
  if (IsFloat(dtype)) {
    const Value unit = StatelessDraw("Uniform", shape, seed, dtype);
    return ScaleUniform(unit, minval ? *minval : Like(unit, 0),
                        maxval ? *maxval : Like(unit, 1));
  }
  if (minval.has_value() != maxval.has_value()) {
    return ValueError("stateless_uniform: for integers, give both minval and ",
                      "maxval, or neither");
  }
  if (!IsInteger(dtype) || SizeOf(dtype) < 4 ||
      (minval && !IsIn(dtype, kSigned))) {
    return ValueError("stateless_uniform: the dtype cannot be ", dtype,
                      minval ? " with bounds" : "");
  }
  if (!minval) return StatelessDraw("UniformFullInt", shape, seed, dtype);
  return StatelessDraw("UniformInt", shape, seed, dtype, {*minval, *maxval});
}

Expansion KeyCounterAndAlgorithm(const ExpandContext& c) {
  TFN_ASSIGN_OR_RETURN(Values results,
                       ApplyN("StatelessRandomGetKeyCounter", c.inputs()));
  results.push_back(IntConstant(1));  // Philox.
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
  });
  DefineDraw("StatelessRandomUniformV2", kFloats, Uniform);
  DefineDraw("StatelessRandomNormalV2", kFloats, Normal);
  DefineDraw("StatelessRandomUniformFullIntV2", kWords, AllBits);
  DefineDraw("StatelessRandomUniformIntV2", kWords, Integers);
  RegisterExpansion(
      {.name = "StatelessRandomGetAlg", .signature = "-> alg: int32"},
      [](const ExpandContext&) { return IntConstant(1); });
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
});

}  // namespace

Value StatelessDraw(std::string_view kind, const Value& shape,
                    const Value& seed, DType dtype, ValueSpan bounds) {
  TFN_ASSIGN_OR_RETURN(const Values state,
                       ApplyN("StatelessRandomGetKeyCounter", {seed}));
  const std::string op = absl::StrCat("StatelessRandom", kind, "V2");
  Values inputs = {shape, state[0], state[1], IntConstant(kAutomatic)};
  if (bounds.empty()) return Apply(op, inputs, {{"dtype", dtype}});
  inputs.insert(inputs.end(), bounds.begin(), bounds.end());
  return Apply(op, inputs);
}

}  // namespace tfn
