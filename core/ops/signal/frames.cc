// Cuts signals into frames that overlap, and adds such frames up.

#include <numeric>
#include <optional>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/signal/signal.h"

namespace tfn {
namespace {

// Frames are made of whole blocks of this many samples.
Count BlockSize(const Count& length, const Count& step) {
  if (!length.known() || !step.known()) return 1;
  return std::gcd(*length.known(), *step.known());
}

// A row for each frame, with the numbers of its blocks. The pass `frames`
// turns a gather at these into a view.
Value BlocksOfFrames(const Count& frames, const Count& length,
                     const Count& step) {
  const Count block = BlockSize(length, step);
  return ExpandDims(frames.Range() * (step / block).value(), 1) +
         (length / block).Range();
}

const Registration kRegistration([] {
  RegisterApi(
      {.names = "tf.signal.frame",
       .parameters = "signal, frame_length, frame_step, pad_end=False, "
                     "pad_value: unless_zero = 0, axis=-1, name=None",
       .doc = "Replaces `axis` with two: a frame for each `frame_step`, and "
              "its `frame_length` elements. Frames that pass the end are left "
              "out, or with `pad_end` are filled with `pad_value`.",
       .example =
           "tf.signal.frame([1, 2, 3, 4, 5], 3, 2) -> [[1, 2, 3], [3, 4, 5]]"},
      [](const Value& signal, const Aux& frame_length, const Aux& frame_step,
         bool pad_end, const std::optional<Value>& pad_value,
         int64_t axis) -> Value {
        TFN_ASSIGN_OR_RETURN(const Count length,
                             Count::Checked(frame_length, "frame_length", 0));
        TFN_ASSIGN_OR_RETURN(const Count step,
                             Count::Checked(frame_step, "frame_step", 1));
        return Frames(signal, length, step, pad_end, pad_value, axis);
      });
  RegisterApi({.names = "tf.signal.overlap_and_add",
               .parameters = "signal, frame_step, name=None",
               .doc = "Adds up the frames in the last two axes, each "
                      "`frame_step` later than the one before.",
               .example = "tf.signal.overlap_and_add([[1, 2, 3], [3, 4, 5]], "
                          "2) -> [1, 2, 6, 4, 5]"},
              [](const Value& signal, const Aux& frame_step) -> Value {
                TFN_ASSIGN_OR_RETURN(
                    const Count step,
                    Count::Checked(frame_step, "frame_step", 1));
                return OverlapAndAdd(signal, step);
              });
});

}  // namespace

Value Frames(const Value& signal, const Count& length, const Count& step,
             bool pad_end, const std::optional<Value>& fill, int64_t axis) {
  TFN_RETURN_IF_ERROR(CheckLeastRank(signal, axis < 0 ? -axis : axis + 1,
                                     absl::StrCat("framing axis ", axis)));
  const Count samples = Count::Along(signal, axis);
  const Count frames = pad_end ? (samples + step - 1) / step
                               : Max((samples - length) / step + 1, 0);
  const Count block = BlockSize(length, step);
  const Count blocks =
      (pad_end ? Max((frames - 1) * step + length, 0) : samples) / block;
  const Value split = Reshape(
      Resized(signal, axis, blocks * block, pad_end ? fill : std::nullopt),
      ShapeWith(signal, axis, 1, {blocks, block}));
  return Reshape(Gather(split, BlocksOfFrames(frames, length, step),
                        axis < 0 ? axis - 1 : axis),
                 ShapeWith(signal, axis, 1, {frames, length}));
}

Value OverlapAndAdd(const Value& frames, const Count& step) {
  TFN_RETURN_IF_ERROR(CheckLeastRank(frames, 2, "overlap_and_add"));
  const Count count = Count::Along(frames, -2);
  const Count length = Count::Along(frames, -1);
  const Count samples = Max((count - 1) * step + length, 0);
  const Value shape = ShapeWith(frames, -2, 2, {samples});
  if (step.known() && step.known() == length.known())
    return Reshape(frames, shape);

  // Each block of each signal is a segment.
  const Count signals(ReduceProd(Before(Shape(frames), -2)));
  const Count block = BlockSize(length, step);
  const Count blocks = samples / block;
  const Value starts = signals.Range() * blocks.value();
  const Value ids =
      Reshape(starts, Dims{-1, 1, 1}) + BlocksOfFrames(count, length, step);
  const Value data =
      Reshape(frames, VectorOf({signals, count, length / block, block}));
  return Reshape(UnsortedSegmentSum(data, ids, (signals * blocks).value()),
                 shape);
}

}  // namespace tfn
