// Ops that rotate, reverse or repeat lines, or trade space for batch.

#include <algorithm>
#include <numeric>

#include "core/ops/array/batching.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

absl::Status InferRoll(InferContext& c) {
  if (c.shape(0).rank() == 0) return InvalidArgument("cannot roll a scalar");
  if (c.shape(1).rank() > 1 || !c.shape(1).Intersect(c.shape(2))) {
    return InvalidArgument(
        "shift and axis must be scalars or vectors of one length, but have "
        "the shapes ",
        c.shape(1), " and ", c.shape(2));
  }
  return InferSameShape(c);
}

absl::Status LowerRoll(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dims axes, c.Ints(2));
  const Term shifts = prim::Reshape(c.input(1), {std::ssize(axes)});
  Term x = c.input(0);
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    TFN_ASSIGN_OR_RETURN(const int64_t axis, NormalizeAxis(axes[i], x.rank()));
    const int64_t size = x.dim(axis);
    if (size == 0) continue;
    if (const Tensor known = shifts.constant()) {
      const int64_t shift = (IntAt(known, i) % size + size) % size;
      if (shift == 0) continue;
      x = prim::Concat({prim::SliceAxis(x, axis, size - shift, shift),
                        prim::SliceAxis(x, axis, 0, size - shift)},
                       axis);
      continue;
    }
    const auto wrapped = [&](Term index) {
      return prim::Binary(TFN_OP_FLOOR_MOD, index,
                          prim::Like(index, static_cast<double>(size)));
    };
    x = LinesAt(x, axis,
                wrapped(prim::Iota(c.builder(), shifts.dtype(), size) -
                        wrapped(prim::SliceAxis(shifts, 0, i, 1))));
  }
  return c.Output(x);
}

void BatchRoll(BatchContext& c) {
  if (c.is_batched(2)) return c.RowByRow();
  if (!c.is_batched(1))
    return c.SetOutputs(
        c.Reapply({c.input(0), c.input(1), BatchAxes(c.input(2))}));
  const std::optional<Dims> axes = c.StaticInts(2);
  if (!axes) return c.RowByRow();
  const Value shifts =
      Reshape(c.input(1), c.WithRows(IntsConstant({std::ssize(*axes)})));
  Value x = c.Batched(0);
  for (int64_t i = 0; i < std::ssize(*axes); ++i) {
    const int64_t axis = BatchAxis((*axes)[i]);
    const Value size = Cast(SizeAlong(x, axis), shifts.dtype());
    const Value period = Maximum(size, Like(size, 1));
    const Value shift = FloorMod(Gather(shifts, Dims{i}, 1), period);
    x = Gather(x, FloorMod(Range(0, size, 1, size.dtype()) - shift, period),
               axis, 1);
  }
  c.SetOutput(x);
}

absl::Status InferReverseSequence(InferContext& c) {
  const int64_t sequence = c.attr<int64_t>("seq_dim");
  const int64_t batch = c.attr<int64_t>("batch_dim");
  const PartialShape& shape = c.shape(0);
  if (sequence == batch || std::min(sequence, batch) < 0 ||
      (shape.has_rank() && std::max(sequence, batch) >= shape.rank())) {
    return InvalidArgument("the sequence's axis ", sequence,
                           " and the batch's ", batch, " must be two axes of ",
                           shape, ", counted from the front");
  }
  TFN_ASSIGN_OR_RETURN(const PartialShape lengths, c.ShapeOfRank(1, 1));
  TFN_RETURN_IF_ERROR(
      MergeSizes(shape.dim(batch), lengths.dim(0),
                 "the size of the batch and the count of lengths")
          .status());
  return InferSameShape(c);
}

absl::Status LowerReverseSequence(LowerContext& c) {
  const int64_t batch = c.attr<int64_t>("batch_dim");
  int64_t sequence = c.attr<int64_t>("seq_dim");
  Dims order = AllAxes(std::ssize(c.output_shape()));
  std::swap(order[0], order[batch]);
  sequence = order[sequence];
  const Term x = prim::Transpose(c.input(0), order);
  const Dims shape = x.shape();
  const Term lengths = prim::Reshape(c.input(1), {shape[0], 1, 1});
  const Term steps =
      prim::Reshape(prim::Iota(c.builder(), lengths.dtype(), shape[sequence]),
                    {1, shape[sequence], 1});
  // A length that is negative or too great gives an index that fails.
  const Term sources =
      prim::Select(prim::Less(steps, lengths), lengths - 1 - steps,
                   prim::Select(prim::Less(lengths, prim::Like(lengths, 0)),
                                lengths, steps));
  const Term table = prim::Reshape(
      x, {shape[0], NumElements(DimsView(shape).subspan(1, sequence - 1)),
          shape[sequence], NumElements(DimsView(shape).subspan(sequence + 1))});
  return c.Output(prim::Transpose(
      prim::Reshape(prim::Gather(table, sources), shape), order));
}

void BatchReverseSequence(BatchContext& c) {
  const int64_t batch = c.attr<int64_t>("batch_dim");
  const int64_t sequence = c.attr<int64_t>("seq_dim");
  const Value x = SwapAxes(c.Batched(0), 1, batch + 1);
  const Value reversed = Apply(c.op(), {MergeRows(x), MergeRows(c.Batched(1))},
                               {{"seq_dim", sequence == 0 ? batch : sequence}});
  c.SetOutput(SwapAxes(Reshape(reversed, Shape(x)), 1, batch + 1));
}

// For SpaceToBatchND and, with `to_space`, for BatchToSpaceND.
absl::Status InferBlocks(InferContext& c, bool to_space) {
  TFN_ASSIGN_OR_RETURN(const PartialShape vector, c.ShapeOfRank(1, 1));
  const PartialShape& shape = c.shape(0);
  if (!c.shape(2).Intersect(PartialShape::Of({vector.dim(0), 2})) ||
      (shape.has_rank() &&
       shape.rank() <= std::max<int64_t>(vector.dim(0), 0))) {
    return InvalidArgument("a block shape of shape ", vector,
                           " and edges of shape ", c.shape(2),
                           " do not fit an input of shape ", shape);
  }
  const std::optional<Dims> block = c.Ints(1);
  const std::optional<Dims> edges = c.Ints(2);
  if (!block || !shape.has_rank())
    return c.Output(PartialShape::OfRank(shape.rank()));
  if (!CheckShape(*block).ok() || NumElements(*block) == 0)
    return InvalidArgument("the block shape cannot be ", ListText(*block));
  const auto misfit = [&] {
    return InvalidArgument("blocks of ", ListText(*block), " with the edges ",
                           ListText(edges.value_or(Dims())),
                           " do not fit an input of shape ", shape);
  };
  Dims dims = shape.dims();
  // The batch is scaled one way, and each spatial axis the other.
  const auto scale = [](int64_t& size, int64_t factor, bool up) {
    if (up) return !__builtin_mul_overflow(size, factor, &size);
    return std::exchange(size, size / factor) % factor == 0;
  };
  if (dims[0] != kUnknown && !scale(dims[0], NumElements(*block), !to_space))
    return misfit();
  for (size_t i = 0; i < block->size(); ++i) {
    int64_t& size = dims[i + 1];
    if (!edges) size = kUnknown;
    if (size == kUnknown) continue;
    const int64_t before = (*edges)[2 * i];
    const int64_t after = (*edges)[2 * i + 1];
    if (!CheckShape({before}).ok() || !CheckShape({after}).ok())
      return misfit();
    if (!to_space) size += before + after;
    if (!scale(size, (*block)[i], to_space)) return misfit();
    if (to_space) size -= before + after;
    if (size < 0) return misfit();
  }
  return c.Output(std::move(dims));
}

absl::Status LowerBlocks(LowerContext& c, bool to_space) {
  TFN_ASSIGN_OR_RETURN(const Dims block, c.Ints(1));
  TFN_ASSIGN_OR_RETURN(const Dims edges, c.Ints(2));
  const Term x = c.input(0);
  const int64_t count = std::ssize(block);
  const Dims batched = to_space ? x.shape() : c.output_shape();
  // The space with its edges, and the same as [N, H, block, W, block, rest].
  Dims padded = batched;
  padded[0] /= NumElements(block);
  Dims split = {padded[0]};
  Dims start(x.rank(), 0);
  Dims padding(3 * x.rank(), 0);
  Dims order(2 * count + 2);  // Of [block, block, N, H, W, rest] in `split`.
  for (int64_t i = 0; i < count; ++i) {
    padded[i + 1] *= block[i];
    split.insert(split.end(), {batched[i + 1], block[i]});
    start[i + 1] = padding[3 * i + 3] = edges[2 * i];
    padding[3 * i + 4] = edges[2 * i + 1];
    order[i] = 2 * i + 2;
    order[count + 1 + i] = 2 * i + 1;
  }
  split.push_back(NumElements(DimsView(batched).subspan(count + 1)));
  order.back() = 2 * count + 1;
  if (!to_space) {
    const Term space =
        prim::Pad(x, prim::Zeros(c.builder(), x.dtype(), {}), padding);
    return c.Output(prim::Reshape(
        prim::Transpose(prim::Reshape(space, split), order), batched));
  }
  Dims blocks;
  Dims back(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    blocks.push_back(split[order[i]]);
    back[order[i]] = i;
  }
  const Term space =
      prim::Reshape(prim::Transpose(prim::Reshape(x, blocks), back), padded);
  return c.Output(prim::Slice(space, start, c.output_shape()));
}

// One number stands for a square block.
Value ApplyBlocks(std::string_view op, const Value& x, const Value& block,
                  const Value& edges) {
  return Apply(op,
               {x, block.rank() == 0 ? Stack({block, block}) : block, edges});
}

Value Roll(const Value& x, const Aux& shift, const Aux& axis) {
  return Apply("Roll", {x, shift, axis});
}

Value ReverseSequence(const Value& x, const Aux& lengths, int64_t sequence_axis,
                      int64_t batch_axis) {
  return Apply("ReverseSequence", {x, lengths},
               {{"seq_dim", sequence_axis}, {"batch_dim", batch_axis}});
}

Value RepeatEvenly(const Value& x, const Value& count, int64_t axis) {
  Values multiples(x.rank() + 1, IntConstant(1));
  multiples[axis + 1] = count;
  const Value tiled = Tile(ExpandDims(x, axis + 1), Stack(multiples));
  TFN_RETURN_IF_ERROR(tiled.status());
  const Value size = SizeAlong(x, axis);
  const Value total =
      size.static_value() && count.static_value()
          ? IntConstant(x.shape().dim(axis) * IntAt(count.static_value(), 0))
          : size * count;
  const Value shape = Shape(x);
  return Reshape(
      tiled,
      Concat({Before(shape, axis), Stack({total}), From(shape, axis + 1)}, 0));
}

Value Repeat(const Value& input, const Aux& repeats,
             std::optional<int64_t> given) {
  const Value x =
      !given || input.rank() == 0 ? Reshape(input, Dims{-1}) : input;
  int64_t axis = given.value_or(0);
  if (!IsInteger(repeats.dtype()) && repeats.shape().num_elements() != 0)
    return TypeError("repeat: repeats must be integers, not ", repeats.dtype());
  if (repeats.rank() > 1) {
    return ValueError("repeat: repeats must be a scalar or a vector, but has ",
                      "the shape ", repeats.shape());
  }
  if (x.shape().has_rank()) {
    const absl::StatusOr<int64_t> along = NormalizeAxis(axis, x.rank());
    if (!along.ok()) return ValueError("repeat: ", along.status().message());
    axis = *along;
  }
  Value counts = CountsAsInt32(repeats);
  if (repeats.shape().num_elements() == 1 && x.shape().has_rank())
    return RepeatEvenly(x, Reshape(counts, Dims()), axis);
  if (repeats.rank() == 1 && repeats.shape().dim(0) != 1 &&
      !MergeSizes(repeats.shape().dim(0), x.shape().dim(axis), "").ok()) {
    return ValueError("repeat: repeats of shape ", repeats.shape(),
                      " do not fit axis ", axis, " of ", x.shape());
  }
  counts = BroadcastTo(counts, Stack({SizeAlong(x, axis)}));
  Value total = ReduceSum(counts);
  const Tensor known = repeats.static_value();
  const Dims numbers =
      known && known.num_elements() > 1 ? IntsOf(known) : Dims();
  const auto fits = [](int64_t n) {
    return n >= 0 && std::in_range<int32_t>(n);
  };
  if (!numbers.empty() && std::ranges::all_of(numbers, fits)) {
    total = IntConstant(std::reduce(numbers.begin(), numbers.end()));
  } else {
    TFN_RETURN_IF_ERROR(Require(GreaterEqual(counts, IntConstant(0)),
                                "repeat: repeats must not be negative"));
  }
  const Value ends = ExpandDims(Cumsum(counts, 0, false, false), 0);
  const Value sources =
      Apply("UpperBound", {ends, ExpandDims(Range(0, total, 1), 0)});
  return Gather(x, Squeeze(sources, {0}), axis);
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "Roll",
      .signature = "input: T, shift: Tshift, axis: Taxis -> output: T",
      .types = {{"Tshift", kIndices}, {"Taxis", kIndices}},
      .op_class = OpClass::kLinear,
      .infer = InferRoll,
      .lower = LowerRoll,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return Roll(c.grad(), -c.input(1), c.input(2)); });
          },
      .batch = BatchRoll,
  });
  RegisterOp({
      .name = "ReverseSequence",
      .signature = "input: T, seq_lengths: Tlen -> output: T",
      .types = {{"Tlen", kIndices}},
      .attrs = {{"seq_dim", AttrKind::kInt}, {"batch_dim", 0}},
      .op_class = OpClass::kLinear,
      .infer = InferReverseSequence,
      .lower = LowerReverseSequence,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return Apply(c.op(), {c.grad(), c.input(1)}, c.attrs());
            });
          },
      .batch = BatchReverseSequence,
  });
  for (const bool to_space : {false, true}) {
    RegisterOp({
        .name = to_space ? "BatchToSpaceND" : "SpaceToBatchND",
        .signature = to_space ? "input: T, block_shape: Tblock_shape, "
                                "crops: Tcrops -> output: T"
                              : "input: T, block_shape: Tblock_shape, "
                                "paddings: Tpaddings -> output: T",
        .types = {{"Tblock_shape", kIndices},
                  {to_space ? "Tcrops" : "Tpaddings", kIndices}},
        .op_class = OpClass::kLinear,
        .infer = [=](InferContext& c) { return InferBlocks(c, to_space); },
        .lower = [=](LowerContext& c) { return LowerBlocks(c, to_space); },
        .gradient =
            [=](GradientContext& c) {
              c.Add(0, [&] {
                return Apply(to_space ? "SpaceToBatchND" : "BatchToSpaceND",
                             {c.grad(), c.input(1), c.input(2)});
              });
            },
        .batch = [](BatchContext& c) { BatchTrailingAxes(c, 0, 1); },
    });
  }
  RegisterApi({.names = "tf.roll",
               .parameters = "input, shift, axis, name=None",
               .doc = "Moves the elements `shift` places on along `axis`, "
                      "wrapping around. Both may be lists.",
               .example = "tf.roll([1, 2, 3], 1, 0) -> [3, 1, 2]"},
              Roll);
  RegisterApi(
      {.names = "tf.reverse_sequence",
       .parameters =
           "input, seq_lengths, seq_axis=None, batch_axis=None or 0, name=None",
       .doc = "For each entry `i` of the batch, reverses the first "
              "`seq_lengths[i]` steps along `seq_axis`.",
       .example = "tf.reverse_sequence([[1, 2, 3]], [2], 1) -> [[2, 1, 3]]"},
      ReverseSequence);
  RegisterApi({.names = "tf.repeat",
               .parameters = "input, repeats, axis=None, name=None",
               .doc = "Repeats each slice along `axis`, or each element of the "
                      "flat input, by one count or its own.",
               .example = "tf.repeat([1, 2], [2, 1]) -> [1, 1, 2]"},
              Repeat);
  RegisterApi({.names = "tf.space_to_batch tf.nn.space_to_batch",
               .parameters = "input, block_shape, paddings, name=None",
               .doc = "Pads the axes after the first, and makes a batch entry "
                      "of each place in a block of them.",
               .example = "tf.space_to_batch([[1, 2, 3, 4]], [2], [[0, 0]]) -> "
                          "[[1, 3], [2, 4]]"},
              [](const Value& x, const Aux& block, const Aux& edges) {
                return ApplyBlocks("SpaceToBatchND", x, block, edges);
              });
  RegisterApi(
      {.names = "tf.space_to_batch_nd",
       .parameters = "input, block_shape, paddings, name=None",
       .doc = "As `space_to_batch`.",
       .example =
           "tf.space_to_batch_nd([[1, 2]], [2], [[0, 0]]) -> [[1], [2]]"},
      *FindOp("SpaceToBatchND"));
  RegisterApi({.names = "tf.batch_to_space",
               .parameters = "input, block_shape, crops, name=None",
               .doc = "The inverse of `space_to_batch`.",
               .example = "tf.batch_to_space([[1, 3], [2, 4]], [2], [[0, 0]]) "
                          "-> [[1, 2, 3, 4]]"},
              [](const Value& x, const Aux& block, const Aux& edges) {
                return ApplyBlocks("BatchToSpaceND", x, block, edges);
              });
});

}  // namespace
}  // namespace tfn
