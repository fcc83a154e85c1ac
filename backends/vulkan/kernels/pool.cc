// Pools and their gradients. A gradient has a thread for each element of the
// image, which visits the windows that cover it, so it needs no atomics.

#include <array>
#include <utility>

#include "backends/vulkan/kernels/index_space.h"
#include "backends/vulkan/kernels/nodes.h"
#include "backends/vulkan/kernels/running_total.h"
#include "backends/vulkan/spirv/ieee.h"

namespace tfn::vulkan {
namespace {

struct Range {
  Val begin, end;
};

// The pixels of a rectangle, in one channel of one tensor of a batch.
struct Rectangle {
  Val Area() const {
    return (rows.end - rows.begin) * (columns.end - columns.begin);
  }

  Range rows, columns;
};

class Pool {
 public:
  Pool(Kernel& k, const PlacedNode& placed, const Sizes& image,
       const Sizes& result)
      : k_(k), channels_(k.Size(image[3])) {
    const std::vector<int64_t>& params = placed.node.params;
    for (int i = 0; i < 2; ++i) {
      axes_[i] = {k.Size(image[1 + i]), k.Size(result[1 + i]),
                  k.Size(params[TFN_WINDOW_HEIGHT + i]),
                  k.Size(params[TFN_WINDOW_PAD_TOP + 2 * i]),
                  k.DivisorOf(params[TFN_WINDOW_STRIDE_H + i])};
    }
  }

  // The part of the image under the window of a pixel of the result.
  Rectangle Window(Val y, Val x) const {
    const auto range = [](const Direction& d, Val at) -> Range {
      const Val start = at * d.stride.value();
      return {Max(start, d.padding) - d.padding,
              Min(start + d.window - d.padding, d.image)};
    };
    return {range(axes_[0], y), range(axes_[1], x)};
  }

  // The part of the result whose windows hold a pixel of the image.
  Rectangle Covering(Val y, Val x) const {
    const auto range = [](const Direction& d, Val at) -> Range {
      const Val padded = at + d.padding;
      const Val first = d.stride.Split(padded - d.window).first + 1;
      return {Select(padded < d.window, 0, first),
              Min(d.stride.Split(padded).first + 1, d.result)};
    };
    return {range(axes_[0], y), range(axes_[1], x)};
  }

  // `at` gives the batch and the channel.
  void Visit(const Vals& at, const Rectangle& rectangle, bool in_image,
             const std::function<void(Val index, Val y, Val x)>& body) const {
    const Val height = in_image ? axes_[0].image : axes_[0].result;
    const Val width = in_image ? axes_[1].image : axes_[1].result;
    const auto& [rows, columns] = rectangle;
    k_.For(rows.begin, rows.end, k_.U32(1), [&](Val y) {
      k_.For(columns.begin, columns.end, k_.U32(1), [&](Val x) {
        body(((at[0] * height + y) * width + x) * channels_ + at[3], y, x);
      });
    });
  }

 private:
  struct Direction {
    Val image, result, window, padding;
    Divisor stride;
  };

  Kernel& k_;
  Val channels_;
  std::array<Direction, 2> axes_;
};

// For the gradient of a maximum, this writes the index of the first one.
void EmitForward(Target& target, const PlacedNode& placed, const Sizes& result,
                 Place to) {
  const tfn_op op = placed.node.op;
  const tfn_dtype dtype = placed.result().dtype;
  Kernel k(target, placed.name);
  const Pool pool(k, placed, placed.input(0).dims, result);
  const Elements in = k.Read(placed.inputs[0], dtype);
  const Elements out =
      k.Write(to, op == TFN_OP_MAX_POOL_GRAD ? TFN_UINT32 : dtype);
  k.ForEachThread(tracefn::sdk::Product(result), [&](Val thread) {
    const Vals at = IndexSpace(k, result).Coordinates(thread);
    const Rectangle window = pool.Window(at[1], at[2]);
    const tfn_op combiner = op == TFN_OP_AVG_POOL ? TFN_OP_ADD : TFN_OP_MAX;
    const RunningTotal total(combiner, dtype, k.Identity(combiner, dtype));
    const Var best(k.U32(-1));
    pool.Visit(at, window, /*in_image=*/true, [&](Val index, Val, Val) {
      const Val x = in.Load(index);
      const Val so_far = total.get();
      if (op == TFN_OP_MAX_POOL_GRAD) {
        const Val better =
            Eq(best.get(), -1) | ((!IsNaN(so_far)) & (IsNaN(x) | (x > so_far)));
        best.set(Select(better, index, best.get()));
      }
      total.Add(x);
    });
    Val value = op == TFN_OP_MAX_POOL_GRAD ? best.get() : total.get();
    if (op == TFN_OP_AVG_POOL) {
      value = Divide(value, To(window.Area(), value.type));
    }
    out.Store(thread, value);
  });
}

}  // namespace

void EmitPool(Target& target, const PlacedNode& placed) {
  const tfn_op op = placed.node.op;
  if (op == TFN_OP_MAX_POOL || op == TFN_OP_AVG_POOL) {
    return EmitForward(target, placed, placed.result().dims, placed.output);
  }
  const tracefn::sdk::Value& gradient = placed.input(placed.inputs.size() - 1);
  const Sizes& image = placed.result().dims;
  Place maxima;
  if (op == TFN_OP_MAX_POOL_GRAD) {
    maxima = target.Scratch(gradient.elements() * 4);
    EmitForward(target, placed, gradient.dims, maxima);
  }
  Kernel k(target, placed.name);
  const Pool pool(k, placed, image, gradient.dims);
  const Elements in = k.Read(placed.inputs.back(), gradient.dtype);
  k.ForEachThread(placed.result().elements(), [&](Val thread) {
    const Vals at = IndexSpace(k, image).Coordinates(thread);
    const RunningTotal sum(TFN_OP_ADD, gradient.dtype,
                           k.Literal(gradient.dtype, 0));
    const auto add = [&](Val index, Val y, Val x) {
      const Val g = in.Load(index);
      const Val share =
          op == TFN_OP_MAX_POOL_GRAD
              ? Select(Eq(k.Read(maxima, TFN_UINT32).Load(index), thread), g, 0)
              : Divide(g, To(pool.Window(y, x).Area(), g.type));
      sum.Add(share);
    };
    pool.Visit(at, pool.Covering(at[1], at[2]), /*in_image=*/false, add);
    k.Write(placed.output, gradient.dtype).Store(thread, sum.get());
  });
}

}  // namespace tfn::vulkan
