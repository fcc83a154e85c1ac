// Random draws. The host hands each draw a Philox key and counter of its own,
// so the numbers are the same on every device, traced or not.

#include <array>
#include <bit>
#include <cmath>
#include <mutex>
#include <numbers>
#include <random>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/ops/effects.h"
#include "core/ops/op_kit.h"

namespace tfn {
namespace {

// An op's seed and seed2; both 0 for a draw with no seed of its own.
using OpSeed = std::pair<int64_t, int64_t>;
// What TensorFlow writes for `seed` when only the op has one.
constexpr int64_t kDefaultGraphSeed = 87654321;

// SplitMix64's finaliser: near seeds give unrelated keys.
uint64_t Mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

class Streams {
 public:
  static Streams& Get() {
    static auto* const streams = new Streams;
    return *streams;
  }

  void Reset(std::optional<int64_t> seed) {
    std::random_device source;
    const std::scoped_lock lock(mutex_);
    seed_ = seed;
    entropy_ = uint64_t{source()} << 32 | source();
    draws_.clear();
  }

  // The key, then the counter, whose upper half numbers the draw.
  Tensor Next(OpSeed op) {
    const std::scoped_lock lock(mutex_);
    const uint64_t root = seed_ ? Mix(*seed_) : op == OpSeed() ? entropy_ : 0;
    const uint64_t key = Mix(Mix(root ^ op.first) ^ op.second);
    const auto words = std::bit_cast<std::array<uint32_t, 6>>(
        std::array<uint64_t, 3>{key, 0, draws_[op]++});
    return Tensor::Vector<uint32_t>(words);
  }

 private:
  Streams() { Reset(std::nullopt); }

  std::mutex mutex_;
  std::optional<int64_t> seed_;
  uint64_t entropy_ = 0;
  absl::flat_hash_map<OpSeed, uint64_t> draws_;
};

// `count` random words of 32 or 64 bits.
absl::StatusOr<Term> DrawWords(LowerContext& c, int64_t count, bool wide) {
  const OpSeed seed = {c.attr<int64_t>("seed"), c.attr<int64_t>("seed2")};
  TFN_ASSIGN_OR_RETURN(const Term state, c.Draw({DType::kUInt32, {6}}, [seed] {
    return Streams::Get().Next(seed);
  }));
  const Term bits = c.builder().Emit(
      TFN_OP_RANDOM_BITS,
      {prim::SliceAxis(state, 0, 0, 2), prim::SliceAxis(state, 0, 2, 4)}, {},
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

void SetRandomSeed(std::optional<int64_t> seed) { Streams::Get().Reset(seed); }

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
