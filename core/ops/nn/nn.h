// The builders of neural networks that other files call.

#ifndef CORE_OPS_NN_NN_H_
#define CORE_OPS_NN_NN_H_

#include <optional>
#include <string_view>

#include "core/ops/kit/builder.h"

namespace tfn {

Value Softmax(const Value& logits, int64_t axis = -1);
Value LogSoftmax(const Value& logits, int64_t axis = -1);
Value SoftmaxCrossEntropyWithLogits(const Aux& labels, const Value& logits,
                                    int64_t axis);
Value SparseSoftmaxCrossEntropyWithLogits(const Aux& labels,
                                          const Value& logits);
Value SigmoidCrossEntropyWithLogits(const Value& labels, const Value& logits);

Value L2Loss(const Value& x);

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

}  // namespace tfn

#endif  // CORE_OPS_NN_NN_H_
