// A task takes a few tiles through all three stages, so that what lies between
// them stays in its cache: the input transform, 36 matrix products, and the
// output transform.

#include "backends/xnnpack/kernels/winograd.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backends/xnnpack/kernels/gemm.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/packed_operand.h"
#include "backends/xnnpack/kernels/product.h"
#include "backends/xnnpack/kernels/window.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/runtime/weight_cache.h"
#include "backends/xnnpack/simd/gemm_fns.h"
#include "backends/xnnpack/simd/winograd_fns.h"
#include "core/plugin/abi.h"

namespace tfn::cpu {
namespace {

constexpr int64_t kMostTiles = 3 * kStripRows;  // Of a task.
constexpr int64_t kColumnsAtOnce = 64;
constexpr int64_t kLine = TFN_ALIGNMENT / sizeof(float);

// An input gradient is a convolution too, with the filter turned about.
struct Geometry {
  Geometry(const Window& w, bool gradient)
      : images(w.images),
        in_height(gradient ? w.y.output : w.y.input),
        in_width(gradient ? w.x.output : w.x.input),
        out_height(gradient ? w.y.input : w.y.output),
        out_width(gradient ? w.x.input : w.x.output),
        top(gradient ? 2 - w.y.before : w.y.before),
        left(gradient ? 2 - w.x.before : w.x.before),
        depth(gradient ? w.filters : w.channels),
        columns(gradient ? w.channels : w.filters),
        tiles_across(CeilDiv(out_width, kTileSide)),
        tiles_per_image(CeilDiv(out_height, kTileSide) * tiles_across) {}

  int64_t images, in_height, in_width, out_height, out_width, top, left;
  int64_t depth, columns;  // The channels that it reads and writes.
  int64_t tiles_across, tiles_per_image;
};

class Winograd : public Kernel {
 public:
  Winograd(const NodeSpec& spec, const Window& window,
           std::unique_ptr<Kernel> direct)
      : args_(spec),
        gradient_(spec.node.op == TFN_OP_CONV_INPUT_GRAD),
        g_(window, gradient_),
        direct_(std::move(direct)),
        gemm_(BestGemmFns<float>()),
        fns_(BestWinogradFns()),
        panels_(CeilDiv(g_.columns, gemm_.panel)),
        panel_size_(g_.depth * gemm_.panel),
        row_stride_(RoundUp(g_.depth, kLine)),
        // The odd line keeps the planes out of each other's cache sets.
        input_plane_(kMostTiles * row_stride_ + kLine),
        output_plane_(kMostTiles * kColumnsAtOnce + kLine),
        zeros_(g_.depth + kLine),
        steps_(g_.depth) {
    std::iota(steps_.begin(), steps_.end(), 0);
    for (int64_t tap = 0; tap < 9; ++tap) {
      for (int64_t k = 0; k < g_.depth; ++k) {
        const int64_t first =
            (gradient_ ? 8 - tap : tap) * g_.depth * g_.columns;
        filter_rows_.push_back(first + (gradient_ ? k : k * g_.columns));
      }
    }
    PlanTasks();
    RequireThreadScratch(kPlanes * (input_plane_ + output_plane_) * 4);
    if (WorthPacking(spec)) {
      weight_.emplace(spec, 1,
                      "winograd " + std::to_string(gradient_) + " " +
                          std::to_string(g_.depth) + " " +
                          std::to_string(g_.columns));
    }
    AddWorkspace(
        std::max(direct_->workspace_bytes(), weight_ ? 0 : filter_bytes()));
  }

  void Run(void* const* args, const Context& context) const override {
    GemmOperands<float> o = args_.Bind<float>(args);
    const Packed packed = weight_ ? PackedWeight(args, context) : nullptr;
    if (!packed) TransformFilter(o.b, static_cast<float*>(o.workspace));
    o.b =
        packed ? packed->data<float>() : static_cast<const float*>(o.workspace);
    std::atomic<bool> finite = true;
    ParallelTasks(tile_blocks_ * column_blocks_, [&](int64_t task, int) {
      if (!RunTask(o, task % tile_blocks_, task / tile_blocks_)) finite = false;
    });
    if (!finite) direct_->Run(args, context);
  }

  void Prepare(void* const* args, const Context& context) const override {
    if (weight_) PackedWeight(args, context);
  }

  std::string Method() const override { return "Winograd"; }

 private:
  int64_t filter_bytes() const { return panels_ * kPlanes * panel_size_ * 4; }
  int64_t tiles() const { return g_.images * g_.tiles_per_image; }

  void PlanTasks() {
    const int64_t threads = ThreadCount();
    tile_blocks_ = CeilDiv(tiles(), kMostTiles);
    // With few tiles, threads share the columns and repeat the input transform.
    if (tile_blocks_ < 2 * threads) {
      column_blocks_ =
          std::clamp<int64_t>(g_.columns / kColumnsAtOnce, 1, threads);
    }
    if (column_blocks_ == 1) {
      tile_blocks_ = std::min(RoundUp(tile_blocks_, threads),
                              CeilDiv(tiles(), kStripRows));
    }
  }

  Packed PackedWeight(void* const* args, const Context& context) const {
    return weight_->Get(context, [&] {
      Memory planes(filter_bytes());
      TransformFilter(static_cast<const float*>(args[1]), planes.data<float>());
      return planes;
    });
  }

  // To [panel, plane, depth, column in the panel].
  void TransformFilter(const float* filter, float* planes) const {
    const int64_t stride = gradient_ ? g_.depth : 1;
    ParallelRanges(
        panels_, 10.0 * static_cast<double>(panel_size_),
        [&](int64_t begin, int64_t end) {
          auto* taps = reinterpret_cast<float*>(ThreadScratch());
          for (int64_t p = begin; p < end; ++p) {
            const int64_t column = p * gemm_.panel;
            gemm_.pack(filter + column * stride, filter_rows_.data(),
                       9 * g_.depth, stride,
                       std::min(gemm_.panel, g_.columns - column), taps);
            fns_.filter(taps, panel_size_, planes + p * kPlanes * panel_size_);
          }
        });
  }

  struct Corner {
    int64_t image, y, x;
  };

  Corner CornerOf(int64_t tile) const {
    const int64_t i = tile % g_.tiles_per_image;
    return {tile / g_.tiles_per_image, i / g_.tiles_across * kTileSide,
            i % g_.tiles_across * kTileSide};
  }

  void TransformInput(const float* images, Corner corner, float* planes) const {
    const float* pixels[kPlanes];
    for (int i = 0; i < kPlanes; ++i) {
      const int64_t y = corner.y - g_.top + i / kPatchSide;
      const int64_t x = corner.x - g_.left + i % kPatchSide;
      const bool inside =
          y >= 0 && y < g_.in_height && x >= 0 && x < g_.in_width;
      pixels[i] =
          inside
              ? images + ((corner.image * g_.in_height + y) * g_.in_width + x) *
                             g_.depth
              : zeros_.data();
    }
    fns_.input(pixels, g_.depth, planes, input_plane_);
  }

  bool TransformOutput(const GemmOperands<float>& o, Corner corner,
                       int64_t column, int64_t width,
                       const float* planes) const {
    const int64_t at =
        ((corner.image * g_.out_height + corner.y) * g_.out_width + corner.x) *
            g_.columns +
        column;
    Finish<float> finish = o.finish;
    if (finish.bias != nullptr) finish.bias += column;
    if (finish.residual != nullptr) finish.residual += at;
    const OutputTile tile = {
        std::min<int64_t>(kTileSide, g_.out_height - corner.y),
        std::min<int64_t>(kTileSide, g_.out_width - corner.x),
        std::min(width, g_.columns - column), g_.out_width * g_.columns,
        g_.columns};
    return fns_.output(planes, output_plane_, tile, finish, o.c + at);
  }

  void Multiply(const float* inputs, const float* filter, int64_t count,
                int64_t width, float* outputs) const {
    int64_t a_rows[kMostTiles], c_rows[kMostTiles];
    for (int64_t t = 0; t < count; ++t) {
      a_rows[t] = t * row_stride_;
      c_rows[t] = t * kColumnsAtOnce;
    }
    Strip<float> strip = {.columns = width,
                          .depth = g_.depth,
                          .a_depth = steps_.data(),
                          .b_panel_stride = kPlanes * panel_size_,
                          .b_depth_stride = gemm_.panel};
    for (int plane = 0; plane < kPlanes; ++plane) {
      strip.a = inputs + plane * input_plane_;
      strip.b = filter + plane * panel_size_;
      strip.c = outputs + plane * output_plane_;
      for (int64_t t = 0; t < count; t += strip.rows) {
        strip.rows = NextStripRows(count - t);
        strip.a_rows = a_rows + t;
        strip.c_rows = c_rows + t;
        gemm_.multiply(strip);
      }
    }
  }

  bool RunTask(const GemmOperands<float>& o, int64_t tile_block,
               int64_t column_block) const {
    auto* inputs = reinterpret_cast<float*>(ThreadScratch());
    float* outputs = inputs + kPlanes * input_plane_;
    const int64_t first = tiles() * tile_block / tile_blocks_;
    const int64_t count = tiles() * (tile_block + 1) / tile_blocks_ - first;
    Corner corners[kMostTiles];
    for (int64_t t = 0; t < count; ++t) {
      corners[t] = CornerOf(first + t);
      TransformInput(o.a, corners[t], inputs + t * row_stride_);
    }
    const int64_t end =
        panels_ * (column_block + 1) / column_blocks_ * gemm_.panel;
    for (int64_t column = panels_ * column_block / column_blocks_ * gemm_.panel;
         column < end; column += kColumnsAtOnce) {
      const int64_t width = std::min(kColumnsAtOnce, end - column);
      Multiply(inputs, o.b + column * kPlanes * g_.depth, count, width,
               outputs);
      for (int64_t t = 0; t < count; ++t) {
        if (!TransformOutput(o, corners[t], column, width,
                             outputs + t * kColumnsAtOnce))
          return false;
      }
    }
    return true;
  }

  const ProductArgs args_;
  const bool gradient_;
  const Geometry g_;
  const std::unique_ptr<Kernel> direct_;
  const GemmFns<float>& gemm_;
  const WinogradFns& fns_;
  const int64_t panels_, panel_size_, row_stride_, input_plane_, output_plane_;
  const std::vector<float> zeros_;
  std::vector<int64_t> steps_;        // 0, 1, 2, ... along the depth.
  std::vector<int64_t> filter_rows_;  // The offset of each tap and depth index.
  int64_t tile_blocks_ = 1, column_blocks_ = 1;
  std::optional<PackedOperand> weight_;
};

}  // namespace

bool SuitsWinograd(const NodeSpec& spec, const Window& w) {
  const auto plain = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1 &&
           axis.input > 0 && axis.output > 0;
  };
  if (spec.node.op == TFN_OP_CONV_FILTER_GRAD ||
      spec.output().dtype != TFN_FLOAT32 || w.groups != 1 || !plain(w.y) ||
      !plain(w.x)) {
    return false;
  }
  // Few channels do not repay the transforms, and many make the transformed
  // filter, which is four times the size, too large for the caches.
  const Geometry g(w, spec.node.op == TFN_OP_CONV_INPUT_GRAD);
  if (std::min(g.depth, g.columns) < 16 || g.depth > 512 ||
      g.depth * g.columns > 1 << 17)
    return false;
  if (2 * g.out_height * g.out_width <
      g.tiles_per_image * kTileSide * kTileSide)
    return false;
  // For a weight the batch has no say, so that a new batch size finds it
  // packed.
  return WorthPacking(spec) ? g.tiles_per_image >= 9
                            : g.images * g.tiles_per_image >= 32;
}

std::unique_ptr<Kernel> MakeWinograd(const NodeSpec& spec, const Window& window,
                                     std::unique_ptr<Kernel> direct) {
  return std::make_unique<Winograd>(spec, window, std::move(direct));
}

}  // namespace tfn::cpu
