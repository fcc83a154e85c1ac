// The geometry that convolutions and pools share.

#ifndef CORE_OPS_WINDOW_H_
#define CORE_OPS_WINDOW_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/compile/program_builder.h"
#include "core/graph/graph.h"

namespace tfn {

// A node's window on one image shape. Shapes and terms inside are NHWC.
class Window {
 public:
  // The attributes of a convolution, or of a pool.
  static std::vector<AttrDef> ConvAttrs();
  static std::vector<AttrDef> PoolAttrs(bool with_explicit_paddings);

  // `image` has rank 4, in the node's format. A pool has no `filter`.
  static absl::StatusOr<Window> For(const Node& node, const PartialShape& image,
                                    const PartialShape* filter = nullptr);

  const Dims& image() const { return image_; }
  // The result, with this many channels.
  Dims Result(int64_t channels) const {
    return {image_[0], height_, width_, channels};
  }
  // The params of a primitive; they mean something only for whole shapes.
  Dims Params(int64_t groups = 1) const;

  // Between the node's format and NHWC.
  Dims InFormat(DimsView nhwc) const;
  Term InFormat(Term nhwc) const;
  Term ToNhwc(Term x) const;

  // Checks the shape of a gradient of the result.
  absl::Status CheckResult(const PartialShape& given, int64_t channels) const;

 private:
  bool channels_first_ = false;
  Dims image_;
  int64_t height_ = kUnknown;
  int64_t width_ = kUnknown;
  Dims params_;
};

// An attribute with a number for each of the four axes, from one for all, one
// for each of height and width, or four.
Dims FourSizes(DimsView sizes, std::string_view data_format);

}  // namespace tfn

#endif  // CORE_OPS_WINDOW_H_
