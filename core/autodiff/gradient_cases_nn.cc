// The rows of the ops of tf.nn and tf.image.

#include "core/autodiff/gradient_cases.h"
#include "core/ops/image/image.h"
#include "core/ops/nn/nn.h"

namespace tfn::gradient_cases {

namespace {

// The builders put the channels last, so these rows apply the ops themselves.
void AddVolumes(Cases& cases) {
  const Dims volume = {1, 2, 3, 2, 2};
  const std::vector<NamedAttr> window = {{"strides", Dims{1, 1, 2, 1, 1}},
                                         {"padding", "SAME"},
                                         {"data_format", "NCDHW"}};
  cases.push_back(Op("Conv3D", {volume, {2, 1, 2, 2, 1}}, -2, 2, window));
  std::vector<NamedAttr> pool = window;
  pool.push_back({"ksize", Dims{1, 1, 2, 2, 1}});
  cases.push_back(Op("AvgPool3D", {volume}, -2, 2, pool));
  cases.push_back(Op("MaxPool3D", {volume}, -2, 2, pool));
  cases.back().order = 3;
}

void AddImages(Cases& cases) {
  const Dims image = {1, 2, 4, 1};
  for (const char* method :
       {"nearest", "bilinear", "bicubic", "area", "lanczos3"}) {
    cases.push_back(
        {.name = method,
         .shapes = {image},
         .function =
             [=](X x) { return Cast(Resize(x[0], Dims{3, 3}, method), kReal); },
         .needs_rank = true,
         .is_coarse = true});
  }
  const auto crop = [](const Value& x, const Value& shift, const char* method) {
    // No sample comes near the centre of a pixel, where the slope changes.
    const Value boxes =
        Constant(Tensor::Of<float>({1, 4}, {0.2f, 0.1f, 0.7f, 1.4f}));
    return Cast(CropAndResize(x, boxes + Cast(shift * 0.01, DType::kFloat32),
                              Dims{0}, Dims{2, 3}, method, 1),
                kReal);
  };
  for (const char* method : {"nearest", "bilinear"}) {
    cases.push_back(
        {.name = "crop",
         .shapes = {image},
         .function =
             [=](X x) { return crop(x[0], Constant(kReal, 0), method); },
         .is_coarse = true});
  }
  cases.push_back(
      {.name = "boxes",
       .shapes = {image, {4}},
       .function = [=](X x) { return crop(x[0], x[1], "bilinear"); },
       .order = 1,
       .is_coarse = true});
  cases.push_back({"blocks", {image}, [](X x) {
                     return DepthToSpace(
                         Apply("Sin", {SpaceToDepth(x[0], 2, "NHWC")}), 2,
                         "NHWC");
                   }});
}

void AddNetworks(Cases& cases) {
  AddVolumes(cases);
  AddImages(cases);
  for (const std::string format : {"NHWC", "NCHW"}) {
    const bool first = format[1] == 'C';
    const Dims image = first ? Dims{1, 2, 4, 3} : Dims{1, 4, 3, 2};
    const Cases more = {
        {"conv",
         {image, {2, 2, 2, 2}},
         [=](X x) {
           return Build("conv2d", {x[0], x[1], Dims{2, 1}, "SAME", format, 1});
         }},
        {"grouped",
         {image, {2, 1, 1, 2}},
         [=](X x) {
           return Build("conv2d", {x[0], x[1], 1, "VALID", format, 2});
         }},
        {"depthwise",
         {image, {2, 2, 2, 2}},
         [=](X x) {
           return Build("depthwise_conv2d", {x[0], x[1], 1, "SAME", format, 1});
         }},
        {.name = "max pool",
         .shapes = {image},
         .function =
             [=](X x) {
               return Build("max_pool2d",
                            {x[0], 2, Dims{1, 2}, "SAME", format});
             },
         .order = 3},
        {"average pool",
         {image},
         [=](X x) {
           return Build("avg_pool2d", {x[0], 3, 2, "SAME", format});
         }},
        {"bias",
         {image, {2}},
         [=](X x) { return BiasAdd(x[0], x[1], format); }},
    };
    cases.insert(cases.end(), more.begin(), more.end());
    for (const char* op :
         {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}) {
      cases.push_back({op, {image, {2}, {2}}, [=](X x) {
                         const Value moment = Ones(Dims{2}, kReal);
                         return Apply(op, {x[0], x[1], x[2], moment, moment},
                                      {{"data_format", format},
                                       {"is_training", std::string_view(op) !=
                                                           "FusedBatchNorm"}});
                       }});
    }
  }
  const Cases more = {
      {"softmax axis", {{2, 3, 2}}, [](X x) { return Softmax(x[0], 1); }},
      {"sparse loss",
       {{3, 3}},
       [](X x) {
         return SparseSoftmaxCrossEntropyWithLogits(Dims{2, 0, 2}, x[0]);
       }},
      {"dense loss",
       {{2, 3}, {2, 3}},
       [](X x) {
         return SoftmaxCrossEntropyWithLogits(Softmax(x[1]), x[0], -1);
       }},
      {"sigmoid loss",
       {{3}, {3}},
       [](X x) { return SigmoidCrossEntropyWithLogits(x[1], x[0]); }},
      {"padded max pool",
       {{1, 3, 1}},
       [](X x) {
         return Build("max_pool", {x[0], 2, 2, Dims{0, 0, 1, 0, 0, 0}, "NWC"});
       }},
      {"embedding",
       {{2, 2}, {1, 2}},
       [](X x) {
         const Value rows =
             Build("embedding_lookup", {Values{x[0], x[1]}, Dims{2, 0, 2}, {}});
         return L2Loss(Build("clip_by_norm", {rows, 1.5, 1})) + x[1];
       }},
      {"moments",
       {{3, 2}},
       [](X x) {
         const absl::StatusOr<Values> moments = Moments(x[0], 0, false);
         return BatchNormalization(x[0], Nth(moments, 0), Nth(moments, 1), {},
                                   {}, Like(x[0], 0.1));
       }},
  };
  cases.insert(cases.end(), more.begin(), more.end());
}

const Table kTable(AddNetworks);

}  // namespace
}  // namespace tfn::gradient_cases
