// The functions that pick boxes.

#include <cmath>

#include "core/ops/control/row_loop.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

// The inputs of the versions from V3 on.
Values InputsOf(const Convertible& boxes, const Convertible& scores,
                const Convertible& max_output_size, ValueSpan thresholds) {
  const bool is_half =
      boxes.own_dtype == DType::kFloat16 || scores.own_dtype == DType::kFloat16;
  const DType dtype = is_half ? DType::kFloat16 : DType::kFloat32;
  Values inputs = {boxes.TensorOr(dtype), scores.TensorOr(dtype),
                   max_output_size.TensorOr(DType::kInt32)};
  const bool is_soft = thresholds.size() == 3;
  for (const Value& threshold : thresholds) {
    inputs.push_back(
        IsComplex(threshold.dtype())
            ? TypeError("non_max_suppression: a threshold cannot be complex")
            : Cast(threshold, is_soft ? dtype : DType::kFloat32));
  }
  return inputs;
}

// Applies NonMaxSuppressionV4 to each image of a batch, on one leading axis.
absl::StatusOr<Values> PaddedForEach(const Values& inputs) {
  TFN_ASSIGN_OR_RETURN(RowLoop loop,
                       RowLoop::New({inputs[0], inputs[1]}, false));
  TFN_RETURN_IF_ERROR(
      loop.DeclareResults({TensorSpec{DType::kInt32, PartialShape::OfRank(1)},
                           TensorSpec{DType::kInt32, PartialShape::Scalar()}}));
  TFN_ASSIGN_OR_RETURN(
      const Values last,
      While([&](ValueSpan state) { return loop.HasNext(state); },
            [&](ValueSpan state) -> absl::StatusOr<Values> {
              TFN_ASSIGN_OR_RETURN(Values one, loop.Rows(state));
              one.insert(one.end(), inputs.begin() + 2, inputs.end());
              TFN_ASSIGN_OR_RETURN(const Values results,
                                   ApplyN("NonMaxSuppressionV4", one,
                                          {{"pad_to_max_output_size", true}}));
              return loop.NextState(state, results);
            },
            loop.InitialState()));
  return loop.StackResults(last);
}

absl::StatusOr<Values> Padded(const Convertible& given_boxes,
                              const Convertible& given_scores,
                              const Convertible& max_output_size,
                              const Aux& iou_threshold,
                              const Aux& score_threshold, bool pads,
                              bool sorted_input) {
  Values inputs = InputsOf(given_boxes, given_scores, max_output_size,
                           {iou_threshold, score_threshold});
  TFN_RETURN_IF_ERROR(StatusOf(inputs));
  const Value boxes = Cast(inputs[0], DType::kFloat32);
  Value scores = Cast(inputs[1], DType::kFloat32);
  if (!pads && boxes.rank() > 2) {
    return ValueError("non_max_suppression_padded: a batch of shape ",
                      boxes.shape(), " needs pad_to_max_output_size=True");
  }
  const Value count = SizeAlong(boxes, -2);
  const Value counts = LogicalAnd(ReduceAny(Greater(boxes, Like(boxes, 0)), -1),
                                  Greater(scores, inputs[4]));
  if (sorted_input) scores = -Cast(Range(0, count, 1), DType::kFloat32);
  inputs[4] = Like(scores, -INFINITY);
  inputs[0] = boxes;
  inputs[1] = Select(counts, scores, inputs[4]);
  // Here an overlap that equals the threshold rules a box out too.
  inputs[3] = inputs[3] * std::nextafter(1.0f, 0.0f);
  if (!pads || boxes.rank() == 2) {
    return ApplyN("NonMaxSuppressionV4", inputs,
                  {{"pad_to_max_output_size", pads}});
  }
  const Value batch = Before(Shape(boxes), -2);
  const Value images = ReduceProd(batch);
  inputs[0] = Reshape(boxes, Stack({images, count, IntConstant(4)}));
  inputs[1] = Reshape(inputs[1], Stack({images, count}));
  TFN_ASSIGN_OR_RETURN(const Values results, PaddedForEach(inputs));
  return Values{Reshape(results[0], Concat({batch, Stack({inputs[2]})}, 0)),
                Reshape(results[1], batch)};
}

const Registration kRegistration([] {
  RegisterApi(
      {.names = "tf.image.non_max_suppression",
       .parameters = "boxes, scores, max_output_size, iou_threshold=0.5, "
                     "score_threshold=-math.inf, name=None",
       .doc = "The indices of boxes that score above `score_threshold`, best "
              "first.\n\nA box is left out if its intersection with a chosen "
              "one is more than `iou_threshold` of their union. Each is [y1, "
              "x1, y2, x2]: any two opposite corners.",
       .example = "tf.image.non_max_suppression([[0, 0, 1, 1], [0, 0, 1, "
                  "0.9]], [0.5, 0.8], 2) -> [1]"},
      [](const Convertible& boxes, const Convertible& scores,
         const Convertible& count, const Aux& overlap, const Aux& score) {
        return Apply("NonMaxSuppressionV3",
                     InputsOf(boxes, scores, count, {overlap, score}));
      });
  RegisterApi(
      {.names = "tf.image.non_max_suppression_with_scores",
       .parameters = "boxes, scores, max_output_size, iou_threshold=0.5, "
                     "score_threshold=-math.inf, soft_nms_sigma=0.0, name=None",
       .doc = "As `non_max_suppression`, with the scores of the chosen boxes."
              "\n\nIf `soft_nms_sigma` is positive, an overlap lowers a box's "
              "score by a Gaussian instead of ruling it out.",
       .example = "tf.image.non_max_suppression_with_scores([[0, 0, 1, 1]] * "
                  "2, [0.25, 0.5], 2)[1] -> [0.5]",
       .results = "selected_indices, selected_scores"},
      [](const Convertible& boxes, const Convertible& scores,
         const Convertible& count, const Aux& overlap, const Aux& score,
         const Aux& sigma) {
        absl::StatusOr<Values> results =
            ApplyN("NonMaxSuppressionV5",
                   InputsOf(boxes, scores, count, {overlap, score, sigma}));
        if (results.ok()) results->pop_back();
        return results;
      });
  RegisterApi(
      {.names = "tf.image.non_max_suppression_overlaps",
       .parameters = "overlaps, scores, max_output_size, "
                     "overlap_threshold=0.5, score_threshold=-math.inf, "
                     "name=None",
       .doc = "As `non_max_suppression`, from a matrix with the overlap of "
              "each pair of boxes.",
       .example = "tf.image.non_max_suppression_overlaps([[1, 0.1], [0.1, 1]], "
                  "[0.5, 0.8], 2) -> [1, 0]"},
      [](const Convertible& overlaps, const Convertible& scores,
         const Convertible& count, const Aux& overlap, const Aux& score) {
        return Apply("NonMaxSuppressionWithOverlaps",
                     InputsOf(overlaps, scores, count, {overlap, score}));
      });
  RegisterApi(
      {.names = "tf.image.non_max_suppression_padded",
       .parameters = "boxes, scores, max_output_size, iou_threshold=0.5, "
                     "score_threshold=-math.inf, pad_to_max_output_size=False, "
                     "name=None, sorted_input=False, "
                     "canonicalized_coordinates: ignored = False, tile_size: "
                     "ignored = 512",
       .doc = "As `non_max_suppression`, with the count of the chosen boxes."
              "\n\nWith `pad_to_max_output_size`, zeros follow the indices, "
              "and there may be axes of a batch in front. A box with no "
              "positive coordinate is padding, and is never chosen.",
       .example = "tf.image.non_max_suppression_padded([[0, 0, 1, 1]] * 2, "
                  "[0.5, 0.8], 3, pad_to_max_output_size=True)[0] -> [1, 0, 0]",
       .results = "selected_indices, num_valid"},
      Padded);
  RegisterApi(
      {.names = "tf.image.combined_non_max_suppression",
       .parameters = "boxes, scores, max_output_size_per_class, "
                     "max_total_size, iou_threshold=0.5, "
                     "score_threshold=-math.inf, pad_per_class=False, "
                     "clip_boxes=True, name=None",
       .doc = "`non_max_suppression` for each image and class, and then the "
              "best of each image, padded with zeros.\n\n`boxes` is [batch, "
              "count, 1 or classes, 4] and `scores` [batch, count, classes]. "
              "With `pad_per_class` there are no more places than the classes "
              "can fill. `clip_boxes` clips the results to [0, 1].",
       .example = "tf.image.combined_non_max_suppression([[[[0, 0, 1, 1]]]], "
                  "[[[0.5, 0.8]]], 1, 3).nmsed_classes -> [[1.0, 0.0, 0.0]]",
       .results = "CombinedNonMaxSuppression tf::Detections: nmsed_boxes, "
                  "nmsed_scores, nmsed_classes, valid_detections"},
      [](const Convertible& boxes, const Convertible& scores,
         const Convertible& each, const Convertible& total, const Aux& overlap,
         const Aux& score, bool pad_per_class, bool clip_boxes) {
        Values inputs = InputsOf(boxes, scores, each, {overlap, score});
        inputs.insert(inputs.begin() + 3, total.TensorOr(DType::kInt32));
        return ApplyN(
            "CombinedNonMaxSuppression", inputs,
            {{"pad_per_class", pad_per_class}, {"clip_boxes", clip_boxes}});
      });
});

}  // namespace
}  // namespace tfn
