#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <utility>

#include "backends/vulkan/kernels/contraction.h"
#include "backends/vulkan/kernels/index_space.h"
#include "backends/vulkan/kernels/loop.h"

namespace tfn::vulkan {
namespace {

using fusion::Axis;

// An operand as [batch..., outer, inner], where inner is the axis to sum over.
struct Matrices {
  Sizes batch_strides;
  Axis outer, inner;
};

struct Product {
  explicit Product(const PlacedNode& placed) {
    const std::vector<int64_t>& dims = placed.result().dims;
    const size_t rank = dims.size();
    for (size_t i = 0; i < 2; ++i) {
      const fusion::Layout& layout = placed.views[i].layout;
      const bool inner_last = (placed.node.params[i] != 0) == (i == 1);
      (i == 0 ? a : b) = {{},
                          layout[rank - (inner_last ? 2 : 1)],
                          layout[rank - (inner_last ? 1 : 2)]};
    }
    for (size_t axis = 0; axis + 2 < rank; ++axis) {
      if (dims[axis] == 1) continue;
      batch.push_back(dims[axis]);
      for (size_t i = 0; i < 2; ++i) {
        const Axis own = placed.views[i].layout[axis];
        (i == 0 ? a : b)
            .batch_strides.push_back(own.size == 1 ? 0 : own.stride);
      }
    }
    // Matrices that follow each other and share the other operand are one.
    while (!batch.empty() && b.batch_strides.back() == 0 &&
           (a.outer.size == 1 ||
            a.batch_strides.back() == a.outer.size * a.outer.stride)) {
      if (a.outer.size == 1) a.outer.stride = a.batch_strides.back();
      a.outer.size *= batch.back();
      for (Sizes* each : {&batch, &a.batch_strides, &b.batch_strides}) {
        each->pop_back();
      }
    }
  }

  Sizes batch;
  Matrices a, b;
};

Factor FactorOf(Place place, const Sizes& batch, const Matrices& m) {
  Factor factor = StridedFactor(
      place, m.outer.stride, m.inner.stride,
      [=](Kernel& k) -> std::function<Val(Val)> {
        return [space = std::make_shared<IndexSpace>(k, batch), m](Val g) {
          return Point(*space, g).Offset(m.batch_strides);
        };
      });
  const bool by_inner = factor.contiguous == Factor::Axis::kInner;
  const Axis along = by_inner ? m.inner : m.outer;
  const Axis other = by_inner ? m.outer : m.inner;
  factor.in_fours =
      along.stride == 1 && along.size % 4 == 0 && other.stride % 4 == 0 &&
      std::ranges::all_of(m.batch_strides,
                          [](int64_t stride) { return stride % 4 == 0; });
  return factor;
}

// A product with a vector reads each element once, so it is a reduction, and
// gets the kernel that suits the way in which its matrix lies.
void EmitMatVec(Target& target, const PlacedNode& placed, const Product& p,
                const Contraction& c) {
  PlacedLoop sum = {c.name + " as a reduction"};
  fusion::Layout a, b, bias;
  Sizes kept;
  const auto add_axis = [&](int64_t size, int64_t in_a, int64_t in_b,
                            int64_t in_bias) {
    if (size == 1) return;
    kept.push_back(size);
    sum.loop.dims.push_back({size});
    a.push_back({size, in_a});
    b.push_back({size, in_b});
    bias.push_back({size, in_bias});
  };
  for (size_t i = 0; i < p.batch.size(); ++i) {
    add_axis(p.batch[i], p.a.batch_strides[i], p.b.batch_strides[i], 0);
  }
  add_axis(c.rows, p.a.outer.stride, 0, 0);
  add_axis(c.columns, 0, p.b.outer.stride, 1);
  fusion::Layout residual = fusion::DenseLayout(kept);
  sum.loop.dims.push_back({c.depth, true});
  a.push_back(p.a.inner);
  b.push_back(p.b.inner);
  bias.push_back({c.depth, 0});
  residual.push_back({c.depth, 0});

  const int32_t terms =
      sum.Add({TFN_OP_MUL,
               c.dtype,
               {sum.AddLoad(placed.inputs[0], c.dtype, a),
                sum.AddLoad(placed.inputs[1], c.dtype, b), -1}});
  int32_t total =
      sum.Add({TFN_OP_REDUCE, c.dtype, {terms, -1, -1}, TFN_OP_ADD, true});
  const auto then = [&](tfn_op op, int32_t operand) {
    total = sum.Add({op, c.dtype, {total, operand, -1}, 0, true});
  };
  const auto bound = [&](tfn_op op, double value) {
    if (!std::isfinite(value)) return;
    then(op, sum.Add({.op = fusion::kConstant,
                      .dtype = c.dtype,
                      .immediate = c.dtype == TFN_FLOAT64
                                       ? std::bit_cast<int64_t>(value)
                                       : std::bit_cast<int32_t>(
                                             static_cast<float>(value)),
                      .per_row = true}));
  };
  for (const auto& [op, numbers] : c.column_steps)
    then(op, sum.AddLoad(numbers, c.dtype, bias, true));
  if (c.residual) {
    then(TFN_OP_ADD, sum.AddLoad(*c.residual, c.dtype, residual, true));
  }
  bound(TFN_OP_MAX, c.epilogue.low);
  bound(TFN_OP_MIN, c.epilogue.high);
  sum.AddStore(total, c.output);
  EmitLoop(target, sum);
}

}  // namespace

void EmitMatMul(Target& target, const PlacedNode& placed) {
  const Product p(placed);
  Contraction c(placed);
  c.groups = tracefn::sdk::Product(p.batch);
  c.rows = p.a.outer.size;
  c.columns = p.b.outer.size;
  c.depth = p.a.inner.size;
  if ((c.rows == 1 || c.columns == 1) && c.depth > 1) {
    return EmitMatVec(target, placed, p, c);
  }
  c.a = FactorOf(placed.inputs[0], p.batch, p.a);
  c.b = FactorOf(placed.inputs[1], p.batch, p.b);
  // Most of any tile would be empty.
  if (c.rows * c.columns <= 64 || c.depth <= 2) return EmitDirect(target, c);
  EmitTiled(target, c);
}

}  // namespace tfn::vulkan
