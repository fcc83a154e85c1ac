// The ops of neural networks. See math.h on Builders.
//
// These Builders have no C++ function:
//   (x)  elu relu relu6 selu softsign

#ifndef CORE_OPS_NN_H_
#define CORE_OPS_NN_H_

#include <optional>
#include <string_view>

#include "core/ops/builder.h"

namespace tfn {

Value LeakyRelu(const Value& x, double alpha);
Value Gelu(const Value& x, bool approximate);
Value Silu(const Value& x, double beta);
Value Softmax(const Value& logits, int64_t axis = -1);
Value LogSoftmax(const Value& logits, int64_t axis = -1);
Value SoftmaxCrossEntropyWithLogits(const Value& labels, const Value& logits,
                                    int64_t axis);
Value SparseSoftmaxCrossEntropyWithLogits(const Aux& labels,
                                          const Value& logits);
Value SigmoidCrossEntropyWithLogits(const Value& labels, const Value& logits);

Value BiasAdd(const Value& x, const Value& bias, std::string_view data_format);
Value BatchNormalization(const Value& x, const Value& mean,
                         const Value& variance,
                         const std::optional<Value>& offset,
                         const std::optional<Value>& scale,
                         const Value& variance_epsilon);
absl::StatusOr<Values> Moments(const Value& x, const Aux& axes, bool keepdims);

// Sizes, strides and dilations have 1, 2 or 4 numbers. `padding` is "SAME",
// "VALID", or "EXPLICIT" with 8 `explicit_paddings`; `data_format` is "NHWC" or
// "NCHW". Their Builders are conv2d, depthwise_conv2d, max_pool2d and
// avg_pool2d.
Value Conv2d(const Value& x, const Value& filter, DimsView strides,
             std::string_view padding, DimsView explicit_paddings,
             std::string_view data_format, DimsView dilations);
Value DepthwiseConv2d(const Value& x, const Value& filter, DimsView strides,
                      std::string_view padding, DimsView explicit_paddings,
                      std::string_view data_format, DimsView dilations);
Value MaxPool2d(const Value& x, DimsView ksize, DimsView strides,
                std::string_view padding, DimsView explicit_paddings,
                std::string_view data_format);
Value AvgPool2d(const Value& x, DimsView ksize, DimsView strides,
                std::string_view padding, std::string_view data_format);

}  // namespace tfn

#endif  // CORE_OPS_NN_H_
