#include "core/ops/window.h"

#include <algorithm>
#include <string>

#include "core/ops/op_kit.h"

namespace tfn {
namespace {

// Keeps products of a window's numbers far from overflow.
constexpr int64_t kLargest = 1 << 24;

// The height and width of an attribute that has `per_axis` numbers for each
// axis, all `neutral` for the batch and the channels.
absl::StatusOr<Dims> Spatial(const Node& node, std::string_view attr,
                             bool channels_first, int64_t per_axis,
                             int64_t neutral) {
  if (node.op->FindAttr(attr) < 0) return Dims(2 * per_axis, neutral);
  const Dims& given = node.attr<Dims>(attr);
  if (std::ssize(given) == 4 * per_axis) {
    const auto* const first =
        given.begin() + (channels_first ? 2 : 1) * per_axis;
    Dims spatial(first, first + 2 * per_axis);
    const auto is_valid = [&](int64_t n) {
      return n >= neutral && n <= kLargest;
    };
    if (std::ranges::all_of(spatial, is_valid) &&
        std::ranges::count(given, neutral) ==
            std::ranges::count(spatial, neutral) + 2 * per_axis) {
      return spatial;
    }
  }
  return InvalidArgument(attr, " must be ", 4 * per_axis,
                         " numbers of at least ", neutral, ", and just ",
                         neutral, " for the batch and the channels, but is ",
                         ListText(given));
}

}  // namespace

std::vector<AttrDef> Window::ConvAttrs() {
  return {{"strides", AttrKind::kInts},
          {"padding", AttrKind::kString},
          {"explicit_paddings", Dims()},
          {"data_format", "NHWC"},
          {"dilations", Dims{1, 1, 1, 1}}};
}

std::vector<AttrDef> Window::PoolAttrs(bool with_explicit_paddings) {
  std::vector<AttrDef> attrs = {{"ksize", AttrKind::kInts},
                                {"strides", AttrKind::kInts},
                                {"padding", AttrKind::kString},
                                {"data_format", "NHWC"}};
  if (with_explicit_paddings) attrs.emplace_back("explicit_paddings", Dims());
  return attrs;
}

absl::StatusOr<Window> Window::For(const Node& node, const PartialShape& image,
                                   const PartialShape* filter) {
  Window window;
  TFN_ASSIGN_OR_RETURN(const bool first,
                       ChannelsFirst(node.attr<std::string>("data_format")));
  window.channels_first_ = first;
  window.image_ =
      first ? Dims{image.dim(0), image.dim(2), image.dim(3), image.dim(1)}
            : image.dims();

  TFN_ASSIGN_OR_RETURN(Dims size, Spatial(node, "ksize", first, 1, 1));
  if (filter != nullptr) size = {filter->dim(0), filter->dim(1)};
  TFN_ASSIGN_OR_RETURN(const Dims strides,
                       Spatial(node, "strides", first, 1, 1));
  TFN_ASSIGN_OR_RETURN(const Dims dilations,
                       Spatial(node, "dilations", first, 1, 1));
  const auto& padding = node.attr<std::string>("padding");
  Dims pads(4, 0);
  if (padding == "EXPLICIT" && node.op->FindAttr("explicit_paddings") >= 0) {
    TFN_ASSIGN_OR_RETURN(pads, Spatial(node, "explicit_paddings", first, 2, 0));
  } else if (padding != "SAME" && padding != "VALID") {
    return InvalidArgument("padding must be SAME or VALID, but is ", padding);
  }

  for (const size_t i : {0, 1}) {
    const int64_t in = window.image_[1 + i];
    if (size[i] == 0 || size[i] > kLargest)
      return InvalidArgument("a window cannot have size ", size[i]);
    if (in == kUnknown || size[i] == kUnknown) continue;
    const int64_t reach = (size[i] - 1) * dilations[i] + 1;
    int64_t& out = i == 0 ? window.height_ : window.width_;
    if (padding == "SAME") {
      out = (in + strides[i] - 1) / strides[i];
      const int64_t total =
          std::max<int64_t>((out - 1) * strides[i] + reach - in, 0);
      pads[2 * i] = total / 2;
      pads[2 * i + 1] = total - total / 2;
      continue;
    }
    const int64_t padded = in + pads[2 * i] + pads[2 * i + 1];
    if (padded + 1 < reach) {
      return InvalidArgument("a window of size ", reach,
                             " does not fit an image of shape ", image);
    }
    if (filter == nullptr && (std::max(pads[2 * i], pads[2 * i + 1]) >= reach ||
                              (in == 0 && padded > 0))) {
      return InvalidArgument(
          "a pool's padding must be smaller than its window");
    }
    out = (padded - reach + strides[i]) / strides[i];
  }
  window.params_ = {size[0],      size[1], strides[0], strides[1], dilations[0],
                    dilations[1], pads[0], pads[1],    pads[2],    pads[3]};
  return window;
}

Dims Window::Params(int64_t groups) const {
  Dims params = params_;
  params.push_back(groups);
  return params;
}

Dims Window::InFormat(DimsView nhwc) const {
  if (channels_first_) return {nhwc[0], nhwc[3], nhwc[1], nhwc[2]};
  return {nhwc.begin(), nhwc.end()};
}

Term Window::InFormat(Term nhwc) const {
  return channels_first_ ? prim::Transpose(nhwc, {0, 3, 1, 2}) : nhwc;
}

Term Window::ToNhwc(Term x) const {
  return channels_first_ ? prim::Transpose(x, {0, 2, 3, 1}) : x;
}

absl::Status Window::CheckResult(const PartialShape& given,
                                 int64_t channels) const {
  const PartialShape expected = InFormat(Result(channels));
  if (expected.Intersect(given)) return absl::OkStatus();
  return InvalidArgument("the gradient must have shape ", expected,
                         ", but has ", given);
}

Dims FourSizes(DimsView sizes, std::string_view data_format) {
  if (sizes.size() != 1 && sizes.size() != 2)
    return {sizes.begin(), sizes.end()};
  if (data_format == "NCHW") return {1, 1, sizes.front(), sizes.back()};
  return {1, sizes.front(), sizes.back(), 1};
}

}  // namespace tfn
