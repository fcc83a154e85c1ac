#include "tracefn/image_ops.h"

#include "frontends/cpp/bridge.h"

namespace tracefn {

using internal::Call;

Tensor resize(const Operand& images, const Operand& size,
              std::string_view method, bool preserve_aspect_ratio,
              bool antialias) {
  return Call("resize",
              {images, size, method, preserve_aspect_ratio, antialias});
}
Tensor crop_and_resize(const Operand& image, const Operand& boxes,
                       const Operand& box_indices, const Operand& crop_size,
                       std::string_view method, double extrapolation_value) {
  return Call("crop_and_resize", {image, boxes, box_indices, crop_size, method,
                                  extrapolation_value});
}
Tensor non_max_suppression(const Operand& boxes, const Operand& scores,
                           const Operand& max_output_size,
                           const Operand& iou_threshold,
                           const Operand& score_threshold) {
  return Call("non_max_suppression",
              {boxes, scores, max_output_size, iou_threshold, score_threshold});
}

}  // namespace tracefn
