// Draws bounding boxes, and picks random crops that cover them. A box is [top,
// left, bottom, right], in shares of its image's size.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "core/ops/kit/host_op.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"
#include "core/trace/expand_context.h"
#include "core/trace/trace.h"

namespace tfn::image {
namespace {

absl::Status CheckBoxes(const PartialShape& boxes, int64_t batch) {
  if (boxes.Intersect(Dims{batch, kUnknown, 4})) return absl::OkStatus();
  return InvalidArgument("the boxes must have shape ",
                         ShapeText({batch, kUnknown, 4}), ", but have ", boxes);
}

absl::Status InferDrawing(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const PartialShape images, c.ShapeOfRank(0, 4));
  TFN_RETURN_IF_ERROR(CheckBoxes(c.shape(1), images.dim(0)));
  TFN_ASSIGN_OR_RETURN(const PartialShape colors, c.ShapeOfRank(2, 2));
  const int64_t channels = images.dim(3);
  if (channels == 0 || channels == 2 || channels > 4 ||
      (colors.dim(1) != kUnknown && colors.dim(1) < channels)) {
    return InvalidArgument(
        "images need 1, 3 or 4 channels and colors at least as many, but the "
        "shapes are ",
        images, " and ", colors);
  }
  return c.Output(images);
}

// Channel `i` of the colour of a box, when none are given.
float DefaultColor(int64_t box, int64_t i, int64_t channels) {
  constexpr float kColors[][3] = {
      {1, 1, 0},     {0, 0, 1},   {1, 0, 0},   {0, 1, 0}, {0.5, 0, 0.5},
      {0.5, 0.5, 0}, {0.5, 0, 0}, {0, 0, 0.5}, {0, 1, 1}, {1, 0, 1}};
  return channels == 1 || i == 3 ? 1 : kColors[box % std::size(kColors)][i];
}

template <typename T>
absl::Status Draw(HostOp& c) {
  const Dims& shape = c.input(0).shape();
  TFN_ASSIGN_OR_RETURN(const absl::Span<T> canvas, c.Allocate<T>(0, shape));
  std::ranges::copy(c.elements<T>(0), canvas.begin());
  if (canvas.empty()) return absl::OkStatus();
  const int64_t height = shape[1], width = shape[2], channels = shape[3];
  const int64_t count = c.input(1).shape()[1];
  const Dims& colors = c.input(2).shape();
  for (int64_t n = 0; n < shape[0] * count; ++n) {
    TFN_RETURN_IF_ERROR(c.Step(height + width));
    const float* const box = &c.elements<float>(1)[4 * n];
    if (std::any_of(box, box + 4, [](float x) { return std::isnan(x); }))
      continue;
    const auto line = [&](int i, int64_t size) {
      const auto last = static_cast<float>(size - 1);
      return static_cast<int64_t>(std::clamp(
          std::clamp(box[i], -1e9f, 1e9f) * last, -1.0f, 2 * last + 1));
    };
    const int64_t top = line(0, height), bottom = line(2, height);
    const int64_t left = line(1, width), right = line(3, width);
    if (top > bottom || left > right) continue;
    std::array<T, 4> color;
    for (int64_t i = 0; i < channels; ++i) {
      color[i] = static_cast<T>(
          colors[0] == 0
              ? DefaultColor(n % count, i, channels)
              : c.elements<float>(2)[n % count % colors[0] * colors[1] + i]);
    }
    const auto fill = [&](int64_t y0, int64_t y1, int64_t x0, int64_t x1) {
      for (int64_t y = std::max<int64_t>(y0, 0); y <= y1 && y < height; ++y) {
        for (int64_t x = std::max<int64_t>(x0, 0); x <= x1 && x < width; ++x) {
          std::copy_n(
              color.begin(), channels,
              &canvas[((n / count * height + y) * width + x) * channels]);
        }
      }
    };
    for (const int64_t y : {top, bottom}) fill(y, y, left, right);
    for (const int64_t x : {left, right}) fill(top, bottom, x, x);
  }
  return absl::OkStatus();
}

Value DrawBoxes(const Value& images, const Value& boxes,
                const std::optional<Value>& colors) {
  return Apply(
      "DrawBoundingBoxesV2",
      {images, boxes, colors ? *colors : Zeros(Dims{0, 4}, DType::kFloat32)});
}

// In pixels.
struct Rectangle {
  float Area() const {
    return static_cast<float>((bottom - top) * (right - left));
  }
  float AreaWithin(const Rectangle& other) const {
    const Rectangle both = {
        std::max(top, other.top), std::max(left, other.left),
        std::min(bottom, other.bottom), std::min(right, other.right)};
    return both.top < both.bottom && both.left < both.right ? both.Area() : 0;
  }

  int64_t top, left, bottom, right;
};

// Proposes crops. It uses the random words in TensorFlow's order and rounds as
// it does, so that a seed gives the same crop.
class CropSampler {
 public:
  static constexpr int64_t kWordsPerAttempt = 4;

  CropSampler(const Node& node, const Rectangle& image, const uint32_t* words)
      : image_(image), words_(words) {
    for (const int i : {0, 1}) {
      aspects_[i] = static_cast<float>(
          node.attr<std::vector<double>>("aspect_ratio_range")[i]);
      areas_[i] =
          static_cast<float>(node.attr<std::vector<double>>("area_range")[i]) *
          static_cast<float>(image.right) * static_cast<float>(image.bottom);
    }
  }

  std::optional<Rectangle> Attempt() {
    const float unit =
        std::ldexp(static_cast<float>(*words_++ & 0x7fffff), -23);
    const float aspect = unit * (aspects_[1] - aspects_[0]) + aspects_[0];
    const auto rounded = [](float x) { return std::lrint(std::fmin(x, 3e9f)); };
    const auto sized = [&](int64_t height) {
      return Rectangle{0, 0, height,
                       rounded(static_cast<float>(height) * aspect)};
    };
    int64_t most = rounded(std::sqrt(areas_[1] / aspect));
    if (sized(most).right > image_.right) {
      most = static_cast<int64_t>(
          (static_cast<double>(image_.right) + 0.5 - 1e-7) / aspect);
      if (sized(most).right > image_.right) --most;
    }
    most = std::min(most, image_.bottom);
    const int64_t least = rounded(std::sqrt(areas_[0] / aspect));
    Rectangle crop =
        sized(least < most ? least + Below(most - least + 1) : most);
    // Rounding may have taken the area just out of its range.
    if (crop.Area() < areas_[0]) crop = sized(crop.bottom + 1);
    if (crop.Area() > areas_[1]) crop = sized(crop.bottom - 1);
    if (crop.Area() < areas_[0] || crop.Area() > areas_[1] || crop.bottom < 1 ||
        crop.right < 1 || crop.bottom > image_.bottom ||
        crop.right > image_.right) {
      return std::nullopt;
    }
    const int64_t top = Below(image_.bottom - crop.bottom);
    const int64_t left = Below(image_.right - crop.right);
    return Rectangle{top, left, top + crop.bottom, left + crop.right};
  }

 private:
  int64_t Below(int64_t limit) { return limit > 0 ? *words_++ % limit : 0; }

  Rectangle image_;
  const uint32_t* words_;
  std::array<float, 2> aspects_, areas_;
};

absl::Status InferSample(InferContext& c) {
  if (!c.shape(0).Intersect(Dims{3}) || !c.shape(3).Intersect(Dims{2})) {
    return InvalidArgument("image_size needs 3 numbers and seed 2, but their ",
                           "shapes are ", c.shape(0), " and ", c.shape(3));
  }
  TFN_RETURN_IF_ERROR(CheckBoxes(c.shape(1), kUnknown));
  TFN_RETURN_IF_ERROR(c.CheckScalar(2));
  for (const auto& [name, most] :
       {std::pair("aspect_ratio_range", 1e9), std::pair("area_range", 1.0)}) {
    const auto& range = c.attr<std::vector<double>>(name);
    if (range.size() != 2 || !std::ranges::all_of(range, [&](double x) {
          return x >= 1e-30 && x <= most;
        })) {
      return InvalidArgument(name, " must be two numbers in (0, ", most, "]");
    }
  }
  if (const int64_t attempts = c.attr<int64_t>("max_attempts");
      attempts < 1 || attempts > INT32_MAX) {
    return InvalidArgument("max_attempts cannot be ", attempts);
  }
  c.output(1).shape = Dims{3};
  c.output(2).shape = Dims{1, 1, 4};
  return c.Output(Dims{3});
}

// The boxes of which a crop must cover one.
absl::StatusOr<std::vector<Rectangle>> ObjectsIn(const HostOp& c,
                                                 const Rectangle& image) {
  const absl::Span<const float> shares = c.elements<float>(1);
  for (const float share : shares) {
    if (!(share >= 0 && share <= 1))
      return InvalidArgument("a box must be in [0, 1], but has ", share);
  }
  std::vector<Rectangle> objects;
  for (size_t i = 0; i < shares.size(); i += 4) {
    const auto at = [&](int j, int64_t size) {
      return static_cast<int64_t>(shares[i + j] * static_cast<float>(size));
    };
    objects.push_back({at(0, image.bottom), at(1, image.right),
                       at(2, image.bottom), at(3, image.right)});
  }
  if (!objects.empty()) return objects;
  if (c.attr<bool>("use_image_if_no_bounding_boxes")) return std::vector{image};
  return InvalidArgument(
      "there are no bounding boxes. Set use_image_if_no_bounding_boxes.");
}

absl::Status Sample(HostOp& c) {
  const Dims size = c.Ints(0);
  const float covered = c.scalar<float>(2);
  if (std::min(size[0], size[1]) < 0 || std::max(size[0], size[1]) > INT32_MAX)
    return InvalidArgument("image_size cannot be ", ListText(size));
  if (!(covered >= 0))
    return InvalidArgument("min_object_covered cannot be ", covered);
  const Rectangle image = {0, 0, size[0], size[1]};
  TFN_ASSIGN_OR_RETURN(const auto objects, ObjectsIn(c, image));
  const int64_t attempts = c.attr<int64_t>("max_attempts");
  TFN_ASSIGN_OR_RETURN(const Tensor words, [&] {
    const Trace::Scope at_once(nullptr);
    return StatelessDraw(
               "UniformFullInt",
               IntsConstant({CropSampler::kWordsPerAttempt * attempts}),
               c.input(3), DType::kUInt32)
        .ToHost();
  }());

  CropSampler sampler(c.node(), image, words.elements<uint32_t>().data());
  Rectangle crop = image;
  for (int64_t i = 0; i < attempts; ++i) {
    TFN_RETURN_IF_ERROR(c.Step(std::ssize(objects)));
    const std::optional<Rectangle> tried = sampler.Attempt();
    if (tried && std::ranges::any_of(objects, [&](const Rectangle& object) {
          return object.Area() >= 1 &&
                 tried->AreaWithin(object) / object.Area() >= covered;
        })) {
      crop = *tried;
      break;
    }
  }
  const DType dtype = c.input(0).dtype();
  c.outputs()[0] = TensorOfInts(dtype, {3}, {crop.top, crop.left, 0});
  c.outputs()[1] = TensorOfInts(
      dtype, {3}, {crop.bottom - crop.top, crop.right - crop.left, -1});
  const auto share = [](int64_t at, int64_t whole) {
    return static_cast<float>(at) / static_cast<float>(whole);
  };
  return c.Output<float>(
      2, {1, 1, 4},
      {share(crop.top, size[0]), share(crop.left, size[1]),
       share(crop.bottom, size[0]), share(crop.right, size[1])});
}

// The seed of a stateless op, drawn from the stream that `seed` names.
Value DrawSeed(std::optional<int64_t> seed) {
  return RandomUniform(Dims{2}, IntConstant(0), IntConstant(INT32_MAX), seed);
}

absl::StatusOr<Values> StatelessSample(
    const Aux& image_size, const Convertible& boxes, const Aux& seed,
    const Aux& covered, const std::optional<Aux>& aspect_ratio_range,
    const std::optional<Aux>& area_range, std::optional<int64_t> max_attempts,
    bool use_image) {
  std::vector<NamedAttr> attrs = {
      {"use_image_if_no_bounding_boxes", use_image}};
  if (max_attempts) attrs.push_back({"max_attempts", *max_attempts});
  for (const auto& [name, range] :
       {std::pair("aspect_ratio_range", aspect_ratio_range),
        std::pair("area_range", area_range)}) {
    if (!range) continue;
    const Tensor known = range->static_value();
    if (!known || !IsIn(known.dtype(), kNumbers) || known.shape() != Dims{2})
      return InvalidArgument(name, " must be two constant numbers");
    attrs.push_back(
        {name, std::vector<double>{DoubleAt(known, 0), DoubleAt(known, 1)}});
  }
  return ApplyN("StatelessSampleDistortedBoundingBox",
                {image_size, boxes.TensorOr(DType::kFloat32),
                 Cast(covered, DType::kFloat32), seed},
                attrs);
}

Expansion ExpandSample(const ExpandContext& c) {
  const Value seed = Apply(
      "RandomUniformInt",
      {IntsConstant({2}), IntConstant(0), IntConstant(INT32_MAX)},
      {{"seed", c.attr<int64_t>("seed")}, {"seed2", c.attr<int64_t>("seed2")}});
  const Value covered =
      c.inputs().size() == 3
          ? c[2]
          : Constant(DType::kFloat32, c.attr<double>("min_object_covered"));
  using Range = std::vector<double>;
  return ApplyN("StatelessSampleDistortedBoundingBox",
                {c[0], c[1], covered, seed},
                {{"aspect_ratio_range", c.attr<Range>("aspect_ratio_range")},
                 {"area_range", c.attr<Range>("area_range")},
                 {"max_attempts", c.attr<int64_t>("max_attempts")},
                 {"use_image_if_no_bounding_boxes",
                  c.attr<bool>("use_image_if_no_bounding_boxes")}});
}

void DefineDrawing() {
  constexpr DTypeSet kDTypes = SetOf(DType::kFloat16, DType::kFloat32);
  RegisterOp({
      .name = "DrawBoundingBoxesV2",
      .signature = "images: T, boxes: float32, colors: float32 -> output: T",
      .types = {{"T", kDTypes}},
      .infer = InferDrawing,
      .run_on_host = HostKernel([](HostOp& c) {
        absl::Status status;
        VisitDType<kDTypes>(c.input(0).dtype(),
                            [&]<typename T>() { status = Draw<T>(c); });
        return status;
      }),
      .gradient = NoGradient,
      .batch = BatchFirstAxis(2),
  });
  RegisterExpansion(
      {.name = "DrawBoundingBoxes",
       .signature = "images: T, boxes: float32 -> output: T",
       .types = {{"T", kDTypes}}},
      [](const ExpandContext& c) { return DrawBoxes(c[0], c[1], {}); });
  RegisterApi(
      {.names = "tf.image.draw_bounding_boxes",
       .parameters = "images, boxes, colors, name=None",
       .doc = "A batch of float images with the outlines of their boxes.\n\n"
              "`boxes` is [batch, count, 4], each [top, left, bottom, right] "
              "in [0, 1]. They take the rows of `colors` in turn, or if it is "
              "None ten plain colours.",
       .example = "tf.image.draw_bounding_boxes(tf.zeros([1, 1, 3, 1]), [[[0, "
                  "0, 1, 0.5]]], [[7]]) -> [[[[7.0], [7.0], [0.0]]]]"},
      [](const Convertible& images, const Convertible& boxes,
         const std::optional<Convertible>& colors) {
        return DrawBoxes(
            images.Preferably(DType::kFloat32), boxes.TensorOr(DType::kFloat32),
            colors ? std::optional(colors->TensorOr(DType::kFloat32))
                   : std::nullopt);
      });
}

void DefineSampling() {
  std::vector<AttrDef> attrs = {
      {"aspect_ratio_range", std::vector<double>{0.75, 1.33f}},
      {"area_range", std::vector<double>{0.05f, 1}},
      {"max_attempts", 100},
      {"use_image_if_no_bounding_boxes", false}};
  RegisterOp({
      .name = "StatelessSampleDistortedBoundingBox",
      .signature = "image_size: T, bounding_boxes: float32, "
                   "min_object_covered: float32, seed: Tseed -> begin: T, "
                   "size: T, bboxes: float32",
      .types = {{"T", kSigned | SetOf(DType::kUInt8)}, {"Tseed", kIndices}},
      .attrs = attrs,
      .infer = InferSample,
      .run_on_host = HostKernel(Sample),
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });
  attrs.insert(attrs.end(), {{"seed", 0}, {"seed2", 0}});
  RegisterExpansion(
      {.name = "SampleDistortedBoundingBoxV2",
       .signature = "image_size: T, bounding_boxes: float32, "
                    "min_object_covered: float32 -> begin: T, size: T, "
                    "bboxes: float32",
       .attrs = attrs},
      ExpandSample);
  attrs.emplace_back("min_object_covered", 0.1);
  RegisterExpansion({.name = "SampleDistortedBoundingBox",
                     .signature = "image_size: T, bounding_boxes: float32 -> "
                                  "begin: T, size: T, bboxes: float32",
                     .attrs = attrs},
                    ExpandSample);
  RegisterApi(
      {.names = "tf.image.sample_distorted_bounding_box",
       .parameters = "image_size, bounding_boxes, seed: wrapped_seed = 0, "
                     "min_object_covered=0.1, aspect_ratio_range=None, "
                     "area_range=None, max_attempts=None, "
                     "use_image_if_no_bounding_boxes=None, name=None",
       .doc = "A random crop that covers `min_object_covered` of one of the "
              "boxes: its `begin` and `size` for `tf.slice`, and itself as a "
              "box.\n\nBy default its width over its height is in [0.75, "
              "1.33], and its share of the image in [0.05, 1]. After 100 "
              "attempts it is the whole image.",
       .example = "tf.image.sample_distorted_bounding_box([4, 4, 3], [[[0, 0, "
                  "1, 1]]], min_object_covered=1).size -> [4, 4, -1]",
       .results = "SampleDistortedBoundingBoxV2 tf::DistortedBox: begin, size, "
                  "bboxes"},
      [](const Aux& image_size, const Convertible& boxes,
         std::optional<int64_t> seed, const Aux& covered,
         const std::optional<Aux>& aspects, const std::optional<Aux>& areas,
         std::optional<int64_t> max_attempts, bool use_image) {
        return StatelessSample(
            image_size, boxes, DrawSeed(seed == 0 ? std::nullopt : seed),
            covered, aspects, areas, max_attempts, use_image);
      });
  RegisterApi(
      {.names = "tf.image.stateless_sample_distorted_bounding_box",
       .parameters = "image_size, bounding_boxes, seed, "
                     "min_object_covered=0.1, aspect_ratio_range=None, "
                     "area_range=None, max_attempts=None, "
                     "use_image_if_no_bounding_boxes=None, name=None",
       .doc = "As `sample_distorted_bounding_box`, decided by a `seed` of two "
              "integers.",
       .example = "tf.image.stateless_sample_distorted_bounding_box([4, 4, 3], "
                  "[[[0, 0, 1, 1]]], [1, 2], 1).size -> [4, 4, -1]",
       .results = "StatelessSampleDistortedBoundingBox "
                  "tf::StatelessDistortedBox: begin, size, bboxes"},
      StatelessSample);
}

const Registration kRegistration([] {
  DefineDrawing();
  DefineSampling();
});

}  // namespace
}  // namespace tfn::image
