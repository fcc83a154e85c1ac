// Convolutions, pools and their gradients.

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/program/reference/kernels.h"
#include "core/program/reference/wide.h"

namespace tfn::reference {
namespace {

using Doubles = Scratch<double>;

// Calls `visit(pixel, n, top, left)` for each pixel of `result`, with its image
// and the first row and column of its window, which may be in the padding.
template <typename Visitor>
void ForEachWindow(DimsView params, DimsView result, const Visitor& visit) {
  if (NumElements(result) == 0) return;
  for (int64_t pixel = 0; pixel < NumElements(result.first(3)); ++pixel) {
    visit(pixel, pixel / result[2] / result[1],
          pixel / result[2] % result[1] * params[TFN_WINDOW_STRIDE_H] -
              params[TFN_WINDOW_PAD_TOP],
          pixel % result[2] * params[TFN_WINDOW_STRIDE_W] -
              params[TFN_WINDOW_PAD_LEFT]);
  }
}

// The output starts as zeros, and an input as its elements.
absl::StatusOr<Doubles> Operand(const Call& call, const Tensor& tensor) {
  return &tensor == &call.out ? Doubles::Filled(tensor.num_elements(), 0)
                              : Doubles::Widened(tensor);
}

// The first greatest element of a window, where NaN is the greatest.
int64_t FirstMaximum(const double* image, DimsView pixels, int64_t channels,
                     int64_t channel) {
  int64_t best = pixels[0] * channels + channel;
  for (int64_t pixel : pixels) {
    const int64_t at = pixel * channels + channel;
    if (!std::isnan(image[best]) && !(image[at] <= image[best])) best = at;
  }
  return best;
}

}  // namespace

// The three primitives sum the same products of an image x, a filter w and a
// result y, and differ in which of those is the output.
absl::Status Convolution(const Call& call) {
  const bool to_image = call.op == TFN_OP_CONV_INPUT_GRAD;
  const bool to_filter = call.op == TFN_OP_CONV_FILTER_GRAD;
  const Tensor& image = to_image ? call.out : call.in(0);
  const Tensor& filter = to_filter ? call.out : call.in(1);
  const Tensor& result =
      call.op == TFN_OP_CONV ? call.out : call.in(to_image ? 0 : 1);
  TFN_ASSIGN_OR_RETURN(Doubles xs, Operand(call, image));
  TFN_ASSIGN_OR_RETURN(Doubles ws, Operand(call, filter));
  TFN_ASSIGN_OR_RETURN(Doubles ys, Operand(call, result));

  const int64_t groups = call.params[TFN_WINDOW_GROUPS];
  const int64_t group_in = filter.shape()[2];
  const int64_t channels_out = filter.shape()[3];
  const int64_t group_out = channels_out / groups;
  const auto accumulate = [&](double& x, double* w, double* y) {
    if (to_image) {
      for (int64_t o = 0; o < group_out; ++o) x += w[o] * y[o];
      return;
    }
    const double scale = x;
    double* const sums = to_filter ? w : y;
    const double* const terms = to_filter ? y : w;
    for (int64_t o = 0; o < group_out; ++o) sums[o] += scale * terms[o];
  };
  const DimsView params = call.params;
  const Dims& sizes = image.shape();
  const int64_t width = params[TFN_WINDOW_WIDTH];
  const auto window = [&](int64_t pixel, int64_t n, int64_t top, int64_t left) {
    for (int64_t tap = 0; tap < params[TFN_WINDOW_HEIGHT] * width; ++tap) {
      const int64_t y = top + tap / width * params[TFN_WINDOW_DILATION_H];
      const int64_t x = left + tap % width * params[TFN_WINDOW_DILATION_W];
      const bool inside = y >= 0 && y < sizes[1] && x >= 0 && x < sizes[2];
      const int64_t under = inside ? (n * sizes[1] + y) * sizes[2] + x : 0;
      for (int64_t g = 0; g < groups; ++g) {
        for (int64_t c = 0; c < group_in; ++c) {
          double padding = 0;
          accumulate(inside ? xs[(under * groups + g) * group_in + c] : padding,
                     &ws[(tap * group_in + c) * channels_out + g * group_out],
                     &ys[pixel * channels_out + g * group_out]);
        }
      }
    }
  };
  ForEachWindow(params, result.shape(), window);
  (to_image ? xs : to_filter ? ws : ys).StoreIn(call.out);
  return absl::OkStatus();
}

absl::Status Pool(const Call& call) {
  const bool forward = call.op == TFN_OP_MAX_POOL || call.op == TFN_OP_AVG_POOL;
  const Dims& image = (forward ? call.in(0) : call.out).shape();
  const Dims& result = (forward ? call.out : *call.inputs.back()).shape();
  const int64_t channels = image[3];
  TFN_ASSIGN_OR_RETURN(Doubles in, Operand(call, call.in(0)));
  TFN_ASSIGN_OR_RETURN(Doubles out, Operand(call, call.out));
  Doubles gradient;
  if (call.op == TFN_OP_MAX_POOL_GRAD) {
    TFN_ASSIGN_OR_RETURN(gradient, Operand(call, call.in(1)));
  }
  std::vector<int64_t> pixels;
  const auto window = [&](int64_t pixel, int64_t n, int64_t top, int64_t left) {
    // A window may be far larger than the image, so its padding is not walked.
    const int64_t bottom =
        std::min(top + call.params[TFN_WINDOW_HEIGHT], image[1]);
    const int64_t right =
        std::min(left + call.params[TFN_WINDOW_WIDTH], image[2]);
    pixels.clear();
    for (int64_t y = std::max<int64_t>(top, 0); y < bottom; ++y) {
      for (int64_t x = std::max<int64_t>(left, 0); x < right; ++x) {
        pixels.push_back((n * image[1] + y) * image[2] + x);
      }
    }
    const auto count = static_cast<double>(pixels.size());
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t at = pixel * channels + c;
      if (call.op == TFN_OP_MAX_POOL) {
        out[at] = in[FirstMaximum(in.data(), pixels, channels, c)];
      } else if (call.op == TFN_OP_MAX_POOL_GRAD) {
        out[FirstMaximum(in.data(), pixels, channels, c)] += gradient[at];
      } else if (call.op == TFN_OP_AVG_POOL) {
        Total<double> sum = {0, 0};
        for (int64_t each : pixels)
          sum.Add(TFN_OP_ADD, in[each * channels + c]);
        out[at] = sum.value() / count;
      } else {
        for (int64_t each : pixels) out[each * channels + c] += in[at] / count;
      }
    }
  };
  ForEachWindow(call.params, result, window);
  out.StoreIn(call.out);
  return absl::OkStatus();
}

}  // namespace tfn::reference
