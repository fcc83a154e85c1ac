// With only a few columns, as in a classifier's last layer, most lanes of a
// GEMM's vectors would be idle. Here the vectors run along the depth instead.

#include <cstdint>
#include <memory>
#include <string>

#include "backends/common/layout.h"
#include "backends/xnnpack/kernels/gemm.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/product.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/simd/gemm_fns.h"
#include "core/plugin/abi.h"

namespace tfn::cpu {
namespace {

template <typename T>
class NarrowProduct : public Kernel {
 public:
  // Null unless it is likely to beat the GEMM.
  static std::unique_ptr<Kernel> Make(const NodeSpec& spec,
                                      const GemmShape& shape) {
    // Enough to pay for transposing B, which must then stay in the cache.
    constexpr int64_t kFewestRows = 64;
    constexpr int64_t kMostBytes = 256 << 10;
    const int64_t lanes = BestGemmFns<T>().panel / 2;
    const int64_t depth = shape.depth();
    if (shape.batches() != 1 || shape.rows() < kFewestRows ||
        shape.columns >= lanes ||
        depth > kMostBytes / int64_t{sizeof(T)} / shape.columns ||
        fusion::Coalesce(shape.a_rows).size() != 1 ||
        fusion::Coalesce(shape.b_depth).size() != 1 ||
        !fusion::IsDense(shape.a_depth)) {
      return nullptr;
    }
    // Adding up a vector's lanes costs about as much as eight products.
    if (5 * shape.columns * (depth + 8 * lanes) > 4 * lanes * depth)
      return nullptr;
    return std::make_unique<NarrowProduct>(spec, shape);
  }

  NarrowProduct(const NodeSpec& spec, const GemmShape& shape)
      : args_(spec),
        rows_(shape.rows()),
        depth_(shape.depth()),
        columns_(shape.columns),
        a_stride_(fusion::OffsetAt(shape.a_rows, 1)),
        b_depth_stride_(fusion::OffsetAt(shape.b_depth, 1)),
        b_column_stride_(shape.b_column_stride) {
    AddWorkspace(columns_ * depth_ * int64_t{sizeof(T)});
  }

  void Run(void* const* args, const Context&) const override {
    const GemmOperands<T> operands = args_.Bind<T>(args);
    T* const columns = static_cast<T*>(operands.workspace);
    for (int64_t j = 0; j < columns_; ++j) {
#pragma clang loop vectorize(disable)
      for (int64_t k = 0; k < depth_; ++k) {
        columns[j * depth_ + k] =
            operands.b[k * b_depth_stride_ + j * b_column_stride_];
      }
    }
    const double cycles = static_cast<double>(columns_ * depth_) / 8;
    ParallelRanges(rows_, cycles, [&](int64_t begin, int64_t end) {
      fns_.dot_rows(columns, columns_, operands.a + begin * a_stride_,
                    a_stride_, depth_, end - begin,
                    operands.c + begin * columns_);
      for (int64_t i = begin; i < end && operands.finish.has_work(); ++i) {
        Finish<T> finish = operands.finish;
        if (finish.residual != nullptr) finish.residual += i * columns_;
        T* const row = operands.c + i * columns_;
        fns_.finish_sum(row, 1, 0, columns_, finish, row);
      }
    });
  }

  std::string Method() const override { return "dot products"; }

 private:
  const ProductArgs args_;
  const GemmFns<T>& fns_ = BestGemmFns<T>();
  const int64_t rows_, depth_, columns_;
  const int64_t a_stride_, b_depth_stride_, b_column_stride_;
};

}  // namespace

std::unique_ptr<Kernel> MakeNarrowProduct(const NodeSpec& spec,
                                          const GemmShape& shape) {
  return spec.output().dtype == TFN_FLOAT32
             ? NarrowProduct<float>::Make(spec, shape)
             : NarrowProduct<double>::Make(spec, shape);
}

}  // namespace tfn::cpu
