// The ops of neural networks, which in Python are in tf.nn.

#ifndef TRACEFN_NN_OPS_H_
#define TRACEFN_NN_OPS_H_

#include <cstdint>
#include <string_view>
#include <utility>

#include "tracefn/tensor.h"

namespace tracefn {

Tensor elu(const Operand& x);
Tensor relu(const Operand& x);
Tensor relu6(const Operand& x);
Tensor selu(const Operand& x);
Tensor softsign(const Operand& x);
Tensor leaky_relu(const Operand& x, double alpha = 0.2);
Tensor gelu(const Operand& x, bool approximate = false);
Tensor silu(const Operand& x, double beta = 1);
Tensor softmax(const Operand& logits, int64_t axis = -1);
Tensor log_softmax(const Operand& logits, int64_t axis = -1);

Tensor softmax_cross_entropy_with_logits(const Operand& labels,
                                         const Operand& logits,
                                         int64_t axis = -1);
Tensor sparse_softmax_cross_entropy_with_logits(const Operand& labels,
                                                const Operand& logits);
Tensor sigmoid_cross_entropy_with_logits(const Operand& labels,
                                         const Operand& logits);

Tensor bias_add(const Operand& x, const Operand& bias,
                std::string_view data_format = "NHWC");
// `offset` and `scale` may be `none`.
Tensor batch_normalization(const Operand& x, const Operand& mean,
                           const Operand& variance, const Operand& offset,
                           const Operand& scale,
                           const Operand& variance_epsilon);
// The mean and the variance.
std::pair<Tensor, Tensor> moments(const Operand& x, const Operand& axes,
                                  bool keepdims = false);

// Sizes, strides and dilations are 1, 2 or 4 integers. `padding` is "SAME",
// "VALID", or 8 integers: what goes before and after each axis.
Tensor conv2d(const Operand& x, const Operand& filter, const Operand& strides,
              const Operand& padding, std::string_view data_format = "NHWC",
              const Operand& dilations = 1);
Tensor depthwise_conv2d(const Operand& x, const Operand& filter,
                        const Operand& strides, const Operand& padding,
                        std::string_view data_format = "NHWC",
                        const Operand& dilations = 1);
Tensor max_pool2d(const Operand& x, const Operand& ksize,
                  const Operand& strides, const Operand& padding,
                  std::string_view data_format = "NHWC");
Tensor avg_pool2d(const Operand& x, const Operand& ksize,
                  const Operand& strides, std::string_view padding,
                  std::string_view data_format = "NHWC");

}  // namespace tracefn

#endif  // TRACEFN_NN_OPS_H_
