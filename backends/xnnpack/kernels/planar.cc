// A task copies the inputs of one patch of the output to a plane for each
// channel, in which the pixels that a tap reads for one row lie side by side.

#include "backends/xnnpack/kernels/planar.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backends/xnnpack/kernels/gemm.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/product.h"
#include "backends/xnnpack/kernels/window.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/simd/gemm_fns.h"
#include "backends/xnnpack/simd/window_fns.h"
#include "core/plugin/abi.h"

namespace tfn::cpu {
namespace {

constexpr int64_t kPatchElements =
    1 << 15;                         // Of a task's planes, if one row fits.
constexpr int64_t kMostWidth = 512;  // Of a patch.

// The inputs along an axis that this many outputs read.
int64_t Span(const WindowAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
}

// The planes are [row, channel, column % stride, column / stride].
template <typename T>
class Planar : public Kernel {
 public:
  Planar(const NodeSpec& spec, const Window& w)
      : args_(spec),
        w_(w),
        width_(CeilDiv(w.x.output, CeilDiv(w.x.output, kMostWidth))),
        line_(CeilDiv(Span(w.x, width_), w.x.stride)),
        row_(w.channels * w.x.stride * line_),
        height_(std::clamp<int64_t>(
            (kPatchElements / row_ - Span(w.y, 1)) / w.y.stride,
            std::min<int64_t>(4, w.y.output), CeilDiv(w.y.output, 4) + 3)),
        across_(CeilDiv(w.x.output, width_)),
        down_(CeilDiv(w.y.output, height_)) {
    for (int64_t ty = 0; ty < w.y.taps; ++ty) {
      for (int64_t tx = 0; tx < w.x.taps; ++tx) {
        const int64_t column = tx * w.x.dilation;
        for (int64_t c = 0; c < w.channels / w.groups; ++c) {
          taps_.push_back(ty * w.y.dilation * row_ +
                          (c * w.x.stride + column % w.x.stride) * line_ +
                          column / w.x.stride);
        }
      }
    }
    RequireThreadScratch((Span(w.y, height_) * row_ + width_) *
                         int64_t{sizeof(T)});
  }

  void Run(void* const* args, const Context&) const override {
    const GemmOperands<T> o = args_.Bind<T>(args);
    const double cycles = static_cast<double>(height_ * width_ * w_.filters) *
                          (2 + static_cast<double>(taps_.size()) / 8);
    ParallelRanges(w_.images * down_ * across_, cycles,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t patch = begin; patch < end; ++patch) {
                       RunPatch(o, patch / across_ / down_,
                                patch / across_ % down_ * height_,
                                patch % across_ * width_);
                     }
                   });
  }

  std::string Method() const override { return "planar"; }

 private:
  // One row of the planes, from the input's column `left` on.
  void CopyRow(const T* pixels, int64_t left, T* to) const {
    const int64_t stride = w_.x.stride;
    const int64_t step = stride * w_.channels;
    for (int64_t c = 0; c < w_.channels; ++c) {
      for (int64_t x = left; x < left + stride; ++x, to += line_) {
        const int64_t first =
            std::min(line_, CeilDiv(std::max<int64_t>(0, -x), stride));
        const int64_t end =
            std::clamp(CeilDiv(std::max<int64_t>(0, w_.x.input - x), stride),
                       first, line_);
        const int64_t start = x * w_.channels + c;
        std::fill(to, to + first, T{0});
        if (step == 1) {
          std::copy_n(pixels + (start + first), end - first, to + first);
        } else {
          for (int64_t i = first; i < end; ++i)
            to[i] = pixels[start + i * step];
        }
        std::fill(to + end, to + line_, T{0});
      }
    }
  }

  void RunPatch(const GemmOperands<T>& o, int64_t image, int64_t top,
                int64_t left) const {
    const int64_t height = std::min(height_, w_.y.output - top);
    const int64_t width = std::min(width_, w_.x.output - left);
    T* sums = reinterpret_cast<T*>(ThreadScratch());
    T* planes = sums + width_;
    for (int64_t i = 0; i < Span(w_.y, height); ++i) {
      const int64_t y = top * w_.y.stride - w_.y.before + i;
      if (y < 0 || y >= w_.y.input) {
        std::fill_n(planes + i * row_, row_, T{0});
      } else {
        CopyRow(o.a + (image * w_.y.input + y) * w_.x.input * w_.channels,
                left * w_.x.stride - w_.x.before, planes + i * row_);
      }
    }
    const int64_t filters = w_.filters;
    const int64_t group_size = row_ / w_.groups;
    const WindowRun run = {
        .pixels = width, .taps = std::ssize(taps_), .x_taps = taps_.data()};
    for (int64_t i = 0; i < height; ++i) {
      const int64_t at =
          ((image * w_.y.output + top + i) * w_.x.output + left) * filters;
      T* out = o.c + at;
      for (int64_t f = 0; f < filters; ++f) {
        const T* x = planes + i * w_.y.stride * row_ +
                     f / (filters / w_.groups) * group_size;
        fns_.weigh_plane(run, x, o.b + f, filters, filters == 1 ? out : sums);
        if (filters == 1) continue;
        // These four defaults change nothing, not even the sign of a zero.
        const auto number = [f](const T* numbers, T otherwise) {
          return numbers != nullptr ? numbers[f] : otherwise;
        };
        const T bias = number(o.finish.bias, -T{0});
        const T mean = number(o.finish.mean, 0);
        const T scale = number(o.finish.scale, 1);
        const T shift = number(o.finish.shift, -T{0});
        for (int64_t p = 0; p < width; ++p)
          out[p * filters + f] = (sums[p] + bias - mean) * scale + shift;
      }
      // One filter alone never has numbers for each column.
      const Finish<T> finish = Finish<T>{.residual = o.finish.residual,
                                         .low = o.finish.low,
                                         .high = o.finish.high}
                                   .At(0, at);
      if (finish.has_work())
        gemm_.finish_sum(out, 1, 0, width * filters, finish, out);
    }
  }

  const ProductArgs args_;
  const Window w_;
  const WindowFns<T>& fns_ = BestWindowFns<T>();
  const GemmFns<T>& gemm_ = BestGemmFns<T>();
  const int64_t width_, line_, row_, height_;
  const int64_t across_, down_;  // Patches.
  std::vector<int64_t> taps_;    // In the order of a filter's weights.
};

}  // namespace

std::unique_ptr<Kernel> MakePlanar(const NodeSpec& spec, const Window& w) {
  const int64_t taps = w.y.taps * w.x.taps;
  // A depthwise one with more channels fills vectors as it is.
  const bool few = w.is_depthwise() ? w.filters < 6 : w.filters / w.groups <= 3;
  if (spec.node.op != TFN_OP_CONV || !few || w.x.output < 16 ||
      spec.input(0).elements() == 0 ||
      taps / 2 / w.x.stride / w.y.stride == 0) {
    return nullptr;
  }
  // Thread scratch stays allocated, so it must be modest.
  const double planes =
      static_cast<double>(Span(w.y, std::min<int64_t>(4, w.y.output))) *
      static_cast<double>(Span(w.x, std::min(w.x.output, kMostWidth))) *
      static_cast<double>(w.channels);
  if (planes > 8 * kPatchElements) return nullptr;
  if (spec.output().dtype == TFN_FLOAT32)
    return std::make_unique<Planar<float>>(spec, w);
  return std::make_unique<Planar<double>>(spec, w);
}

}  // namespace tfn::cpu
