// Convolutions and their gradients as contractions, with no copy of the image:
//
//               rows            columns           depth
//   forward     result pixels   result channels   taps x image channels
//   to image    image pixels    image channels    taps x result channels
//   to filter   taps x image channels   result channels   result pixels
//
// where the channels are those of one group.

#include <array>

#include "backends/vulkan/kernels/contraction.h"

namespace tfn::vulkan {
namespace {

using Axis = Factor::Axis;

struct Geometry {
  explicit Geometry(const PlacedNode& placed)
      : op(placed.node.op),
        params(placed.node.params),
        image((op == TFN_OP_CONV_INPUT_GRAD ? placed.result() : placed.input(0))
                  .dims),
        result((op == TFN_OP_CONV
                    ? placed.result()
                    : placed.input(op == TFN_OP_CONV_INPUT_GRAD ? 0 : 1))
                   .dims),
        groups(params[TFN_WINDOW_GROUPS]),
        taps(params[TFN_WINDOW_HEIGHT] * params[TFN_WINDOW_WIDTH]),
        in(image[3] / groups),
        out(result[3] / groups) {}

  bool IsDepthwise() const { return groups > 1 && in == 1 && out == 1; }
  // Whether each pixel of the result is that of the image.
  bool IsPointwise() const {
    return taps == 1 && image[1] == result[1] && image[2] == result[2] &&
           params[TFN_WINDOW_STRIDE_H] == 1 && params[TFN_WINDOW_STRIDE_W] == 1;
  }
  // The commonest depthwise window gets code of its own.
  bool IsFixed() const {
    return IsDepthwise() && params[TFN_WINDOW_HEIGHT] == 3 && taps == 9;
  }

  tfn_op op;
  const std::vector<int64_t>&params, &image, &result;
  int64_t groups, taps, in, out;
};

// A place in a window: the tap's row and column, and a channel of the group.
struct Tap {
  Val y, x, channel;
};

// Reads through windows. Forwards, a pixel of the result and a tap give one of
// the image. Backwards, a pixel of the image and a tap give one of the result.
class Windows {
 public:
  Windows(Kernel& k, const Geometry& geometry, bool backwards)
      : backwards_(backwards) {
    const std::vector<int64_t>& walked =
        backwards ? geometry.image : geometry.result;
    const std::vector<int64_t>& read =
        backwards ? geometry.result : geometry.image;
    const std::vector<int64_t>& params = geometry.params;
    for (int i = 0; i < 2; ++i) {
      const int64_t stride = params[TFN_WINDOW_STRIDE_H + i];
      axes_[i] = {k.DivisorOf(walked[1 + i]), k.Size(read[1 + i]),
                  k.Size(params[TFN_WINDOW_DILATION_H + i]),
                  k.Size(params[TFN_WINDOW_PAD_TOP + 2 * i])};
      if (backwards) {
        axes_[i].divisor = k.DivisorOf(stride, stride == 1);
      } else {
        axes_[i].stride = k.Size(stride);
      }
    }
    width_ = k.DivisorOf(params[TFN_WINDOW_WIDTH], geometry.IsFixed());
    group_ = k.DivisorOf(backwards ? geometry.out : geometry.in,
                         geometry.IsDepthwise());
    channels_ = k.Size(read[3]);
  }

  Tap TapAt(Val number) const {
    const auto [tap, channel] = group_.Split(number);
    const auto [y, x] = width_.Split(tap);
    return {y * axes_[0].dilation, x * axes_[1].dilation, channel};
  }

  // The image's number, and the corner of the pixel's window.
  std::array<Val, 3> CornerOf(Val pixel) const {
    const auto [rest, x] = axes_[1].walked.Split(pixel);
    const auto [n, y] = axes_[0].walked.Split(rest);
    const auto corner = [&](const Direction& axis, Val at) {
      return backwards_ ? at + axis.padding : at * axis.stride - axis.padding;
    };
    return {n, corner(axes_[0], y), corner(axes_[1], x)};
  }

  // A negative coordinate wraps, and so is beyond the size.
  Address At(Val g, const std::array<Val, 3>& corner, const Tap& tap) const {
    Val pixel = corner[0];
    Val inside = g.shader->FromBits(Type::kBool, 1);
    for (int i = 0; i < 2; ++i) {
      const Val offset = i == 0 ? tap.y : tap.x;
      Val at = corner[1 + i] + offset;
      if (backwards_) {
        const auto [whole, rest] =
            axes_[i].divisor.Split(corner[1 + i] - offset);
        inside = inside & (offset <= corner[1 + i]) & Eq(rest, 0);
        at = whole;
      }
      inside = inside & (at < axes_[i].size);
      pixel = pixel * axes_[i].size + at;
    }
    return {pixel * channels_ + g * group_.value() + tap.channel, inside};
  }

 private:
  struct Direction {
    Divisor walked;
    Val size, dilation, padding, stride;
    Divisor divisor;  // The stride, backwards.
  };

  bool backwards_;
  std::array<Direction, 2> axes_;
  Divisor width_, group_;
  Val channels_;
};

// Marks a factor in which a group's `count` channels lie side by side.
Factor WithChannels(Factor factor, const Geometry& geometry, Axis axis,
                    int64_t count) {
  const bool depthwise = geometry.IsDepthwise();
  factor.contiguous = depthwise ? Axis::kGroup : axis;
  factor.in_fours = (depthwise ? geometry.groups : count) % 4 == 0;
  return factor;
}

// A matrix with `count` columns for each group.
Factor Matrix(Place place, const Geometry& geometry, Axis columns,
              int64_t count) {
  const int64_t pitch = geometry.groups * count;
  const auto group_offset = [=](Kernel& k) -> std::function<Val(Val)> {
    return [size = k.Size(count)](Val g) { return g * size; };
  };
  return WithChannels(columns == Axis::kOuter
                          ? StridedFactor(place, 1, pitch, group_offset)
                          : StridedFactor(place, pitch, 1, group_offset),
                      geometry, columns, count);
}

// The image or the result's gradient, as a matrix of pixels by taps.
Factor Patches(Place place, const Geometry& geometry) {
  const bool backwards = geometry.op == TFN_OP_CONV_INPUT_GRAD;
  const bool by_taps = geometry.op == TFN_OP_CONV_FILTER_GRAD;
  const Axis axis = by_taps ? Axis::kOuter : Axis::kInner;
  const int64_t count = backwards ? geometry.out : geometry.in;
  if (geometry.IsPointwise()) return Matrix(place, geometry, axis, count);
  const auto lines = [=](Kernel& k) -> Factor::Lines {
    return [w = Windows(k, geometry, backwards), by_taps](
               Val g, Val outer) -> Factor::Line {
      if (by_taps) {
        return [w, g, tap = w.TapAt(outer)](Val pixel) {
          return w.At(g, w.CornerOf(pixel), tap);
        };
      }
      return [w, g, corner = w.CornerOf(outer)](Val inner) {
        return w.At(g, corner, w.TapAt(inner));
      };
    };
  };
  return WithChannels({place, lines}, geometry, axis, count);
}

// The filter with image channels as its columns.
Factor FilterByImageChannels(Place place, const Geometry& geometry) {
  const auto lines = [=](Kernel& k) -> Factor::Lines {
    return [out = k.DivisorOf(geometry.out, geometry.IsDepthwise()),
            pitch = k.Size(geometry.result[3]),
            tap_size = k.Size(geometry.in * geometry.result[3])](
               Val g, Val column) -> Factor::Line {
      return [=, start = column * pitch + g * out.value()](Val inner) {
        const auto [tap, channel] = out.Split(inner);
        return Address{start + tap * tap_size + channel};
      };
    };
  };
  return WithChannels({place, lines}, geometry, Axis::kInner, geometry.out);
}

}  // namespace

void EmitConvolution(Target& target, const PlacedNode& placed) {
  const Geometry geometry(placed);
  const auto pixels = [](std::span<const int64_t> dims) {
    return tracefn::sdk::Product(dims.first(3));
  };
  Contraction c(placed);
  c.groups = geometry.groups;
  c.groups_inside = true;
  c.rows = pixels(placed.result().dims);
  c.columns = placed.result().dims[3] / geometry.groups;
  c.a = Patches(placed.inputs[0], geometry);
  if (geometry.op == TFN_OP_CONV_INPUT_GRAD) {
    c.depth = geometry.taps * geometry.out;
    c.skips_outside = !geometry.IsPointwise();
    c.b = FilterByImageChannels(placed.inputs[1], geometry);
  } else {
    c.depth = geometry.op == TFN_OP_CONV ? geometry.taps * geometry.in
                                         : pixels(geometry.result);
    c.b = Matrix(placed.inputs[1], geometry, Axis::kOuter, geometry.out);
  }
  c.fixed_depth = geometry.IsFixed() && geometry.op != TFN_OP_CONV_FILTER_GRAD;
  if (c.columns < 8 || c.depth == 0) return EmitDirect(target, c);
  EmitTiled(target, c);
  if (c.skips_outside) EmitRepair(target, c);
}

}  // namespace tfn::vulkan
