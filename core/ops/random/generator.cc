// What tf.random.Generator does. Its state is an int64 variable of Philox's
// counter, low half first, and then its key. A draw reads that, and moves the
// counter on by 256 blocks for each element.

#include <array>
#include <random>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/random/distributions.h"
#include "core/ops/random/rejection.h"
#include "core/ops/random/stateless.h"

namespace tfn {
namespace {

constexpr int64_t kStateSize = 3;
constexpr double kBlocksPerElement = 256;

absl::Status CheckStateVariable(const InferContext& c) {
  const ValueInfo& handle = c.input(0);
  if ((handle.inner != DType::kInvalid && handle.inner != DType::kInt64) ||
      !handle.shape.Intersect(Dims{kStateSize})) {
    return InvalidArgument("a generator's state must be int64[3], but is ",
                           handle.inner, handle.shape);
  }
  return CheckAlgorithm(c, 1);
}

absl::StatusOr<Term> ReadState(LowerContext& c) {
  TFN_RETURN_IF_ERROR(c.Static(1).status());
  TFN_ASSIGN_OR_RETURN(const Term state, c.ReadVariable(0));
  if (state.type() == Type{DType::kInt64, {kStateSize}}) return state;
  return InvalidArgument("a generator's state must be int64[3], but is ",
                         state.type().ToString());
}

// Writes `state`, moved on by a uint64 number of elements.
absl::Status Advance(LowerContext& c, Term state, Term elements) {
  const auto only = [&](int index, Term x) {
    return x * c.builder().Constant(
                   Tensor::Vector<uint64_t>({index == 0, index == 1, 0}));
  };
  const Term words = prim::Cast(state, DType::kUInt64);
  const Term blocks = elements * kBlocksPerElement;
  const Term carry =
      prim::Cast(prim::Less(prim::SliceAxis(words, 0, 0, 1) + blocks, blocks),
                 DType::kUInt64);
  return c.WriteVariable(
      0, prim::Cast(words + only(0, blocks) + only(1, carry), DType::kInt64));
}

// One skip for all rows, each of which starts where the one before it ends.
void BatchReadAndSkip(BatchContext& c) {
  if (c.is_batched(0) || c.is_batched(1)) return c.RowByRow();
  const Value elements = Cast(c.Batched(2), DType::kInt64);
  const absl::StatusOr<Values> first = c.Reapply(
      {c.input(0), c.input(1), Cast(ReduceSum(elements), DType::kUInt64)});
  if (!first.ok()) return c.SetOutputs(first);
  const auto word = [&](int64_t i) {
    return Cast(GetItem((*first)[0], IntConstant(i)), DType::kUInt64);
  };
  const Value blocks = Cast(Cumsum(elements, 0, true, false), DType::kUInt64) *
                       kBlocksPerElement;
  const Value low = word(0) + blocks;
  const Value high = word(1) + Cast(Less(low, blocks), DType::kUInt64);
  c.SetOutput(Cast(Stack({low, high, BroadcastTo(word(2), Shape(low))}, 1),
                   DType::kInt64));
}

absl::Status LowerBinomial(LowerContext& c) {
  const Term counts = c.input(3);
  const Term probs = c.input(4);
  TFN_ASSIGN_OR_RETURN(const Term state, ReadState(c));
  c.SetOutput(
      0, SampleBinomial(StreamTerms::Of(prim::SliceAxis(state, 0, 2, 1), state),
                        {c.output_dtype(), c.output_shape()}, counts, probs));
  // TensorFlow skips 50 elements for each sample, and 3 samples more for each
  // pair of parameters.
  TFN_ASSIGN_OR_RETURN(const PartialShape pairs,
                       Broadcast(counts.shape(), probs.shape()));
  const uint64_t skipped =
      50 * (NumElements(c.output_shape()) + 3 * pairs.num_elements());
  return Advance(c, state, c.builder().Constant(Tensor::Scalar(skipped)));
}

// One draw for all rows. Parameters that differ by row take its whole shape,
// since they must end it.
void BatchBinomial(BatchContext& c) {
  const int64_t rank = c.row_shape(2).dim(0);
  if (c.is_batched(0) || c.is_batched(1) || c.is_batched(2) || rank == kUnknown)
    return c.RowByRow();
  Values inputs(c.inputs().begin(), c.inputs().end());
  inputs[2] = c.WithRows(inputs[2]);
  for (const int i : {3, 4}) {
    if (c.is_batched(i)) inputs[i] = BroadcastTo(c.Aligned(i, rank), inputs[2]);
  }
  c.SetOutputs(c.Reapply(inputs));
}

Value Skip(const Value& handle, const Value& elements) {
  return Apply("RngReadAndSkip",
               {handle, IntConstant(kPhilox), Cast(elements, DType::kUInt64)});
}

// Takes the place for a draw of this shape.
KeyCounter Reserve(const Value& handle, const Value& shape) {
  const Value state = Cast(Skip(handle, ReduceProd(shape)), DType::kUInt64);
  return {From(state, 2), Before(state, 2)};
}

Value Normal(std::string_view op, const Value& handle, const Value& shape,
             const Value& mean, const Value& stddev) {
  TFN_RETURN_IF_ERROR(StatusOf({mean, stddev}));
  return DrawAt(Reserve(handle, shape), op, shape, mean.dtype()) * stddev +
         mean;
}

Value FullIntegers(const Aux& handle, const Aux& shape, DType dtype) {
  return DrawAt(Reserve(handle, shape), "StatelessRandomUniformFullIntV2",
                shape, dtype);
}

Value NewKeys(const Aux& handle, const Value& count) {
  return FullIntegers(handle, Stack({count}), DType::kInt64);
}

absl::StatusOr<Values> SplitStates(const Aux& handle, int64_t count) {
  const Value keys = NewKeys(handle, IntConstant(count));
  return Unstack(Stack({ZerosLike(keys), ZerosLike(keys), keys}, 1), count, 0);
}

// `x` as int64, if it can have this shape.
Value StatePart(std::string_view name, const Value& x, const Dims& shape) {
  if (!x.shape().Intersect(shape)) {
    return ValueError("a generator's ", name, " needs the shape ",
                      ShapeText(shape), ", but has ", x.shape());
  }
  return EnsureShape(Cast(x, DType::kInt64), shape);
}

// The first numbers of the seed, after as many zeros as are needed.
Value StateOfSeed(const Aux& seed) {
  const Value given =
      Before(Reshape(Cast(seed, DType::kInt64), Dims{-1}), kStateSize);
  const Value padded =
      Concat({Zeros(Dims{kStateSize}, DType::kInt64), given}, 0);
  return EnsureShape(From(padded, -kStateSize), Dims{kStateSize});
}

Value StateOfEntropy() {
  std::random_device source;
  std::array<int64_t, kStateSize> state;
  for (int64_t& word : state)
    word = static_cast<int64_t>(uint64_t{source()} << 32 | source());
  return Constant(Tensor::Vector<int64_t>(state));
}

void DefineOps() {
  RegisterOp({
      .name = "RngReadAndSkip",
      .signature =
          "resource: resource, alg: int32, delta: uint64 -> value: int64",
      .effect = Effect::kWrites,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(CheckStateVariable(c));
        TFN_RETURN_IF_ERROR(c.CheckScalar(2));
        return c.Output(Dims{kStateSize});
      },
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Term state, ReadState(c));
        c.SetOutput(0, state);
        return Advance(c, state, c.input(2));
      },
      .batch = BatchReadAndSkip,
  });
  RegisterOp({
      .name = "StatefulRandomBinomial",
      .signature = "resource: resource, algorithm: int64, shape: S, counts: T, "
                   "probs: T -> output: dtype",
      .types = {{"S", kIndices}, {"T", kCounts & kFloats}, {"dtype", kCounts}},
      .attrs = {{"dtype", DType::kInt64}},
      .effect = Effect::kWrites,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(CheckStateVariable(c));
        return InferSamples(c, 2, 3);
      },
      .lower = LowerBinomial,
      .gradient = NoGradient,
      .batch = BatchBinomial,
  });
}

// Those that draw take the handle of the state first.
const Registration kRegistration([] {
  DefineOps();
  RegisterBuilder("generator_state", [](const Aux& state) {
    return StatePart("state", state, {kStateSize});
  });
  RegisterBuilder("generator_state_of_seed", StateOfSeed);
  RegisterBuilder("generator_state_of_entropy", StateOfEntropy);
  RegisterBuilder(
      "generator_state_of_key_counter", [](const Aux& key, const Aux& counter) {
        return Concat({StatePart("counter", counter, {kStateSize - 1}),
                       Stack({StatePart("key", key, {})})},
                      0);
      });
  RegisterBuilder("generator_skip", [](const Aux& handle, const Aux& delta) {
    return Skip(handle, delta);
  });
  RegisterBuilder(
      "generator_normal",
      [](const Aux& handle, const Aux& shape, const Convertible& mean,
         const Convertible& stddev, DType dtype) {
        return Normal("StatelessRandomNormalV2", handle, shape, mean.As(dtype),
                      stddev.As(dtype));
      });
  RegisterBuilder(
      "generator_truncated_normal",
      [](const Aux& handle, const Aux& shape, const Convertible& mean,
         const Convertible& stddev, DType dtype) {
        return Normal("StatelessTruncatedNormalV2", handle, shape,
                      mean.As(dtype), stddev.As(dtype));
      });
  RegisterBuilder("generator_uniform",
                  [](const Aux& handle, const Aux& shape,
                     const std::optional<Convertible>& minval,
                     const std::optional<Convertible>& maxval, DType dtype) {
                    return UniformAt([&] { return Reserve(handle, shape); },
                                     "uniform", shape, minval, maxval, dtype);
                  });
  RegisterBuilder("generator_uniform_full_int", FullIntegers);
  RegisterBuilder(
      "generator_binomial",
      [](const Aux& handle, const Aux& shape, const Convertible& counts,
         const Convertible& probs, DType dtype) {
        const Value chances = probs.Preferably();
        return Apply("StatefulRandomBinomial",
                     {handle, Constant(Tensor::Scalar(kPhilox)), shape,
                      counts.Preferably(chances.dtype()), chances},
                     {{"dtype", dtype}});
      });
  RegisterBuilder("generator_make_seeds",
                  [](const Aux& handle, const Aux& count) {
                    const Value keys = NewKeys(handle, count);
                    return Stack({keys, ZerosLike(keys)});
                  });
  RegisterBuilder("generator_split", SplitStates);
});

}  // namespace
}  // namespace tfn
