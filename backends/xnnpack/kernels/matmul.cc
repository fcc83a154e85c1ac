// TFN_OP_MATMUL: transposes and broadcasts become strides.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "backends/common/layout.h"
#include "backends/xnnpack/kernels/gemm.h"
#include "backends/xnnpack/kernels/node_kernels.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/product.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/simd/scalar_ops.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {
namespace {

using fusion::Layout;
using fusion::OffsetAt;

GemmShape ShapeOf(const NodeSpec& spec) {
  const std::vector<int64_t>& dims = spec.output().dims;
  const size_t batch_rank = dims.size() - 2;
  const auto batch_of = [&](const Layout& layout) {
    return fusion::BroadcastTo(std::span(layout).first(batch_rank),
                               std::span(dims).first(batch_rank));
  };
  const Layout& a = spec.views[0].layout;
  const Layout& b = spec.views[1].layout;
  const Layout c = fusion::DenseLayout(dims);
  const size_t flip_a = spec.node.params[0] != 0;
  const size_t flip_b = spec.node.params[1] != 0;
  GemmShape shape = {
      .a_batch = batch_of(a),
      .a_rows = {a[batch_rank + flip_a]},
      .a_depth = {a[batch_rank + 1 - flip_a]},
      .b_batch = batch_of(b),
      .b_depth = {b[batch_rank + flip_b]},
      .c_batch = batch_of(c),
      .c_rows = {c[batch_rank]},
      .columns = dims.back(),
      .b_column_stride =
          dims.back() == 1 ? 1 : b[batch_rank + 1 - flip_b].stride};
  // Batches that share their B are just more rows.
  while (!shape.b_batch.empty() && shape.b_batch.back().stride == 0) {
    shape.a_rows.insert(shape.a_rows.begin(), shape.a_batch.back());
    shape.c_rows.insert(shape.c_rows.begin(), shape.c_batch.back());
    for (Layout* batch : {&shape.a_batch, &shape.b_batch, &shape.c_batch})
      batch->pop_back();
  }
  return shape;
}

// T is unsigned, since products that wrap do not care for signs.
template <typename T>
class IntegerMatMul : public Kernel {
 public:
  explicit IntegerMatMul(GemmShape shape) : gemm_(std::move(shape), false) {
    AddWorkspace(gemm_.workspace_bytes());
  }

  void Run(void* const* args, const Context&) const override {
    gemm_.Run({.a = static_cast<const T*>(args[0]),
               .b = static_cast<const T*>(args[1]),
               .c = static_cast<T*>(args[2]),
               .workspace = args[3]});
  }

  std::string Method() const override { return "GEMM"; }

 private:
  const Gemm<T> gemm_;
};

// For integers of one or two bytes.
template <typename T>
class NarrowMatMul : public Kernel {
 public:
  explicit NarrowMatMul(GemmShape shape) : shape_(std::move(shape)) {}

  void Run(void* const* args, const Context&) const override {
    const int64_t rows = shape_.rows();
    const int64_t columns = shape_.columns;
    const int64_t stride = shape_.b_column_stride;
    const fusion::Axis a_depth = shape_.a_depth[0];
    ParallelRanges(shape_.batches() * rows,
                   static_cast<double>(a_depth.size * columns),
                   [&](int64_t begin, int64_t end) {
                     for (int64_t i = begin; i < end; ++i) {
                       const T* a = static_cast<const T*>(args[0]) +
                                    OffsetAt(shape_.a_batch, i / rows) +
                                    OffsetAt(shape_.a_rows, i % rows);
                       const T* b = static_cast<const T*>(args[1]) +
                                    OffsetAt(shape_.b_batch, i / rows);
                       T* c = static_cast<T*>(args[2]) + i * columns;
                       std::fill_n(c, columns, 0);
                       for (int64_t k = 0; k < a_depth.size;
                            ++k, b += shape_.b_depth[0].stride) {
                         const Wrapping<T> factor = a[k * a_depth.stride];
                         for (int64_t j = 0; j < columns; ++j)
                           c[j] += factor * b[j * stride];
                       }
                     }
                   });
  }

 private:
  GemmShape shape_;
};

}  // namespace

std::unique_ptr<Kernel> MakeMatMul(const NodeSpec& spec) {
  const tfn_dtype dtype = spec.output().dtype;
  if (sdk::IsFloat(dtype)) return MakeProduct(spec, ShapeOf(spec));
  return VisitSize(
      sdk::DTypeSize(dtype), [&]<typename T>(T) -> std::unique_ptr<Kernel> {
        using Kind = std::conditional_t<sizeof(T) >= 4, IntegerMatMul<T>,
                                        NarrowMatMul<T>>;
        return std::make_unique<Kind>(ShapeOf(spec));
      });
}

}  // namespace tfn::cpu
