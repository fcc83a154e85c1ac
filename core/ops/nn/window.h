// The geometry that convolutions and pools share.

#ifndef CORE_OPS_NN_WINDOW_H_
#define CORE_OPS_NN_WINDOW_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/graph/graph.h"
#include "core/graph/infer.h"
#include "core/ops/kit/builder.h"
#include "core/program/program_builder.h"

namespace tfn {

// A node's window on one shape of images (rank 4) or volumes (rank 5). Shapes
// and terms inside have their channels last.
class Window {
 public:
  // One axis that the window slides along. `in`, `out` and `size` may be
  // kUnknown, and the padding then means nothing.
  struct Axis {
    int64_t in = kUnknown;
    int64_t out = kUnknown;
    int64_t size = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t before = 0;
    int64_t after = 0;
  };

  // The attributes of a convolution, or of a pool.
  static std::vector<AttrDef> ConvAttrs(int64_t rank);
  static std::vector<AttrDef> PoolAttrs(int64_t rank,
                                        bool with_explicit_paddings);

  // `image` has the op's rank and the node's format, which is channels last if
  // it names none. Only a convolution has a `filter`.
  static absl::StatusOr<Window> For(const Node& node, const PartialShape& image,
                                    const PartialShape* filter = nullptr);

  const Dims& image() const { return image_; }
  const Axis& axis(size_t i) const { return axes_[i]; }
  // The result of a convolution that gives this many channels, or of a pool.
  Dims Result(int64_t channels) const;
  Dims Pooled() const;

  // The rest needs whole shapes.

  // The params of a primitive, for the last two axes.
  Dims Params(int64_t groups = 1) const;
  // Windows on images that pool as this one does, when each is given the result
  // of the one before in its own shape.
  std::vector<Window> Stages() const;
  // What lies under each place of the window, as [images, the result's spatial
  // axes..., places, channels]. `x` may have other images and channels.
  absl::StatusOr<Term> Patches(Term x, double padding) const;

  // Between the node's format and channels last.
  Dims InFormat(DimsView shape) const;
  Term InFormat(Term x) const;
  Term ToChannelsLast(Term x) const;

  // Checks the shape of a gradient of the result.
  absl::Status CheckResult(const PartialShape& given, DimsView result) const;

 private:
  static Window OnImages(int64_t images, Axis y, Axis x, int64_t channels);

  bool channels_first_ = false;
  Dims image_;
  absl::InlinedVector<Axis, 3> axes_;
  int64_t pooled_channels_ = 1;  // How many channels a pool makes into one.
};

// An input that holds the sizes of a tensor of this rank.
absl::StatusOr<PartialShape> SizesOfRank(InferContext& c, int input,
                                         int64_t rank);

// A number for each axis, with the channels last, from one for all spatial
// axes, one for each of those, or one for each axis.
absl::StatusOr<Dims> ForEachAxis(std::string_view name, DimsView given,
                                 int64_t rank, bool channels_first);

// What users say of a window: see nn.h. A pool has a `ksize`, and a convolution
// has `dilations`.
struct WindowArguments {
  std::optional<DimsView> ksize;
  DimsView strides;
  WindowPadding padding;
  std::string_view data_format;
  std::optional<DimsView> dilations;
};

// Calls `apply` with `x` as images or volumes that have their channels last,
// and with the attributes for those, and gives its result the form that `x`
// had. TensorFlow's CPU kernels take no other layout, so an export has only
// this one.
Value SlideWindow(const Value& x, int64_t spatial_rank,
                  const WindowArguments& arguments,
                  absl::FunctionRef<Value(const Value&, NamedAttrs)> apply);

// A dilated window with strides of 1, as a plain one over each phase of the
// pixels. `apply` slides that one, without padding. `window` holds its spatial
// sizes; `dilations` and the padding's counts are for all axes of `images`,
// which have their channels last.
Value SlideByPhases(const Value& images, const Value& window,
                    DimsView dilations, WindowPadding padding,
                    absl::FunctionRef<Value(const Value&)> apply);

}  // namespace tfn

#endif  // CORE_OPS_NN_WINDOW_H_
