#include "tracefn/nn_ops.h"

#include "frontends/cpp/bridge.h"

namespace tracefn {
namespace {

using internal::Bridge;
using internal::Call;
using internal::CallMany;

bool IsNamed(const Operand& padding) {
  return Bridge::DTypeOf(padding) == tfn::DType::kString;
}
Operand Mode(const Operand& padding) {
  return IsNamed(padding) ? padding : Operand("EXPLICIT");
}
Operand Amounts(const Operand& padding) {
  return IsNamed(padding) ? Operand(std::vector<int64_t>()) : padding;
}

std::pair<Tensor, Tensor> AsPair(std::vector<Tensor> two) {
  return {std::move(two[0]), std::move(two[1])};
}

}  // namespace

Tensor elu(const Operand& x) { return Call("elu", {x}); }
Tensor relu(const Operand& x) { return Call("relu", {x}); }
Tensor relu6(const Operand& x) { return Call("relu6", {x}); }
Tensor selu(const Operand& x) { return Call("selu", {x}); }
Tensor softsign(const Operand& x) { return Call("softsign", {x}); }
Tensor leaky_relu(const Operand& x, double alpha) {
  return Call("leaky_relu", {x, alpha});
}
Tensor gelu(const Operand& x, bool approximate) {
  return Call("gelu", {x, approximate});
}
Tensor silu(const Operand& x, const Operand& beta) {
  return Call("silu", {x, beta});
}
Tensor softmax(const Operand& logits, int64_t axis) {
  return Call("softmax", {logits, axis});
}
Tensor log_softmax(const Operand& logits, int64_t axis) {
  return Call("log_softmax", {logits, axis});
}
Tensor softmax_cross_entropy_with_logits(const Operand& labels,
                                         const Operand& logits, int64_t axis) {
  return Call("softmax_cross_entropy_with_logits", {labels, logits, axis});
}
Tensor sparse_softmax_cross_entropy_with_logits(const Operand& labels,
                                                const Operand& logits) {
  return Call("sparse_softmax_cross_entropy_with_logits", {labels, logits});
}
Tensor sigmoid_cross_entropy_with_logits(const Operand& labels,
                                         const Operand& logits) {
  return Call("sigmoid_cross_entropy_with_logits", {labels, logits});
}
Tensor l2_loss(const Operand& x) { return Call("l2_loss", {x}); }
Tensor dropout(const Operand& x, const Operand& rate,
               const Operand& noise_shape, std::optional<int64_t> seed) {
  return Call("dropout", {x, Bridge::Widest(rate), noise_shape, seed});
}
Tensor embedding_lookup(const Operand& table, const Operand& ids,
                        const Operand& max_norm) {
  return Call("embedding_lookup", {Operands({table}, Bridge::HereOf(table)),
                                   ids, Bridge::Widest(max_norm)});
}
Tensor depth_to_space(const Operand& x, int64_t block_size,
                      std::string_view data_format) {
  return Call("depth_to_space", {x, block_size, data_format});
}
Tensor space_to_depth(const Operand& x, int64_t block_size,
                      std::string_view data_format) {
  return Call("space_to_depth", {x, block_size, data_format});
}
Tensor bias_add(const Operand& x, const Operand& bias,
                std::string_view data_format) {
  return Call("bias_add", {x, bias, data_format});
}
Tensor batch_normalization(const Operand& x, const Operand& mean,
                           const Operand& variance, const Operand& offset,
                           const Operand& scale,
                           const Operand& variance_epsilon) {
  return Call("batch_normalization", {x, mean, variance, offset, scale,
                                      Bridge::Widest(variance_epsilon)});
}
std::pair<Tensor, Tensor> moments(const Operand& x, const Operand& axes,
                                  bool keepdims) {
  return AsPair(CallMany("moments", {x, axes, keepdims}));
}
Tensor conv1d(const Operand& x, const Operand& filter, const Operand& stride,
              std::string_view padding, std::string_view data_format,
              const Operand& dilations) {
  return Call("conv1d", {x, filter, stride, padding, data_format, dilations});
}
Tensor conv2d(const Operand& x, const Operand& filter, const Operand& strides,
              const Operand& padding, std::string_view data_format,
              const Operand& dilations) {
  return Call("conv2d", {x, filter, strides, Mode(padding), Amounts(padding),
                         data_format, dilations});
}
Tensor conv2d_transpose(const Operand& x, const Operand& filter,
                        const Operand& output_shape, const Operand& strides,
                        const Operand& padding, std::string_view data_format,
                        const Operand& dilations) {
  return Call("conv2d_transpose",
              {x, filter, output_shape, strides, Mode(padding),
               Amounts(padding), data_format, dilations});
}
Tensor depthwise_conv2d(const Operand& x, const Operand& filter,
                        const Operand& strides, const Operand& padding,
                        std::string_view data_format,
                        const Operand& dilations) {
  return Call("depthwise_conv2d", {x, filter, strides, Mode(padding),
                                   Amounts(padding), data_format, dilations});
}
Tensor max_pool2d(const Operand& x, const Operand& ksize,
                  const Operand& strides, const Operand& padding,
                  std::string_view data_format) {
  return Call("max_pool2d", {x, ksize, strides, Mode(padding), Amounts(padding),
                             data_format});
}
Tensor avg_pool2d(const Operand& x, const Operand& ksize,
                  const Operand& strides, std::string_view padding,
                  std::string_view data_format) {
  return Call("avg_pool2d", {x, ksize, strides, padding, data_format});
}
Tensor max_pool(const Operand& x, const Operand& ksize, const Operand& strides,
                const Operand& padding, std::string_view data_format) {
  return Call("max_pool", {x, ksize, strides, Mode(padding), Amounts(padding),
                           data_format});
}
Tensor avg_pool(const Operand& x, const Operand& ksize, const Operand& strides,
                std::string_view padding, std::string_view data_format) {
  return Call("avg_pool", {x, ksize, strides, padding, data_format});
}

}  // namespace tracefn
