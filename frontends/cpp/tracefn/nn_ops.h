// The ops of neural networks, which in Python are in tf.nn.

#ifndef TRACEFN_NN_OPS_H_
#define TRACEFN_NN_OPS_H_

#include <cstdint>
#include <optional>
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
Tensor silu(const Operand& x, const Operand& beta = none);
Tensor softmax(const Operand& logits, int64_t axis = -1);
Tensor log_softmax(const Operand& logits, int64_t axis = -1);

Tensor softmax_cross_entropy_with_logits(const Operand& labels,
                                         const Operand& logits,
                                         int64_t axis = -1);
Tensor sparse_softmax_cross_entropy_with_logits(const Operand& labels,
                                                const Operand& logits);
Tensor sigmoid_cross_entropy_with_logits(const Operand& labels,
                                         const Operand& logits);
Tensor l2_loss(const Operand& x);

// Zeroes elements at this `rate`, and scales the rest up to keep their mean.
// The draws have `noise_shape`, and are broadcast against `x`.
Tensor dropout(const Operand& x, const Operand& rate,
               const Operand& noise_shape = none,
               std::optional<int64_t> seed = {});
// The rows at `ids`, each scaled down to a length of at most `max_norm`.
Tensor embedding_lookup(const Operand& table, const Operand& ids,
                        const Operand& max_norm = none);
Tensor depth_to_space(const Operand& x, int64_t block_size,
                      std::string_view data_format = "NHWC");
Tensor space_to_depth(const Operand& x, int64_t block_size,
                      std::string_view data_format = "NHWC");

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

// Sizes, strides and dilations are one integer, one for each spatial axis or
// one for each axis. `padding` is "SAME" or "VALID"; where it is an Operand, it
// may instead have two integers for each axis: what goes before and after it.
Tensor conv1d(const Operand& x, const Operand& filter, const Operand& stride,
              std::string_view padding, std::string_view data_format = "NWC",
              const Operand& dilations = 1);
Tensor conv2d(const Operand& x, const Operand& filter, const Operand& strides,
              const Operand& padding, std::string_view data_format = "NHWC",
              const Operand& dilations = 1);
// The gradient of conv2d with respect to images of `output_shape`.
Tensor conv2d_transpose(const Operand& x, const Operand& filter,
                        const Operand& output_shape, const Operand& strides,
                        const Operand& padding = "SAME",
                        std::string_view data_format = "NHWC",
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
// Over 1, 2 or 3 spatial axes. Without a `data_format`, channels are last.
Tensor max_pool(const Operand& x, const Operand& ksize, const Operand& strides,
                const Operand& padding, std::string_view data_format = {});
Tensor avg_pool(const Operand& x, const Operand& ksize, const Operand& strides,
                std::string_view padding, std::string_view data_format = {});

}  // namespace tracefn

#endif  // TRACEFN_NN_OPS_H_
