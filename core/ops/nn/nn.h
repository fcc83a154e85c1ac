// The ops of neural networks. See math.h on Builders.
//
// These Builders have no C++ function:
//   (x)  elu relu relu6 selu softsign

#ifndef CORE_OPS_NN_NN_H_
#define CORE_OPS_NN_NN_H_

#include <optional>
#include <string_view>

#include "core/ops/kit/builder.h"

namespace tfn {

Value LeakyRelu(const Value& x, double alpha);
Value Gelu(const Value& x, bool approximate);
Value Silu(const Value& x, const std::optional<Value>& beta);
Value Softmax(const Value& logits, int64_t axis = -1);
Value LogSoftmax(const Value& logits, int64_t axis = -1);
Value SoftmaxCrossEntropyWithLogits(const Aux& labels, const Value& logits,
                                    int64_t axis);
Value SparseSoftmaxCrossEntropyWithLogits(const Aux& labels,
                                          const Value& logits);
Value SigmoidCrossEntropyWithLogits(const Value& labels, const Value& logits);

Value L2Loss(const Value& x);  // l2_loss.

// The result is scaled in the dtype of `rate`, so give a number as a float64.
Value Dropout(const Value& x, const Aux& rate,
              const std::optional<Aux>& noise_shape,
              std::optional<int64_t> seed);
// The shards hold the rows of one table in turn.
Value EmbeddingLookup(ValueSpan shards, const Aux& ids,
                      const std::optional<Aux>& max_norm);
Value DepthToSpace(const Value& x, int64_t block_size,
                   std::string_view data_format);
Value SpaceToDepth(const Value& x, int64_t block_size,
                   std::string_view data_format);

Value BiasAdd(const Value& x, const Value& bias, std::string_view data_format);
Value BatchNormalization(const Value& x, const Value& mean,
                         const Value& variance,
                         const std::optional<Value>& offset,
                         const std::optional<Value>& scale,
                         const Value& variance_epsilon);
absl::StatusOr<Values> Moments(const Value& x, const std::optional<Aux>& axes,
                               bool keepdims);

// Sizes, strides and dilations have one number, one for each spatial axis or
// one for each axis. `padding` is "SAME", "VALID", or "EXPLICIT" with two
// `explicit_paddings` for each axis. `data_format` is "NWC", "NHWC" or "NDHWC",
// or one of those with the C second; an empty one has the channels last. The
// Builders' names are as conv2d_transpose and max_pool2d.
Value Conv1d(const Value& x, const Value& filter, DimsView stride,
             std::string_view padding, std::string_view data_format,
             DimsView dilations);
Value Conv2d(const Value& x, const Value& filter, DimsView strides,
             std::string_view padding, DimsView explicit_paddings,
             std::string_view data_format, DimsView dilations);
Value Conv2dTranspose(const Value& x, const Value& filter,
                      const Aux& output_shape, DimsView strides,
                      std::string_view padding, DimsView explicit_paddings,
                      std::string_view data_format, DimsView dilations);
Value DepthwiseConv2d(const Value& x, const Value& filter, DimsView strides,
                      std::string_view padding, DimsView explicit_paddings,
                      std::string_view data_format, DimsView dilations);
Value MaxPool(const Value& x, DimsView ksize, DimsView strides,
              std::string_view padding, DimsView explicit_paddings,
              std::string_view data_format);
Value MaxPool2d(const Value& x, DimsView ksize, DimsView strides,
                std::string_view padding, DimsView explicit_paddings,
                std::string_view data_format);
Value AvgPool(const Value& x, DimsView ksize, DimsView strides,
              std::string_view padding, std::string_view data_format);
Value AvgPool2d(const Value& x, DimsView ksize, DimsView strides,
                std::string_view padding, std::string_view data_format);

}  // namespace tfn

#endif  // CORE_OPS_NN_NN_H_
