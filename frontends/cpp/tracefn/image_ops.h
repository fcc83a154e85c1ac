// The ops on images, which in Python are in tf.image.

#ifndef TRACEFN_IMAGE_OPS_H_
#define TRACEFN_IMAGE_OPS_H_

#include <limits>
#include <string_view>

#include "tracefn/tensor.h"

namespace tracefn {

// `images` is [batch, height, width, channels], or one image. `method` is
// "bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian"
// or "mitchellcubic". All but "nearest" give float32.
Tensor resize(const Operand& images, const Operand& size,
              std::string_view method = "bilinear",
              bool preserve_aspect_ratio = false, bool antialias = false);

// Each row of `boxes` is [top, left, bottom, right], from 0 to 1 across the
// image that `box_indices` gives for it. `method` is "bilinear" or "nearest".
Tensor crop_and_resize(const Operand& image, const Operand& boxes,
                       const Operand& box_indices, const Operand& crop_size,
                       std::string_view method = "bilinear",
                       double extrapolation_value = 0);

// The indices of the best boxes that overlap no better one too much.
Tensor non_max_suppression(
    const Operand& boxes, const Operand& scores, const Operand& max_output_size,
    const Operand& iou_threshold = 0.5,
    const Operand& score_threshold = -std::numeric_limits<double>::infinity());

}  // namespace tracefn

#endif  // TRACEFN_IMAGE_OPS_H_
