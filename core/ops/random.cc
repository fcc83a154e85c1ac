// Random draws, from the streams of core/tensor/random_streams.h.

#include <cmath>
#include <numbers>
#include <utility>

#include "core/ops/effects.h"
#include "core/ops/op_kit.h"
#include "core/tensor/random_streams.h"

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
  int digits = wide ? 53 : 24;
  if (SizeOf(dtype) == 2) digits = dtype == DType::kFloat16 ? 11 : 8;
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
      .attrs = {{"seed", 0}, {"seed2", 0}},
      .effect = Effect::kWrites,
      .infer = [](InferContext& c) -> absl::Status {
        for (int i = 1; i < c.num_inputs(); ++i)
          TFN_RETURN_IF_ERROR(c.CheckScalar(i));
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
  };
  if (!of_integers) op.attrs.emplace_back("dtype", AttrKind::kDType);
  RegisterOp(std::move(op));
}

Value Draw(std::string_view op, ValueSpan inputs, DType dtype,
           std::optional<int64_t> seed) {
  std::vector<NamedAttr> attrs = {{"seed", seed ? kDefaultGraphSeed : 0},
                                  {"seed2", seed.value_or(0)}};
  if (inputs.size() == 1) attrs.push_back({"dtype", dtype});
  return Apply(op, inputs, attrs);
}

const Registration kRegistration([] {
  DefineDraw("RandomUniform", DrawUniform);
  DefineDraw("RandomStandardNormal", DrawNormal);
  DefineDraw("TruncatedNormal", DrawTruncatedNormal);
  DefineDraw("RandomUniformInt", DrawIntegers);
  RegisterBuilder("random_uniform", RandomUniform);
  RegisterBuilder("random_normal", RandomNormal);
  RegisterBuilder("random_truncated_normal", RandomTruncatedNormal);
});

}  // namespace

void SetRandomSeed(std::optional<int64_t> seed) { ResetStreams(seed); }

Value RandomUniform(const Aux& shape, const Value& minval, const Value& maxval,
                    std::optional<int64_t> seed) {
  const DType dtype = minval.dtype();
  if (!IsInteger(dtype))
    return Draw("RandomUniform", {shape}, dtype, seed) * (maxval - minval) +
           minval;
  const Tensor low = minval.static_value();
  const Tensor high = maxval.static_value();
  if (low && high && low.rank() + high.rank() == 0 &&
      IntAt(low, 0) >= IntAt(high, 0)) {
    return InvalidArgument(
        "uniform: minval must be below maxval, but they are ", IntAt(low, 0),
        " and ", IntAt(high, 0));
  }
  return Draw("RandomUniformInt", {shape, minval, maxval}, dtype, seed);
}

Value RandomNormal(const Aux& shape, const Value& mean, const Value& stddev,
                   std::optional<int64_t> seed) {
  return Draw("RandomStandardNormal", {shape}, mean.dtype(), seed) * stddev +
         mean;
}

Value RandomTruncatedNormal(const Aux& shape, const Value& mean,
                            const Value& stddev, std::optional<int64_t> seed) {
  return Draw("TruncatedNormal", {shape}, mean.dtype(), seed) * stddev + mean;
}

}  // namespace tfn
