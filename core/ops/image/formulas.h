// What the formulas of tf.image share. An image is [height, width, channels],
// after any axes of a batch.

#ifndef CORE_OPS_IMAGE_FORMULAS_H_
#define CORE_OPS_IMAGE_FORMULAS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "core/ops/kit/builder.h"

namespace tfn::image {

// Fails if the rank is known to be below 3.
absl::Status CheckImages(std::string_view function, const Value& images);

// Python's x[start:stop:step] along an axis that counts from the end.
Value SliceFromEnd(const Value& x, int64_t axis, std::optional<int64_t> start,
                   std::optional<int64_t> stop, int64_t step = 1);

// The value of a real scalar, if it is known now.
std::optional<double> KnownNumber(const Value& x);

// `formula(inputs)`, as a constant if all inputs are, so that a trace knows the
// sizes that follow from it.
Value Folded(ValueSpan inputs, absl::FunctionRef<Value(ValueSpan)> formula);

// Gives `error` if `holds` is known to be false somewhere. If it is not known,
// the call fails with that message.
absl::Status Expect(const Value& holds, const absl::Status& error);

// The pixel of each image [batch, height, width, channels] at the whole float32
// coordinates `y` and `x`, which broadcast to [batch, rows, columns]. Outside
// the image it is `fill`.
Value PixelsAt(const Value& images, const Value& y, const Value& x,
               const Value& fill);

// These are as in tf.image.
Value ConvertDType(const Value& image, DType dtype, bool saturate = false);
Value AdjustBrightness(const Value& image, const Aux& delta);
Value AdjustContrast(const Value& images, const Aux& factor);
Value AdjustHue(const Value& image, const Aux& delta);
Value AdjustSaturation(const Value& image, const Aux& factor);
Value AdjustJpegQuality(const Value& image, const Aux& quality,
                        std::string_view dct_method = "");

}  // namespace tfn::image

#endif  // CORE_OPS_IMAGE_FORMULAS_H_
