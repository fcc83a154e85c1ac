#include "core/ops/random/batching.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/ops/array/batching.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/random/stateless.h"

namespace tfn {
namespace {

using V = const Value&;

// An op takes one key, so for a key in each row Philox is written out in
// element-wise ops, which fuse. Each word of 32 bits is held in a uint64.

Value LowBits(V x, int bits) {
  return Apply("BitwiseAnd", {x, Like(x, std::ldexp(1, bits) - 1)});
}
Value Low(V x) { return LowBits(x, 32); }
Value High(V x) { return Apply("RightShift", {x, Like(x, 32)}); }
Value Xor(V x, V y) { return Apply("BitwiseXor", {x, y}); }
Value FromWords(V low, V high) { return high * 0x1p32 + low; }
Value AsUnsigned(V x) { return Cast(Cast(x, DType::kInt64), DType::kUInt64); }

// x[..., index].
Value Part(V x, int64_t index) {
  using enum Subscript::Kind;
  return GetItem(x, {Subscript{kEllipsis}, Subscript{kIndex, index}});
}

// x[:, :count].
Value Leading(V x, V count) {
  return GetItem(x, {Subscript{}, Subscript{.stop = count}});
}

// One block, for a key and the two halves of a counter, which broadcast.
std::array<Value, 4> Philox(V key, V low, V high) {
  std::array<Value, 4> x = {Low(low), High(low), Low(high), High(high)};
  const std::array<Value, 2> first = {Low(key), High(key)};
  for (int round = 0; round < 10; ++round) {
    const Value a = x[0] * 0xD2511F53;
    const Value b = x[2] * 0xCD9E8D57;
    x = {Xor(Xor(High(b), x[1]), Low(first[0] + round * 0x9E3779B9p0)), Low(b),
         Xor(Xor(High(a), x[3]), Low(first[1] + round * 0xBB67AE85p0)), Low(a)};
  }
  return x;
}

// The rest give `count` numbers for each row of an op that DrawAt applies.

Value Words(const BatchContext& c, V count) {
  const Value blocks = FloorDiv(count + 3, Like(count, 4));
  const Value index = AsUnsigned(Range(0, blocks, 1));
  const Value key = Reshape(c.Batched(1), c.WithRows(IntsConstant({1})));
  const Value counter = ExpandDims(c.Batched(2), 1);
  const Value low = Part(counter, 0) + index;
  const Value high = Part(counter, 1) + Cast(Less(low, index), DType::kUInt64);
  const Value words = Stack(Philox(key, low, high), 2);
  return Leading(Reshape(words, Stack({c.rows(), blocks * 4})), count);
}

Value InPairs(const BatchContext& c, V x, V count) {
  return Reshape(x, Stack({c.rows(), count, IntConstant(2)}));
}

Value Uniform(const BatchContext& c, V count, DType dtype) {
  const auto fraction = [](V words, int bits, DType real) {
    return Cast(Cast(LowBits(words, bits), DType::kInt32), real) *
           std::ldexp(1, -bits);
  };
  if (dtype != DType::kFloat64)
    return fraction(Words(c, count), FractionBitsOf(dtype), DType::kFloat32);
  const Value words = InPairs(c, Words(c, count * 2), count);
  return fraction(Part(words, 0), 20, dtype) +
         Cast(Part(words, 1), dtype) * 0x1p-52;
}

Value Normal(const BatchContext& c, V count, DType dtype) {
  const Value pairs = FloorDiv(count + 1, Like(count, 2));
  const DType real = dtype == DType::kFloat64 ? dtype : DType::kFloat32;
  const Value uniform = InPairs(c, Uniform(c, pairs * 2, real), pairs);
  const Value first = Maximum(Part(uniform, 0), Like(uniform, kLeastUniform));
  const Value radius = Sqrt(Log(first) * -2);
  const Value angle = Part(uniform, 1) * (2 * std::numbers::pi);
  const Value both = Stack({Sin(angle) * radius, Cos(angle) * radius}, 2);
  return Leading(Reshape(both, Stack({c.rows(), pairs * 2})), count);
}

Value AllBits(const BatchContext& c, V count, DType dtype) {
  if (SizeOf(dtype) == 4) return Words(c, count);
  const Value words = InPairs(c, Words(c, count * 2), count);
  return FromWords(Part(words, 0), Part(words, 1));
}

// The uint64 matrix `bits`, brought between each row's bounds, which are the
// last two inputs. An empty range divides by zero, which fails.
Value Between(const BatchContext& c, V bits) {
  const Value low = c.Aligned(c.num_inputs() - 2, 1);
  const Value high = Maximum(c.Aligned(c.num_inputs() - 1, 1), low);
  return AsUnsigned(low) + FloorMod(bits, AsUnsigned(high) - AsUnsigned(low));
}

Value Integers(const BatchContext& c, V count, DType dtype) {
  return Between(c, AllBits(c, count, dtype));
}

// The elements in the shape at input 0.
Value CountOf(const BatchContext& c) {
  return Cast(ReduceProd(c.input(0)), DType::kInt32);
}

DType OutputDType(const BatchContext& c) { return c.node().outputs[0].dtype; }

// Sets the output from a matrix, with each row in the shape at input 0.
void SetShaped(BatchContext& c, V flat) {
  c.SetOutput(Reshape(Cast(flat, OutputDType(c)), c.WithRows(c.input(0))));
}

void BatchDrawAt(BatchContext& c,
                 Value (*draw)(const BatchContext&, V, DType)) {
  // Only the op itself can check an algorithm that is not known yet.
  if (c.is_batched(0) || !c.row_info(3).constant) return c.RowByRow();
  SetShaped(c, draw(c, CountOf(c), OutputDType(c)));
}

// Random int64s, from the stream that the op draws from.
Value StreamBits(const BatchContext& c, V shape) {
  using Limits = std::numeric_limits<int64_t>;
  return Apply("RandomUniformInt",
               {shape, IntConstant(Limits::min()), IntConstant(Limits::max())},
               c.attrs());
}

}  // namespace

void BatchDraw(BatchContext& c) {
  if (c.is_batched(0)) return c.RowByRow();
  Values inputs(c.inputs().begin(), c.inputs().end());
  if (!c.is_batched_from(1)) {
    inputs[0] = c.WithRows(inputs[0]);
    return c.SetOutputs(c.Reapply(inputs));
  }
  // The rows come out after the axes of the shape.
  const int64_t axis = inputs[0].shape().dim(0);
  if (axis == kUnknown) return c.RowByRow();
  const absl::StatusOr<Values> drawn = c.Reapply(inputs);
  c.SetOutput(drawn.ok() ? MoveAxis((*drawn)[0], axis, 0) : drawn.status());
}

void BatchUniformInt(BatchContext& c) {
  if (c.is_batched(0) || !c.is_batched_from(1)) return BatchDraw(c);
  const Value bits = StreamBits(c, Stack({c.rows(), CountOf(c)}));
  SetShaped(c, Between(c, AsUnsigned(bits)));
}

void BatchMultinomial(BatchContext& c) {
  if (c.is_batched_from(0)) return BatchFirstAxis()(c);
  const Value &logits = c.input(0), &count = c.input(1);
  const absl::StatusOr<Values> drawn = c.Reapply({logits, count * c.rows()});
  if (!drawn.ok()) return c.SetOutputs(drawn);
  const Value shape = Stack({SizeAlong(logits, 0), c.rows(), count});
  c.SetOutput(MoveAxis(Reshape((*drawn)[0], shape), 1, 0));
}

// Sorts by random keys, as the op does.
void BatchShuffle(BatchContext& c) {
  const Value x = StopGradient(c.input(0));
  if (c.row_rank(0) == 0) return c.SetOutput(0, x, c.is_batched(0));
  const int axis = c.is_batched(0) ? 1 : 0;
  const Value count = SizeAlong(x, axis);
  const absl::StatusOr<Values> sorted =
      ApplyN("TopKV2", {StreamBits(c, Stack({c.rows(), count})), count});
  if (!sorted.ok()) return c.SetOutputs(sorted);
  c.SetOutput(Gather(x, (*sorted)[1], axis, axis));
}

void BatchKeyCounter(BatchContext& c) {
  const Value seed =
      AsUnsigned(Reshape(c.input(0), c.WithRows(IntsConstant({2}))));
  const std::array<Value, 4> mixed = Philox(
      Constant(Tensor::Scalar(kSeedMixer)), Part(seed, 0), Part(seed, 1));
  const Value upper = FromWords(mixed[2], mixed[3]);
  c.SetOutputs(Values{ExpandDims(FromWords(mixed[0], mixed[1]), 1),
                      Stack({ZerosLike(upper), upper}, 1)});
}

void BatchStatelessUniform(BatchContext& c) { BatchDrawAt(c, Uniform); }
void BatchStatelessNormal(BatchContext& c) { BatchDrawAt(c, Normal); }
void BatchStatelessFullInt(BatchContext& c) { BatchDrawAt(c, AllBits); }
void BatchStatelessUniformInt(BatchContext& c) { BatchDrawAt(c, Integers); }

}  // namespace tfn
