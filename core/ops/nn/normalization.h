// The gradients of biases and batch norm, which files also have as ops.

#ifndef CORE_OPS_NN_NORMALIZATION_H_
#define CORE_OPS_NN_NORMALIZATION_H_

#include <string_view>

#include "core/trace/value.h"

namespace tfn {

// The gradient of a bias that was added to `x`.
Value SumPerChannel(const Value& x, std::string_view data_format);

// The gradients of FusedBatchNorm's inputs, from `grad` of its first output.
class BatchNormGradients {
 public:
  struct Options {
    double epsilon;
    std::string_view data_format;
    bool is_training;  // If so, the moments are those of `x`.
  };

  BatchNormGradients(const Value& grad, const Value& x, const Value& scale,
                     const Value& mean, const Value& variance, Options options);

  Value OfInput() const;
  Value OfScale() const;
  Value OfOffset() const;

 private:
  // A vector of channels, shaped to broadcast against the input.
  Value Spread(const Value& vector) const;

  Options options_;
  DType dtype_;
  Value scale_;
  Value grad_;
  Dims axes_;      // All but that of the channels.
  Value inverse_;  // Of the deviation.
  Value normal_;
};

}  // namespace tfn

#endif  // CORE_OPS_NN_NORMALIZATION_H_
