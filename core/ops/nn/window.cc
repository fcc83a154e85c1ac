#include "core/ops/nn/window.h"

#include <algorithm>
#include <string>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

// Keeps products of a window's numbers far from overflow.
constexpr int64_t kLargest = 1 << 24;

// By rank from 3, with the channels last and then first.
constexpr std::string_view kFormats[][2] = {
    {"NWC", "NCW"}, {"NHWC", "NCHW"}, {"NDHWC", "NCDHW"}};

absl::StatusOr<bool> HasChannelsFirst(std::string_view format, int64_t rank) {
  const auto& [last, first] = kFormats[rank - 3];
  if (format == last || format == first) return format == first;
  return InvalidArgument("data_format must be ", last, " or ", first,
                         ", but is ", format);
}

// These move the channels in a list that has `per_axis` numbers for each axis.
Dims MoveChannelsLast(DimsView numbers, int64_t per_axis = 1) {
  Dims moved(numbers.begin(), numbers.end());
  std::rotate(moved.begin() + per_axis, moved.begin() + 2 * per_axis,
              moved.end());
  return moved;
}
Dims MoveChannelsFirst(DimsView numbers) {
  Dims moved(numbers.begin(), numbers.end());
  std::rotate(moved.begin() + 1, moved.end() - 1, moved.end());
  return moved;
}

// The spatial part of an attribute that has `per_axis` numbers for each axis,
// all `neutral` for the batch and the channels.
absl::StatusOr<Dims> Spatial(const Node& node, std::string_view attr,
                             int64_t rank, bool channels_first,
                             int64_t per_axis, int64_t neutral) {
  const int64_t count = (rank - 2) * per_axis;
  if (node.op->FindAttr(attr) < 0) return Dims(count, neutral);
  const Dims& given = node.attr<Dims>(attr);
  if (std::ssize(given) == rank * per_axis) {
    const auto* const first =
        given.begin() + (channels_first ? 2 : 1) * per_axis;
    Dims spatial(first, first + count);
    const auto is_valid = [&](int64_t n) {
      return n >= neutral && n <= kLargest;
    };
    if (std::ranges::all_of(spatial, is_valid) &&
        std::ranges::count(given, neutral) ==
            std::ranges::count(spatial, neutral) + 2 * per_axis) {
      return spatial;
    }
  }
  return InvalidArgument(attr, " must be ", rank * per_axis,
                         " numbers of at least ", neutral, ", and just ",
                         neutral, " for the batch and the channels, but is ",
                         ListText(given));
}

std::string_view FormatOf(const Node& node, int64_t rank) {
  if (node.op->FindAttr("data_format") < 0) return kFormats[rank - 3][0];
  return node.attr<std::string>("data_format");
}

// The size of a max pool's window if it lies along the channels alone, else 1.
int64_t PooledChannels(const Node& node) {
  if (!node.op->name.starts_with("MaxPool") ||
      node.op->FindAttr("data_format") < 0 || FormatOf(node, 4) != "NHWC" ||
      node.attr<std::string>("padding") == "EXPLICIT") {
    return 1;
  }
  const Dims& size = node.attr<Dims>("ksize");
  const bool is_so = size.size() == 4 && size == node.attr<Dims>("strides") &&
                     size == Dims{1, 1, 1, size[3]} && size[3] > 1;
  return is_so ? size[3] : 1;
}

// Works out the axis's `out`, and its padding if that is SAME.
absl::Status Fit(Window::Axis& axis, bool same, bool is_pool) {
  if (axis.size == 0 || axis.size > kLargest)
    return InvalidArgument("a window cannot have size ", axis.size);
  if (axis.in == kUnknown) return absl::OkStatus();
  if (same) axis.out = (axis.in + axis.stride - 1) / axis.stride;
  if (axis.size == kUnknown) return absl::OkStatus();
  const int64_t reach = (axis.size - 1) * axis.dilation + 1;
  if (same) {
    const int64_t total =
        std::max<int64_t>((axis.out - 1) * axis.stride + reach - axis.in, 0);
    axis.before = total / 2;
    axis.after = total - total / 2;
    return absl::OkStatus();
  }
  const int64_t padded = axis.in + axis.before + axis.after;
  axis.out = (padded - reach + axis.stride) / axis.stride;
  if (axis.out < 0) {
    return InvalidArgument("a window of size ", reach,
                           " does not fit an axis of size ", padded);
  }
  if (is_pool && (std::max(axis.before, axis.after) >= reach ||
                  (axis.in == 0 && padded > 0))) {
    return InvalidArgument("a pool's padding must be smaller than its window");
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<AttrDef> Window::ConvAttrs(int64_t rank) {
  std::vector<AttrDef> attrs = {{"strides", AttrKind::kInts},
                                {"padding", AttrKind::kString},
                                {"data_format", kFormats[rank - 3][0]},
                                {"dilations", Dims(rank, 1)}};
  if (rank == 4) attrs.emplace_back("explicit_paddings", Dims());
  return attrs;
}

std::vector<AttrDef> Window::PoolAttrs(int64_t rank,
                                       bool with_explicit_paddings) {
  std::vector<AttrDef> attrs = {{"ksize", AttrKind::kInts},
                                {"strides", AttrKind::kInts},
                                {"padding", AttrKind::kString},
                                {"data_format", kFormats[rank - 3][0]}};
  if (with_explicit_paddings) attrs.emplace_back("explicit_paddings", Dims());
  return attrs;
}

absl::StatusOr<Window> Window::For(const Node& node, const PartialShape& image,
                                   const PartialShape* filter) {
  const int64_t rank = image.rank();
  Window window;
  TFN_ASSIGN_OR_RETURN(const bool first,
                       HasChannelsFirst(FormatOf(node, rank), rank));
  window.channels_first_ = first;
  window.image_ = first ? MoveChannelsLast(image.dims()) : image.dims();
  window.pooled_channels_ = PooledChannels(node);
  if (const int64_t channels = window.image_.back();
      channels != kUnknown && channels % window.pooled_channels_ != 0) {
    return InvalidArgument("a window of ", window.pooled_channels_,
                           " channels does not divide the shape ", image);
  }

  const auto spatial = [&](std::string_view attr) -> absl::StatusOr<Dims> {
    if (window.pooled_channels_ > 1) return Dims(rank - 2, 1);
    return Spatial(node, attr, rank, first, 1, 1);
  };
  // The ops that extract patches have names of their own for two of these.
  const bool extracts = node.op->FindAttr("ksizes") >= 0;
  TFN_ASSIGN_OR_RETURN(const Dims sizes,
                       spatial(extracts ? "ksizes" : "ksize"));
  TFN_ASSIGN_OR_RETURN(const Dims strides, spatial("strides"));
  TFN_ASSIGN_OR_RETURN(const Dims dilations,
                       spatial(extracts ? "rates" : "dilations"));
  const auto& padding = node.attr<std::string>("padding");
  Dims pads(2 * (rank - 2), 0);
  if (padding == "EXPLICIT" && node.op->FindAttr("explicit_paddings") >= 0) {
    TFN_ASSIGN_OR_RETURN(pads,
                         Spatial(node, "explicit_paddings", rank, first, 2, 0));
  } else if (padding != "SAME" && padding != "VALID") {
    return InvalidArgument("padding must be SAME or VALID, but is ", padding);
  }

  for (int64_t i = 0; i < rank - 2; ++i) {
    Axis axis = {.in = window.image_[1 + i],
                 .size = filter != nullptr ? filter->dim(i) : sizes[i],
                 .stride = strides[i],
                 .dilation = dilations[i],
                 .before = pads[2 * i],
                 .after = pads[2 * i + 1]};
    TFN_RETURN_IF_ERROR(Fit(axis, padding == "SAME", filter == nullptr));
    window.axes_.push_back(axis);
  }
  return window;
}

Dims Window::Result(int64_t channels) const {
  Dims shape = {image_[0]};
  for (const Axis& axis : axes_) shape.push_back(axis.out);
  shape.push_back(channels);
  return shape;
}

Dims Window::Pooled() const {
  const int64_t channels = image_.back();
  return Result(channels == kUnknown ? kUnknown : channels / pooled_channels_);
}

Dims Window::Params(int64_t groups) const {
  const Axis& y = axes_[axes_.size() - 2];
  const Axis& x = axes_.back();
  return {y.size,   x.size,  y.stride, x.stride, y.dilation, x.dilation,
          y.before, y.after, x.before, x.after,  groups};
}

Window Window::OnImages(int64_t images, Axis y, Axis x, int64_t channels) {
  Window window;
  window.image_ = {images, y.in, x.in, channels};
  window.axes_ = {y, x};
  return window;
}

std::vector<Window> Window::Stages() const {
  const auto still = [](int64_t size) { return Axis{size, size}; };
  const int64_t channels = image_.back();
  if (const int64_t size = pooled_channels_; size > 1) {
    return {OnImages(image_[0], still(image_[1] * image_[2]),
                     {channels, channels / size, size, size}, 1)};
  }
  if (axes_.size() == 2) return {*this};
  return {OnImages(image_[0] * image_[1], axes_[1], axes_[2], channels),
          OnImages(image_[0], axes_[0], still(axes_[1].out * axes_[2].out),
                   channels)};
}

absl::StatusOr<Term> Window::Patches(Term x, double padding) const {
  Dims outs, sizes, pads;
  for (const Axis& axis : axes_) {
    outs.push_back(axis.out);
    sizes.push_back(axis.size);
    pads.insert(pads.end(), {axis.before, axis.after, 0});
  }
  const Dims shape = Joined({{x.dim(0)}, outs, sizes, {x.dim(-1)}});
  TFN_RETURN_IF_ERROR(CheckShape(shape));
  x = prim::Pad(x, prim::Like(x, padding),
                Joined({{0, 0, 0}, pads, {0, 0, 0}}));
  TFN_RETURN_IF_ERROR(CheckShape(x.shape()));
  const Dims dense = StridesOf(x.shape());
  Dims strides = {dense[0]};
  for (const auto step : {&Axis::stride, &Axis::dilation}) {
    // A step past the end of an axis is never taken.
    for (int64_t i = 0; i < std::ssize(axes_); ++i)
      strides.push_back(dense[i + 1] * std::min(axes_[i].*step, x.dim(i + 1)));
  }
  strides.push_back(1);
  return prim::Reshape(
      prim::Strided(x, shape, 0, strides),
      Joined({{x.dim(0)}, outs, {NumElements(sizes), x.dim(-1)}}));
}

Dims Window::InFormat(DimsView shape) const {
  return channels_first_ ? MoveChannelsFirst(shape)
                         : Dims(shape.begin(), shape.end());
}

Term Window::InFormat(Term x) const {
  if (!channels_first_) return x;
  return prim::Transpose(x, MoveChannelsFirst(AllAxes(x.rank())));
}

Term Window::ToChannelsLast(Term x) const {
  if (!channels_first_) return x;
  return prim::Transpose(x, MoveChannelsLast(AllAxes(x.rank())));
}

absl::Status Window::CheckResult(const PartialShape& given,
                                 DimsView result) const {
  const PartialShape expected = InFormat(result);
  if (expected.Intersect(given)) return absl::OkStatus();
  return InvalidArgument("an image of shape ", PartialShape(InFormat(image_)),
                         " has a result of shape ", expected, ", not ", given);
}

absl::StatusOr<PartialShape> SizesOfRank(InferContext& c, int input,
                                         int64_t rank) {
  TFN_RETURN_IF_ERROR(c.ShapeOfRank(input, 1).status());
  TFN_ASSIGN_OR_RETURN(const PartialShape given, c.AsShape(input));
  if (const auto shape = given.Intersect(PartialShape::OfRank(rank)))
    return *shape;
  return InvalidArgument("`", c.node().op->inputs[input].name, "` must be ",
                         rank, " numbers, but is ", given);
}

absl::StatusOr<Dims> ForEachAxis(std::string_view name, DimsView given,
                                 int64_t rank, bool channels_first) {
  if (std::ssize(given) == rank) {
    return channels_first ? MoveChannelsLast(given)
                          : Dims(given.begin(), given.end());
  }
  if (given.size() != 1 && std::ssize(given) != rank - 2) {
    return ValueError(name, " must have 1, ", rank - 2, " or ", rank,
                      " numbers, but is ", ListText(given));
  }
  Dims all(rank, 1);
  for (int64_t i = 0; i < rank - 2; ++i) all[i + 1] = given[i % given.size()];
  return all;
}

Value SlideWindow(const Value& x, int64_t spatial_rank,
                  const WindowArguments& arguments,
                  absl::FunctionRef<Value(const Value&, NamedAttrs)> apply) {
  const int64_t rank = spatial_rank + 2;
  const bool is_row = spatial_rank == 1;  // It is an image of height 1.
  const std::string_view format = arguments.data_format;
  absl::StatusOr<bool> first = false;
  if (!format.empty())
    first = HasChannelsFirst(format, is_row && format.size() == 4 ? 4 : rank);
  if (!first.ok())
    return is_row ? ValueError(first.status().message()) : first.status();

  std::vector<NamedAttr> attrs;
  attrs.reserve(4);
  attrs.push_back({"padding", arguments.padding.mode});
  const std::pair<std::string_view, std::optional<DimsView>> lists[] = {
      {"ksize", arguments.ksize},
      {"strides", arguments.strides},
      {"dilations", arguments.dilations}};
  for (const auto& [name, given] : lists) {
    if (!given) continue;
    TFN_ASSIGN_OR_RETURN(Dims all, ForEachAxis(name, *given, rank, *first));
    if (is_row) all.insert(all.begin() + 1, 1);
    attrs.push_back({name, std::move(all)});
  }
  if (const DimsView pads = arguments.padding.counts;
      arguments.padding.mode == "EXPLICIT") {
    if (rank == 5) return ValueError("the padding of volumes must be a name");
    if (std::ssize(pads) != 2 * rank) {
      return ValueError("padding must be SAME, VALID or ", rank,
                        " pairs of counts, but has the counts ",
                        ListText(pads));
    }
    Dims all =
        *first ? MoveChannelsLast(pads, 2) : Dims(pads.begin(), pads.end());
    if (is_row) all.insert(all.begin() + 2, 2, 0);
    attrs.push_back({"explicit_paddings", std::move(all)});
  }

  Value y = *first ? Transpose(x, MoveChannelsLast(AllAxes(rank))) : x;
  y = is_row ? Squeeze(apply(ExpandDims(y, -3), attrs), {-3}) : apply(y, attrs);
  if (!*first) return y;
  return Transpose(y, MoveChannelsFirst(AllAxes(rank)));
}

Value SlideByPhases(const Value& images, const Value& window,
                    DimsView dilations, WindowPadding padding,
                    absl::FunctionRef<Value(const Value&)> apply) {
  const int64_t count = std::ssize(dilations) - 2;
  const Value rates = IntsConstant(dilations.subspan(1, count));
  const auto counts = [&](int64_t side) {
    Dims all(count, 0);
    for (int64_t i = 0; i < count && padding.mode == "EXPLICIT"; ++i)
      all[i] = padding.counts[2 * (i + 1) + side];
    return IntsConstant(all);
  };
  Value before = counts(0);
  Value after = counts(1);
  if (padding.mode == "SAME") {
    const Value total = (window - 1) * rates;
    before = FloorDiv(total, Like(total, 2));
    after = total - before;
  }
  const Value sizes = From(Before(Shape(images), count + 1), 1);
  const Value extra = FloorMod(-(before + sizes + after), rates);
  const Value phases = Apply(
      "SpaceToBatchND", {images, rates, Stack({before, after + extra}, 1)});
  return Apply(
      "BatchToSpaceND",
      {apply(phases), rates, Stack({IntsConstant(Dims(count, 0)), extra}, 1)});
}

}  // namespace tfn
