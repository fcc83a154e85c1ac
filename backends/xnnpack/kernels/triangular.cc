// The composites "cholesky", "triangular_solve" and "lu". Each halves its
// matrix until the blocks are small, which leaves most of the work to the GEMM.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "backends/xnnpack/kernels/gemm.h"
#include "backends/xnnpack/kernels/node_kernels.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {
namespace {

constexpr int64_t kLeaf = 16;  // The largest size that plain loops take.

// A block of a matrix. One that is written has adjacent columns.
template <typename T>
struct Block {
  T& operator()(int64_t i, int64_t j) const {
    return data[i * row_stride + j * column_stride];
  }
  Block Part(int64_t i, int64_t j, int64_t height, int64_t width) const {
    return {&(*this)(i, j), height, width, row_stride, column_stride};
  }
  Block Transposed() const {
    return {data, columns, rows, column_stride, row_stride};
  }

  T* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride = columns;
  int64_t column_stride = 1;
};

// Where to cut a size that is above kLeaf.
int64_t Half(int64_t size) { return RoundUp(size / 2, kLeaf); }

template <typename T>
void SubtractMultiple(T* __restrict to, T factor, const T* __restrict from,
                      int64_t count) {
  for (int64_t j = 0; j < count; ++j) to[j] -= factor * from[j];
}

// Calls visit(i, j) for j < i, in an order that keeps both (i, j) and (j, i) in
// the cache.
template <typename Visit>
void ForEachBelowDiagonal(int64_t n, const Visit& visit) {
  for (int64_t top = 0; top < n; top += kLeaf) {
    for (int64_t left = 0; left <= top; left += kLeaf) {
      for (int64_t i = top; i < std::min(top + kLeaf, n); ++i) {
        for (int64_t j = left; j < std::min(left + kLeaf, i); ++j) visit(i, j);
      }
    }
  }
}

// The algorithms, with the memory that they reuse.
template <typename T>
class Solver {
 public:
  // Overwrites `b` with the solution for one triangle of `a`.
  void Solve(Block<T> a, bool lower, bool unit_diagonal, Block<T> b) {
    const int64_t n = a.rows;
    if (b.columns > kColumns) {
      const auto solve_strips = [&](int64_t begin, int64_t end) {
        Solver own;
        for (int64_t j = begin * kColumns; j < end * kColumns; j += kColumns) {
          own.Solve(a, lower, unit_diagonal,
                    b.Part(0, j, n, std::min(kColumns, b.columns - j)));
        }
      };
      return ParallelRanges(CeilDiv(b.columns, kColumns),
                            static_cast<double>(n * n * kColumns) / 8,
                            solve_strips);
    }
    if (n <= kLeaf) return Substitute(a, lower, unit_diagonal, b);
    // The first unknowns are those that the others do not affect.
    const int64_t count = Half(n);
    const int64_t first = lower ? 0 : n - count;
    const int64_t rest = lower ? count : 0;
    const Block<T> solved = b.Part(first, 0, count, b.columns);
    const Block<T> open = b.Part(rest, 0, n - count, b.columns);
    Solve(a.Part(first, first, count, count), lower, unit_diagonal, solved);
    SubtractProduct(open, a.Part(rest, first, n - count, count), solved);
    Solve(a.Part(rest, rest, n - count, n - count), lower, unit_diagonal, open);
  }

  // Overwrites the upper triangle with its Cholesky factor, and may spoil the
  // lower one. False if the matrix is not positive definite.
  bool Cholesky(Block<T> a) {
    const int64_t n = a.rows;
    if (n > kLeaf) {
      const int64_t half = Half(n);
      const Block<T> corner = a.Part(0, 0, half, half);
      const Block<T> side = a.Part(0, half, half, n - half);
      const Block<T> rest = a.Part(half, half, n - half, n - half);
      if (!Cholesky(corner)) return false;
      Solve(corner.Transposed(), true, false, side);
      SubtractGram(rest, side);
      return Cholesky(rest);
    }
    for (int64_t k = 0; k < n; ++k) {
      if (a(k, k) <= 0) return false;
      const T root = a(k, k) = std::sqrt(a(k, k));
      for (int64_t j = k + 1; j < n; ++j) a(k, j) /= root;
      for (int64_t i = k + 1; i < n; ++i)
        SubtractMultiple(&a(i, i), a(k, i), &a(k, i), n - i);
    }
    return true;
  }

  // Factors `count` columns from `first` on, and swaps whole rows, in `order`
  // too. Returns how many swaps it made.
  int64_t Lu(Block<T> a, int64_t first, int64_t count, T* order) {
    const int64_t n = a.rows;
    const int64_t end = first + count;
    int64_t swaps = 0;
    if (count > kLeaf) {
      const int64_t half = Half(count);
      const int64_t middle = first + half;
      swaps = Lu(a, first, half, order);
      const Block<T> side = a.Part(first, middle, half, end - middle);
      Solve(a.Part(first, first, half, half), true, true, side);
      SubtractProduct(a.Part(middle, middle, n - middle, end - middle),
                      a.Part(middle, first, n - middle, half), side);
      return swaps + Lu(a, middle, end - middle, order);
    }
    for (int64_t k = first; k < end; ++k) {
      int64_t best = k;
      for (int64_t i = k + 1; i < n; ++i) {
        if (std::abs(a(i, k)) > std::abs(a(best, k))) best = i;
      }
      if (best != k) {
        std::swap_ranges(&a(k, 0), &a(k, 0) + n, &a(best, 0));
        std::swap(order[k], order[best]);
        ++swaps;
      }
      for (int64_t i = k + 1; i < n; ++i) {
        if (a(k, k) != 0) a(i, k) /= a(k, k);
        SubtractMultiple(&a(i, k) + 1, a(i, k), &a(k, k) + 1, end - k - 1);
      }
    }
    return swaps;
  }

 private:
  // A thread solves for so many columns at once, which stay in its cache.
  static constexpr int64_t kColumns = 128;

  static void Substitute(Block<T> a, bool lower, bool unit_diagonal,
                         Block<T> b) {
    const int64_t n = a.rows;
    for (int64_t step = 0; step < n; ++step) {
      const int64_t i = lower ? step : n - 1 - step;
      T* const row = &b(i, 0);
      for (int64_t k = lower ? 0 : i + 1; k < (lower ? i : n); ++k)
        SubtractMultiple(row, a(i, k), &b(k, 0), b.columns);
      if (unit_diagonal) continue;
      const T pivot = a(i, i);
      for (int64_t j = 0; j < b.columns; ++j) row[j] /= pivot;
    }
  }

  // c -= a * b.
  void SubtractProduct(Block<T> c, Block<T> a, Block<T> b) {
    const Gemm<T> gemm({.a_rows = {{a.rows, a.row_stride}},
                        .a_depth = {{a.columns, a.column_stride}},
                        .b_depth = {{b.rows, b.row_stride}},
                        .c_rows = {{c.rows, c.columns}},
                        .columns = c.columns},
                       false);
    ProvideThreadScratch();
    const int64_t bytes = Aligned(c.rows * c.columns * int64_t{sizeof(T)});
    if (memory_.size() < bytes + gemm.workspace_bytes())
      memory_ = Memory(bytes + gemm.workspace_bytes());
    T* const product = memory_.data<T>();
    gemm.Run({.a = a.data,
              .b = b.data,
              .c = product,
              .workspace = memory_.data() + bytes});
    ParallelRanges(c.rows, static_cast<double>(c.columns),
                   [&](int64_t begin, int64_t end) {
                     for (int64_t i = begin; i < end; ++i) {
                       SubtractMultiple(&c(i, 0), T{1}, product + i * c.columns,
                                        c.columns);
                     }
                   });
  }

  // c -= transpose(a) * a, where only the upper triangle of `c` counts.
  void SubtractGram(Block<T> c, Block<T> a) {
    const int64_t n = c.rows;
    if (n <= 8 * kLeaf) return SubtractProduct(c, a.Transposed(), a);
    const int64_t half = Half(n);
    const Block<T> left = a.Part(0, 0, a.rows, half);
    const Block<T> right = a.Part(0, half, a.rows, n - half);
    SubtractGram(c.Part(0, 0, half, half), left);
    SubtractProduct(c.Part(0, half, half, n - half), left.Transposed(), right);
    SubtractGram(c.Part(half, half, n - half, n - half), right);
  }

  Memory memory_;
};

// A kernel on stacks of square matrices.
template <typename T>
class StackKernel : public Kernel {
 protected:
  explicit StackKernel(const NodeSpec& spec)
      : params_(spec.node.params),
        count_(spec.output().dims[0]),
        n_(spec.output().dims[1]),
        columns_(spec.output().dims[2]) {}

  // Calls work(solver, index) for each matrix.
  template <typename Work>
  void ForEachMatrix(const Work& work) const {
    const double cycles =
        static_cast<double>(n_ * n_) * static_cast<double>(columns_);
    ParallelRanges(count_, cycles + 20, [&](int64_t begin, int64_t end) {
      Solver<T> solver;
      for (int64_t at = begin; at < end; ++at) work(solver, at);
    });
  }

  Block<T> MatrixAt(void* stack, int64_t at, int64_t columns) const {
    return {static_cast<T*>(stack) + at * n_ * columns, n_, columns};
  }

  const std::vector<int64_t> params_;
  const int64_t count_;
  const int64_t n_;
  const int64_t columns_;  // Of the result.
};

template <typename T>
class CholeskyKernel : public StackKernel<T> {
 public:
  explicit CholeskyKernel(const NodeSpec& spec) : StackKernel<T>(spec) {}

  // The upper factor is the one whose long loops run along rows.
  void Run(void* const* args, const Context&) const override {
    const int64_t n = this->n_;
    this->ForEachMatrix([&](Solver<T>& solver, int64_t at) {
      const Block<T> a = this->MatrixAt(args[0], at, n);
      const Block<T> factor = this->MatrixAt(args[1], at, n);
      for (int64_t i = 0; i < n; ++i) factor(i, i) = a(i, i);
      ForEachBelowDiagonal(n, [&](int64_t i, int64_t j) {
        factor(j, i) = factor(i, j) = a(i, j);
      });
      if (!solver.Cholesky(factor))
        std::fill_n(factor.data, n * n, std::numeric_limits<T>::quiet_NaN());
      ForEachBelowDiagonal(n, [&](int64_t i, int64_t j) {
        factor(i, j) = std::exchange(factor(j, i), 0);
      });
    });
  }
};

template <typename T>
class SolveKernel : public StackKernel<T> {
 public:
  explicit SolveKernel(const NodeSpec& spec) : StackKernel<T>(spec) {}

  void Run(void* const* args, const Context&) const override {
    const bool lower = this->params_[0] != 0;
    const bool adjoint = this->params_[1] != 0;
    const bool unit_diagonal = this->params_[2] != 0;
    this->ForEachMatrix([&](Solver<T>& solver, int64_t at) {
      const Block<T> a = this->MatrixAt(args[0], at, this->n_);
      const Block<T> b = this->MatrixAt(args[1], at, this->columns_);
      const Block<T> x = this->MatrixAt(args[2], at, this->columns_);
      std::copy_n(b.data, b.rows * b.columns, x.data);
      solver.Solve(adjoint ? a.Transposed() : a, lower != adjoint,
                   unit_diagonal, x);
    });
  }
};

template <typename T>
class LuKernel : public StackKernel<T> {
 public:
  explicit LuKernel(const NodeSpec& spec) : StackKernel<T>(spec) {}

  void Run(void* const* args, const Context&) const override {
    const int64_t n = this->n_;
    const bool must_invert = this->params_[0] != 0;
    this->ForEachMatrix([&](Solver<T>& solver, int64_t at) {
      const Block<T> factors = this->MatrixAt(args[1], at, n);
      T* const order = static_cast<T*>(args[2]) + at * n;
      std::copy_n(this->MatrixAt(args[0], at, n).data, n * n, factors.data);
      std::iota(order, order + n, T{0});
      static_cast<T*>(args[3])[at] =
          solver.Lu(factors, 0, n, order) % 2 == 0 ? 1 : -1;
      for (int64_t i = 0; must_invert && i < n; ++i) {
        if (factors(i, i) == 0)
          throw sdk::Error(TFN_INVALID_ARGUMENT,
                           "the matrix is not invertible");
      }
    });
  }
};

template <template <typename> class Kind>
std::unique_ptr<Kernel> Make(const NodeSpec& spec) {
  if (spec.output().dtype == TFN_FLOAT32)
    return std::make_unique<Kind<float>>(spec);
  return std::make_unique<Kind<double>>(spec);
}

}  // namespace

std::unique_ptr<Kernel> MakeCholesky(const NodeSpec& spec) {
  return Make<CholeskyKernel>(spec);
}

std::unique_ptr<Kernel> MakeTriangularSolve(const NodeSpec& spec) {
  return Make<SolveKernel>(spec);
}

std::unique_ptr<Kernel> MakeLu(const NodeSpec& spec) {
  return Make<LuKernel>(spec);
}

const char* MatrixRefusal(const sdk::Value& matrices) {
  if (matrices.dims.size() != 3)
    return "there is no kernel for complex numbers";
  return matrices.elements() == 0 ? "the matrices are empty" : nullptr;
}

}  // namespace tfn::cpu
