// The rows of the ops of tf.nn and tf.image.

#include "core/autodiff/gradient_rows.h"
#include "core/ops/nn.h"

namespace tfn::gradient_rows {

void AddNetworks(Cases& cases) {
  for (const char* format : {"NHWC", "NCHW"}) {
    const bool first = format[1] == 'C';
    const Dims image = first ? Dims{1, 2, 4, 3} : Dims{1, 4, 3, 2};
    const Cases more = {
        {"conv",
         {image, {2, 2, 2, 2}},
         [=](X x) {
           return Conv2d(x[0], x[1], {2, 1}, "SAME", {}, format, {1});
         }},
        {"grouped",
         {image, {2, 1, 1, 2}},
         [=](X x) {
           return Conv2d(x[0], x[1], {1}, "VALID", {}, format, {2});
         }},
        {"depthwise",
         {image, {2, 2, 2, 2}},
         [=](X x) {
           return DepthwiseConv2d(x[0], x[1], {1}, "SAME", {}, format, {1});
         }},
        {.name = "max pool",
         .shapes = {image},
         .function =
             [=](X x) {
               return MaxPool2d(x[0], {2}, {1, 2}, "SAME", {}, format);
             },
         .order = 3},
        {"average pool",
         {image},
         [=](X x) { return AvgPool2d(x[0], {3}, {2}, "SAME", format); }},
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
                                       {"is_training", op[14] == 'V'}});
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

}  // namespace tfn::gradient_rows
