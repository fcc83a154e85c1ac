// Picks boxes that overlap little, best first. How many depends on the data, so
// it runs on the host.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <queue>
#include <tuple>

#include "core/ops/kit/host_op.h"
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

// `overlap_of` takes the indices of a candidate and of a chosen box.
template <typename Overlap>
absl::StatusOr<std::vector<Candidate>> Choose(HostOp& c,
                                              std::vector<Candidate> all,
                                              const Limits& limits,
                                              const Overlap& overlap_of) {
  std::priority_queue queue(std::less<>(), std::move(all));
  std::vector<Candidate> chosen;
  while (std::ssize(chosen) < limits.count && !queue.empty()) {
    const Candidate best = queue.top();
    queue.pop();
    const auto count = static_cast<int32_t>(chosen.size());
    TFN_RETURN_IF_ERROR(c.Step(1 + count - best.compared));
    float score = best.score;
    for (int32_t i = count; i-- > best.compared && score > limits.score;) {
      const float overlap = overlap_of(best.index, chosen[i].index);
      if (limits.sigma > 0) {
        score *= std::exp(-0.5f / limits.sigma * overlap * overlap);
      } else if (overlap > limits.overlap) {
        score = limits.score;
      }
    }
    if (score == best.score) {
      chosen.push_back(best);
    } else if (score > limits.score) {
      queue.push({score, best.index, count});
    }
  }
  return chosen;
}

// Each box that is a candidate is read once. Box `i` is the row
// `first + i * stride` of input 0.
absl::StatusOr<std::vector<Candidate>> ChooseBoxes(HostOp& c,
                                                   std::vector<Candidate> all,
                                                   const Limits& limits,
                                                   int64_t first = 0,
                                                   int64_t stride = 1) {
  std::vector<Box> boxes;
  std::vector<int32_t> indices;
  for (Candidate& each : all) {
    boxes.push_back(BoxAt(c.input(0), first + each.index * stride));
    indices.push_back(
        std::exchange(each.index, static_cast<int32_t>(indices.size())));
  }
  TFN_ASSIGN_OR_RETURN(
      std::vector<Candidate> chosen,
      Choose(c, std::move(all), limits, [&](int32_t a, int32_t b) {
        return IntersectionOverUnion(boxes[a], boxes[b]);
      }));
  for (Candidate& each : chosen) each.index = indices[each.index];
  return chosen;
}

// This version is given the overlap of each pair, and no boxes.
bool TakesOverlaps(const Node& node) {
  return node.op->inputs[0].name == "overlaps";
}

// The versions that can pad also tell how many they chose.
bool CanPad(const Node& node) {
  return node.op->FindAttr("pad_to_max_output_size") >= 0;
}
bool Pads(const Node& node) {
  return CanPad(node) && node.attr<bool>("pad_to_max_output_size");
}

absl::Status Infer(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const PartialShape scores, c.ShapeOfRank(1, 1));
  const Dims rows = {scores.dim(0),
                     TakesOverlaps(c.node()) ? scores.dim(0) : 4};
  if (!c.shape(0).Intersect(rows) || !std::in_range<int32_t>(rows[0])) {
    return InvalidArgument("for scores of shape ", scores, ", the ",
                           c.node().op->inputs[0].name, " must have shape ",
                           ShapeText(rows), ", but have ", c.shape(0));
  }
  for (int i = 2; i < c.num_inputs(); ++i)
    TFN_RETURN_IF_ERROR(c.CheckScalar(i));
  const int64_t count = Pads(c.node()) ? c.Int(2).value_or(kUnknown) : kUnknown;
  for (ValueInfo& output : c.outputs())
    output.shape = Dims{std::max(count, kUnknown)};
  if (CanPad(c.node())) c.outputs().back().shape = PartialShape::Scalar();
  return absl::OkStatus();
}

absl::Status CheckThreshold(double overlap) {
  if (overlap >= 0 && overlap <= 1) return absl::OkStatus();
  return InvalidArgument("iou_threshold must be in [0, 1], not ", overlap);
}

// Each version has more of them as inputs than the one before.
absl::StatusOr<Limits> LimitsOf(const HostOp& c) {
  std::array<double, 4> given = {0, 0, -std::numeric_limits<double>::infinity(),
                                 0};
  if (c.num_inputs() == 3) given[1] = c.attr<double>("iou_threshold");
  for (int i = 2; i < c.num_inputs(); ++i) {
    given[i - 2] = DoubleAt(c.input(i), 0);
    if ((i == 2 || i == 5) && given[i - 2] < 0) {  // The count or the sigma.
      return InvalidArgument(c.node().op->inputs[i].name, " cannot be ",
                             given[i - 2]);
    }
  }
  if (!TakesOverlaps(c.node())) TFN_RETURN_IF_ERROR(CheckThreshold(given[1]));
  return Limits{static_cast<int64_t>(given[0]), static_cast<float>(given[1]),
                static_cast<float>(given[2]), static_cast<float>(given[3])};
}

absl::Status Run(HostOp& c) {
  const Tensor& scores = c.input(1);
  const int64_t count = scores.num_elements();
  TFN_ASSIGN_OR_RETURN(const Limits limits, LimitsOf(c));
  std::vector<Candidate> all;
  for (int32_t i = 0; i < count; ++i) {
    const auto score = static_cast<float>(DoubleAt(scores, i));
    if (score > limits.score) all.push_back({score, i});
  }
  const auto given_overlap = [&](int32_t a, int32_t b) {
    return c.elements<float>(0)[a * count + b];
  };
  TFN_ASSIGN_OR_RETURN(const std::vector<Candidate> chosen,
                       TakesOverlaps(c.node())
                           ? Choose(c, std::move(all), limits, given_overlap)
                           : ChooseBoxes(c, std::move(all), limits));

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
  return c.Output(0, std::move(indices));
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
      .run_on_host = HostKernel(Run),
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });
}

absl::Status InferCombined(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const PartialShape boxes, c.ShapeOfRank(0, 4));
  TFN_ASSIGN_OR_RETURN(const PartialShape scores, c.ShapeOfRank(1, 3));
  const int64_t classes = scores.dim(2);
  const std::optional<PartialShape> both = boxes.Intersect(
      Dims{scores.dim(0), scores.dim(1), boxes.dim(2) == 1 ? 1 : classes, 4});
  if (!both || std::max(scores.dim(1), classes) > INT32_MAX) {
    return InvalidArgument(
        "boxes must be [batch, count, 1 or classes, 4] and scores [batch, "
        "count, classes], but their shapes are ",
        boxes, " and ", scores);
  }
  for (int i = 2; i < c.num_inputs(); ++i)
    TFN_RETURN_IF_ERROR(c.CheckScalar(i));
  const std::optional<int64_t> each = c.Int(2);
  const std::optional<int64_t> total = c.Int(3);
  if (each.value_or(1) < 1 || total.value_or(1) < 1) {
    return InvalidArgument(
        "max_output_size_per_class and max_total_size must be positive");
  }
  int64_t size = total.value_or(kUnknown);
  if (c.attr<bool>("pad_per_class")) {
    size = each && classes != kUnknown ? std::min(size, *each * classes)
                                       : kUnknown;
  }
  const int64_t batch = both->dim(0);
  c.output(1).shape = c.output(2).shape = Dims{batch, size};
  c.output(3).shape = Dims{batch};
  return c.Output(Dims{batch, size, 4});
}

struct Detection {
  float score;
  int64_t label;
  int64_t row;  // Of the boxes.
};

// What each class leaves of one image's boxes, best first.
absl::StatusOr<std::vector<Detection>> Detect(HostOp& c, int64_t image,
                                              const Limits& limits) {
  const int64_t count = c.input(1).shape()[1];
  const int64_t classes = c.input(1).shape()[2];
  const int64_t stride = c.input(0).shape()[2];
  std::vector<Detection> found;
  if (count == 0) return found;
  TFN_RETURN_IF_ERROR(c.Step(count * classes));
  std::vector<std::vector<Candidate>> candidates(classes);
  const float* score = c.elements<float>(1).data() + image * count * classes;
  for (int32_t i = 0; i < count; ++i) {
    for (std::vector<Candidate>& of_class : candidates) {
      if (*score > limits.score) of_class.push_back({*score, i});
      ++score;
    }
  }
  for (int64_t label = 0; label < classes; ++label) {
    const int64_t first = image * count * stride + label % stride;
    TFN_ASSIGN_OR_RETURN(
        const std::vector<Candidate> chosen,
        ChooseBoxes(c, std::move(candidates[label]), limits, first, stride));
    for (const Candidate& each : chosen)
      found.push_back({each.score, label, first + each.index * stride});
  }
  std::ranges::stable_sort(found, std::greater(), &Detection::score);
  return found;
}

absl::Status RunCombined(HostOp& c) {
  const Limits limits = {std::min(c.Int(2), c.Int(3)), c.scalar<float>(4),
                         c.scalar<float>(5), 0};
  TFN_RETURN_IF_ERROR(CheckThreshold(limits.overlap));
  for (int i = 0; i < 4; ++i) {
    TFN_RETURN_IF_ERROR(c.Output(
        i, Tensor::Zeros(c.inferred(i).dtype, c.inferred(i).shape.dims())));
  }
  const auto output = [&](int i) {
    return c.outputs()[i].mutable_elements<float>();
  };
  const bool clips = c.attr<bool>("clip_boxes");
  const int64_t size = c.outputs()[1].shape()[1];
  for (int64_t image = 0; image < c.input(0).shape()[0]; ++image) {
    TFN_ASSIGN_OR_RETURN(const auto found, Detect(c, image, limits));
    const int64_t valid = std::min(size, std::ssize(found));
    c.outputs()[3].mutable_elements<int32_t>()[image] =
        static_cast<int32_t>(valid);
    for (int64_t i = 0; i < valid; ++i) {
      const int64_t place = image * size + i;
      for (int j = 0; j < 4; ++j) {
        const float at = c.elements<float>(0)[4 * found[i].row + j];
        output(0)[4 * place + j] = clips ? std::clamp(at, 0.0f, 1.0f) : at;
      }
      output(1)[place] = found[i].score;
      output(2)[place] = static_cast<float>(found[i].label);
    }
  }
  return absl::OkStatus();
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
  Define("NonMaxSuppressionWithOverlaps",
         "overlaps: float32, scores: float32, max_output_size: int32, "
         "overlap_threshold: float32, score_threshold: float32 -> "
         "selected_indices: int32");
  RegisterOp({
      .name = "CombinedNonMaxSuppression",
      .signature = "boxes: float32, scores: float32, "
                   "max_output_size_per_class: int32, max_total_size: int32, "
                   "iou_threshold: float32, score_threshold: float32 -> "
                   "nmsed_boxes: float32, nmsed_scores: float32, "
                   "nmsed_classes: float32, valid_detections: int32",
      .attrs = {{"pad_per_class", false}, {"clip_boxes", true}},
      .infer = InferCombined,
      .run_on_host = HostKernel(RunCombined),
      .gradient = NoGradient,
      .batch = BatchFirstAxis(2),
  });
});

}  // namespace

}  // namespace tfn
