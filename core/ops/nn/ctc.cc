// The loss of connectionist temporal classification.
//
// A path spells its labels by walking through states: a blank, the first label,
// a blank, and so on to a last blank. In each frame it stays, moves on by one,
// or skips the blank between two different labels. A loop over the frames sums
// the probabilities of all paths to each state, in logarithms. Its gradients
// are those of the loop.

#include <limits>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/list/tensor_array.h"
#include "core/ops/nn/nn.h"

namespace tfn {
namespace {

// Stands for log(0). Unlike an infinity, it gives no NaN in a difference.
constexpr double kImpossible = -1e30;

Value PadStates(const Value& x, int64_t before, int64_t after,
                const Value& fill) {
  return Pad(
      x, Constant(TensorOfInts(DType::kInt32, {2, 2}, {0, 0, before, after})),
      fill);
}

// For each state of [batch, states], what `x` has `count` states earlier.
Value Earlier(const Value& x, int64_t count, const Value& fill) {
  return GetItem(PadStates(x, count, 0, fill),
                 {Subscript{}, Subscript{.stop = -count}});
}

Value LogSumExp(ValueSpan terms) {
  Value top = terms[0];
  for (const Value& term : terms.subspan(1)) top = Maximum(top, term);
  top = StopGradient(top);
  Values shares;
  for (const Value& term : terms) shares.push_back(Exp(term - top));
  return top + Log(AddN(shares));
}

// Whether each of `count` places is within each length, as [batch, count].
Value IsWithin(const Value& lengths, const Value& count) {
  return Less(Range(0, count, 1), ExpandDims(lengths, 1));
}

// The class that each state emits, as [batch, states].
Value ClassesOfStates(const Value& labels, const Value& lengths,
                      const Value& blank) {
  const Value count = SizeAlong(labels, 1);
  const Value used = Select(IsWithin(lengths, count), labels, blank);
  const Value pairs = Stack({Fill(Shape(used), blank), used}, 2);
  return PadStates(Reshape(pairs, Stack({SizeAlong(used, 0), count * 2})), 0, 1,
                   blank);
}

// `logits` are [batch, frames, classes], and the rest are int32.
Value LogLikelihood(const Value& labels, const Value& logits,
                    const Value& label_length, const Value& logit_length,
                    const Value& blank) {
  const Value impossible = Like(logits, kImpossible);
  const Value classes = ClassesOfStates(labels, label_length, blank);
  const Value states = SizeAlong(classes, 1);
  const Value may_skip = NotEqual(classes, Earlier(classes, 2, blank));
  const Value is_running = IsWithin(logit_length, SizeAlong(logits, 1));

  // Frames beyond the length may hold anything, NaN included.
  const Value logs = LogSoftmax(Select(ExpandDims(is_running, 2), logits, 0));
  Value emitted = Transpose(Gather(logs, classes, 2, 1), Dims{1, 0, 2});
  emitted =
      Select(LogicalOr(Less(emitted, impossible),
                       LogicalNot(IsWithin(label_length * 2 + 1, states))),
             impossible, emitted);

  // The greatest state's logarithm is moved into `total` in each frame, so that
  // the states keep their digits however long the sequence is.
  const auto step = [&](ValueSpan state,
                        ValueSpan frame) -> absl::StatusOr<Values> {
    const Value& paths = state[0];
    const Value& total = state[1];
    const Value next =
        frame[0] + LogSumExp({paths, Earlier(paths, 1, impossible),
                              Select(may_skip, Earlier(paths, 2, impossible),
                                     impossible)});
    const Value top = StopGradient(ReduceMax(next, 1));
    return Values{
        Select(ExpandDims(frame[1], 1), next - ExpandDims(top, 1), paths),
        Select(frame[1], total + top, total)};
  };
  const Value batch = SizeAlong(emitted, 1);
  const Value start =
      BroadcastTo(Select(Equal(Range(0, states, 1), IntConstant(0)),
                         Like(logits, 0), impossible),
                  Stack({batch, states}));
  TFN_ASSIGN_OR_RETURN(
      const Values end,
      Fold(step, {emitted, Transpose(is_running)},
           Values{start, Zeros(Stack({batch}), logits.dtype())}, false));

  // A path ends in the last label, or in the blank after it.
  const Value last = label_length * 2;
  return end[1] +
         LogSumExp({Gather(end[0], last, 1, 1),
                    Gather(Earlier(end[0], 1, impossible), last, 1, 1)});
}

// Values that are not known yet are checked by the gathers that use them.
absl::Status CheckKnownLabels(const Value& labels, const Value& lengths,
                              int64_t classes) {
  const Tensor counts = lengths.static_value();
  const Tensor known = labels.static_value();
  const int64_t width = labels.shape().dim(1);
  if (!counts || width == kUnknown) return absl::OkStatus();
  for (int64_t i = 0; i < counts.num_elements(); ++i) {
    const int64_t count = IntAt(counts, i);
    if (count < 0 || count > width) {
      return InvalidArgument("ctc_loss: label_length must be in [0, ", width,
                             "], but is ", count, " for sequence ", i);
    }
    for (int64_t j = 0; known && classes != kUnknown && j < count; ++j) {
      const int64_t label = IntAt(known, i * width + j);
      if (label >= 0 && label < classes) continue;
      return InvalidArgument("ctc_loss: labels must be in [0, ", classes,
                             "), but sequence ", i, " has ", label);
    }
  }
  return absl::OkStatus();
}

Value CtcLoss(const Aux& labels, const Value& logits, const Aux& label_length,
              const Aux& logit_length, bool logits_time_major,
              int64_t blank_index) {
  TFN_RETURN_IF_ERROR(StatusOf({labels, logits, label_length, logit_length}));
  if (!IsFloat(logits.dtype()) || !IsInteger(labels.dtype()) ||
      !IsInteger(label_length.dtype()) || !IsInteger(logit_length.dtype())) {
    return InvalidArgument(
        "ctc_loss needs logits of floats, and labels and lengths of integers");
  }
  const std::optional<PartialShape> shape =
      logits.shape().Intersect(PartialShape::OfRank(3));
  if (!shape) {
    return ValueError("ctc_loss: logits must have rank 3, but have the shape ",
                      logits.shape());
  }
  const int64_t classes = shape->dim(2);
  if (classes != kUnknown &&
      (blank_index < -classes || blank_index >= classes)) {
    return ValueError("ctc_loss: blank_index ", blank_index, " is none of the ",
                      classes, " classes");
  }
  std::optional<PartialShape> batch =
      Dims{shape->dim(logits_time_major ? 1 : 0)};
  for (const Value& lengths : {label_length, logit_length}) {
    if (batch) batch = batch->Intersect(lengths.shape());
  }
  if (!batch || !labels.shape().Intersect(Dims{batch->dim(0), kUnknown})) {
    return InvalidArgument("ctc_loss: logits of shape ", logits.shape(),
                           " do not fit labels of shape ", labels.shape(),
                           " and lengths of shapes ", label_length.shape(),
                           " and ", logit_length.shape());
  }
  TFN_RETURN_IF_ERROR(CheckKnownLabels(labels, label_length, classes));

  const auto with_rank = [](const Value& x, int64_t rank) {
    return x.rank() == rank ? x : EnsureShape(x, PartialShape::OfRank(rank));
  };
  Value wide = Widen(with_rank(logits, 3));
  if (logits_time_major) wide = Transpose(wide, Dims{1, 0, 2});
  Value blank = CountsAsInt32(IntConstant(blank_index));
  if (blank_index < 0) blank = blank + SizeAlong(wide, 2);
  const Value loss =
      -LogLikelihood(with_rank(CountsAsInt32(labels), 2), wide,
                     with_rank(CountsAsInt32(label_length), 1),
                     with_rank(CountsAsInt32(logit_length), 1), blank);
  return Cast(Select(Greater(loss, Like(loss, -kImpossible / 2)),
                     Like(loss, std::numeric_limits<double>::infinity()), loss),
              logits.dtype());
}

const Registration kRegistration([] {
  RegisterApi(
      {.names = "tf.nn.ctc_loss",
       .parameters = "labels, logits, label_length, logit_length, "
                     "logits_time_major=True, unique: ignored = None, "
                     "blank_index=None or 0, name=None",
       .doc = "For each sequence, minus the logarithm of the probability that "
              "its frames spell its labels, once repeats are merged and blanks "
              "dropped.\n\n`labels` is [batch, labels], and `logits` is "
              "[frames, batch, classes], or without `logits_time_major` "
              "[batch, frames, classes]. Labels that the frames cannot spell "
              "have an infinite loss and a gradient of 0. `unique` only speeds "
              "TensorFlow up, and is not needed.",
       .example =
           "tf.nn.ctc_loss([[1]], tf.zeros([2, 1, 2]), [1], [2]) -> [0.2877]"},
      CtcLoss);
});

}  // namespace
}  // namespace tfn
