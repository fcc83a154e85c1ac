// The ops of tf.image.

#ifndef CORE_OPS_IMAGE_IMAGE_H_
#define CORE_OPS_IMAGE_IMAGE_H_

#include <string_view>

#include "core/ops/kit/builder.h"

namespace tfn {

Value Resize(const Value& images, const Aux& size, std::string_view method,
             bool preserve_aspect_ratio = false, bool antialias = false);
Value CropAndResize(const Aux& image, const Aux& boxes, const Aux& box_indices,
                    const Aux& crop_size, std::string_view method,
                    double extrapolation_value);

}  // namespace tfn

#endif  // CORE_OPS_IMAGE_IMAGE_H_
