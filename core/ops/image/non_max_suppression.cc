// Picks boxes that overlap little, best first. How many depends on the data, so
// it runs on the host.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <queue>
#include <tuple>

#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

struct Box {
  float Area() const { return (bottom - top) * (right - left); }

  float top, left, bottom, right;
};

// Any two opposite corners name a box.
Box BoxAt(const Tensor& boxes, int64_t index) {
  std::array<float, 4> at;
  for (int64_t i = 0; i < 4; ++i)
    at[i] = static_cast<float>(DoubleAt(boxes, 4 * index + i));
  return {std::min(at[0], at[2]), std::min(at[1], at[3]),
          std::max(at[0], at[2]), std::max(at[1], at[3])};
}

float IntersectionOverUnion(const Box& a, const Box& b) {
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  if (height <= 0 || width <= 0) return 0;
  const float shared = height * width;
  return shared / (a.Area() + b.Area() - shared);
}

struct Limits {
  int64_t count;
  float overlap;
  float score;
  // If positive, an overlap lowers a box's score instead of ruling it out.
  float sigma;
};

struct Candidate {
  // The lower index wins a tie.
  bool operator<(const Candidate& other) const {
    return std::tie(score, other.index) < std::tie(other.score, index);
  }

  float score;
  int32_t index;
  int32_t compared = 0;  // With so many of the chosen boxes.
};

std::vector<Candidate> Choose(const Tensor& boxes, const Tensor& scores,
                              const Limits& limits) {
  std::vector<Candidate> all;
  for (int32_t i = 0; i < scores.num_elements(); ++i) {
    const auto score = static_cast<float>(DoubleAt(scores, i));
    if (score > limits.score) all.push_back({score, i});
  }
  std::priority_queue queue(std::less<>(), std::move(all));
  std::vector<Candidate> chosen;
  std::vector<Box> chosen_boxes;
  while (std::ssize(chosen) < limits.count && !queue.empty()) {
    const Candidate best = queue.top();
    queue.pop();
    const Box box = BoxAt(boxes, best.index);
    const auto count = static_cast<int32_t>(chosen.size());
    float score = best.score;
    for (int32_t i = count; i-- > best.compared && score > limits.score;) {
      const float overlap = IntersectionOverUnion(box, chosen_boxes[i]);
      if (limits.sigma > 0) {
        score *= std::exp(-0.5f / limits.sigma * overlap * overlap);
      } else if (overlap > limits.overlap) {
        score = limits.score;
      }
    }
    if (score == best.score) {
      chosen.push_back(best);
      chosen_boxes.push_back(box);
    } else if (score > limits.score) {
      queue.push({score, best.index, count});
    }
  }
  return chosen;
}

absl::Status CheckBoxes(const PartialShape& boxes, const PartialShape& scores) {
  if (scores.Intersect(PartialShape::OfRank(1)) &&
      boxes.Intersect(Dims{scores.dim(0), 4}) &&
      std::in_range<int32_t>(scores.dim(0))) {
    return absl::OkStatus();
  }
  return InvalidArgument("each box needs 4 numbers and a score, but the ",
                         "shapes are ", boxes, " and ", scores);
}

// The versions that can pad also tell how many they chose.
bool CanPad(const Node& node) {
  return node.op->FindAttr("pad_to_max_output_size") >= 0;
}
bool Pads(const Node& node) {
  return CanPad(node) && node.attr<bool>("pad_to_max_output_size");
}

absl::Status Infer(InferContext& c) {
  TFN_RETURN_IF_ERROR(CheckBoxes(c.shape(0), c.shape(1)));
  for (int i = 2; i < c.num_inputs(); ++i)
    TFN_RETURN_IF_ERROR(c.CheckScalar(i));
  const int64_t count = Pads(c.node()) ? c.Int(2).value_or(kUnknown) : kUnknown;
  for (ValueInfo& output : c.outputs())
    output.shape = Dims{std::max(count, kUnknown)};
  if (CanPad(c.node())) c.outputs().back().shape = PartialShape::Scalar();
  return absl::OkStatus();
}

// Each version has more of them as inputs than the one before.
absl::StatusOr<Limits> LimitsOf(const HostContext& c) {
  std::array<double, 4> given = {0, 0, -std::numeric_limits<double>::infinity(),
                                 0};
  if (c.num_inputs() == 3) given[1] = c.attr<double>("iou_threshold");
  for (int i = 2; i < c.num_inputs(); ++i) {
    TFN_ASSIGN_OR_RETURN(const Tensor scalar, c.OnHost(i));
    const std::string_view name = c.node().op->inputs[i].name;
    if (scalar.rank() != 0) {
      return InvalidArgument(name, " must be a scalar, but has shape ",
                             ShapeText(scalar.shape()));
    }
    given[i - 2] = DoubleAt(scalar, 0);
    if (name != "score_threshold" && given[i - 2] < 0)
      return InvalidArgument(name, " cannot be ", given[i - 2]);
  }
  if (!(given[1] >= 0 && given[1] <= 1))
    return InvalidArgument("iou_threshold must be in [0, 1], not ", given[1]);
  return Limits{static_cast<int64_t>(given[0]), static_cast<float>(given[1]),
                static_cast<float>(given[2]), static_cast<float>(given[3])};
}

absl::Status Run(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Tensor boxes, c.OnHost(0));
  TFN_ASSIGN_OR_RETURN(const Tensor scores, c.OnHost(1));
  TFN_RETURN_IF_ERROR(CheckBoxes(boxes.shape(), scores.shape()));
  TFN_ASSIGN_OR_RETURN(const Limits limits, LimitsOf(c));
  const std::vector<Candidate> chosen = Choose(boxes, scores, limits);

  const int64_t size = Pads(c.node()) ? limits.count : std::ssize(chosen);
  TFN_ASSIGN_OR_RETURN(Tensor indices, Tensor::Zeros(DType::kInt32, {size}));
  std::ranges::transform(chosen, indices.mutable_elements<int32_t>().begin(),
                         &Candidate::index);
  if (c.outputs().size() == 3) {
    Tensor& kept = c.outputs()[1];
    TFN_ASSIGN_OR_RETURN(kept, Tensor::Zeros(scores.dtype(), {size}));
    VisitDType<kFloats>(scores.dtype(), [&]<typename T>() {
      std::ranges::transform(
          chosen, kept.mutable_elements<T>().begin(),
          [](const Candidate& each) { return static_cast<T>(each.score); });
    });
  }
  if (CanPad(c.node()))
    c.outputs().back() = Tensor::Scalar(static_cast<int32_t>(chosen.size()));
  return c.Output(std::move(indices));
}

void Define(std::string_view name, std::string_view signature,
            std::vector<AttrDef> attrs = {}) {
  constexpr DTypeSet kDTypes = SetOf(DType::kFloat16, DType::kFloat32);
  RegisterOp({
      .name = name,
      .signature = signature,
      .types = {{"T", kDTypes}, {"T_threshold", kDTypes}},
      .attrs = std::move(attrs),
      .infer = Infer,
      .run_on_host = Run,
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });
}

Value NonMaxSuppression(const Convertible& boxes, const Convertible& scores,
                        const Convertible& max_output_size,
                        const Aux& iou_threshold, const Aux& score_threshold) {
  if (IsComplex(iou_threshold.dtype()) || IsComplex(score_threshold.dtype()))
    return TypeError("non_max_suppression: a threshold cannot be complex");
  const bool is_half =
      boxes.own_dtype == DType::kFloat16 || scores.own_dtype == DType::kFloat16;
  const DType dtype = is_half ? DType::kFloat16 : DType::kFloat32;
  return Apply("NonMaxSuppressionV3",
               {boxes.TensorOr(dtype), scores.TensorOr(dtype),
                max_output_size.TensorOr(DType::kInt32),
                Cast(iou_threshold, DType::kFloat32),
                Cast(score_threshold, DType::kFloat32)});
}

const Registration kRegistration([] {
  Define("NonMaxSuppression",
         "boxes: float32, scores: float32, max_output_size: int32 -> "
         "selected_indices: int32",
         {{"iou_threshold", 0.5}});
  Define("NonMaxSuppressionV2",
         "boxes: T, scores: T, max_output_size: int32, iou_threshold: "
         "T_threshold -> selected_indices: int32");
  Define(
      "NonMaxSuppressionV3",
      "boxes: T, scores: T, max_output_size: int32, iou_threshold: "
      "T_threshold, score_threshold: T_threshold -> selected_indices: int32");
  Define("NonMaxSuppressionV4",
         "boxes: T, scores: T, max_output_size: int32, iou_threshold: "
         "T_threshold, score_threshold: T_threshold -> selected_indices: "
         "int32, valid_outputs: int32",
         {{"pad_to_max_output_size", false}});
  Define("NonMaxSuppressionV5",
         "boxes: T, scores: T, max_output_size: int32, iou_threshold: T, "
         "score_threshold: T, soft_nms_sigma: T -> selected_indices: int32, "
         "selected_scores: T, valid_outputs: int32",
         {{"pad_to_max_output_size", false}});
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
      NonMaxSuppression);
});

}  // namespace

}  // namespace tfn
