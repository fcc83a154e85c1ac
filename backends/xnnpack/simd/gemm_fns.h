// The inner loops of matrix multiplication, for float and double. uint32_t and
// uint64_t have all but the mat-vecs, and ignore a Finish.

#ifndef BACKENDS_XNNPACK_SIMD_GEMM_FNS_H_
#define BACKENDS_XNNPACK_SIMD_GEMM_FNS_H_

#include <cstdint>
#include <limits>

namespace tfn::cpu {

// Applied to a finished sum, with a rounding after each operation:
// clamp((sum + bias - mean) * scale + shift + residual).
template <typename T>
struct Finish {
  bool clamps() const { return low != Finish().low || high != Finish().high; }
  bool has_work() const {
    return bias || mean || scale || shift || residual || clamps();
  }

  // For the sums from `column` on, which start at `offset` in the result.
  Finish At(int64_t column, int64_t offset) const {
    const auto from = [](const T* all, int64_t i) {
      return all == nullptr ? nullptr : all + i;
    };
    return {from(bias, column),
            from(mean, column),
            from(scale, column),
            from(shift, column),
            from(residual, offset),
            low,
            high};
  }

  // One for each column.
  const T *bias = nullptr, *mean = nullptr, *scale = nullptr, *shift = nullptr;
  const T* residual = nullptr;  // Laid out as the result is.
  T low = -std::numeric_limits<T>::infinity();
  T high = std::numeric_limits<T>::infinity();
};

inline constexpr int kStripRows = 6;
// A strip prefetches once for each so many bytes of B that it reads.
inline constexpr int64_t kAheadBytes = 128;

// Two last strips of middling height keep more sums in flight than a short one
// does.
constexpr int64_t NextStripRows(int64_t left) {
  if (left <= kStripRows) return left;
  return left < kStripRows + 4 ? left - left / 2 : kStripRows;
}

// Up to kStripRows rows of a product. A is read through offsets, which is how
// transposes and the patches of a convolution come without a copy.
template <typename T>
struct Strip {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  // A[i, k] = a[a_rows[i] + a_depth[k]].
  const T* a = nullptr;
  const int64_t* a_rows = nullptr;
  const int64_t* a_depth = nullptr;
  // If not 0, A's depth is contiguous and the next strip lies this far on. Its
  // start is too short a run for the processor to fetch in time by itself.
  int64_t a_ahead = 0;
  // B[k, j] = b[j / panel * b_panel_stride + k * b_depth_stride + j % panel].
  const T* b = nullptr;
  int64_t b_panel_stride = 0;
  int64_t b_depth_stride = 0;
  // The strip prefetches from here on, and moves this on by `ahead_step` bytes
  // each time. The memory need not exist.
  mutable uintptr_t ahead = reinterpret_cast<uintptr_t>(&kAheadBytes);
  int64_t ahead_step = 0;
  // C[i, j] = c[c_rows[i] + j].
  T* c = nullptr;
  const int64_t* c_rows = nullptr;
  bool accumulate = false;  // Adds to C.
  Finish<T> finish;
};

// Each may read, but not write, a vector past the end of a row.
template <typename T>
struct GemmFns {
  int64_t panel;  // The columns that are multiplied at once.

  void (*multiply)(const Strip<T>& strip);

  // Copies B[k, j] = b[depth_offsets[k] + j * column_stride] into panels of
  // `depth` rows each, with zeros after the last column.
  void (*pack)(const T* b, const int64_t* depth_offsets, int64_t depth,
               int64_t column_stride, int64_t columns, T* panels);

  // y[j] = the sum over k of x[k * x_stride] * b[k * b_stride + j].
  void (*combine_rows)(const T* x, int64_t x_stride, const T* b,
                       int64_t b_stride, int64_t depth, int64_t columns, T* y);

  // y[j * count + n] = the sum over k of x[n * depth + k] * b[j * b_stride +
  // k], for j < length and n < count.
  void (*dot_rows)(const T* x, int64_t count, const T* b, int64_t b_stride,
                   int64_t depth, int64_t length, T* y);

  // y = the finished sum of `count` vectors that start `stride` apart at
  // `parts`.
  void (*finish_sum)(const T* parts, int64_t count, int64_t stride,
                     int64_t columns, const Finish<T>& finish, T* y);
};

// The best for this processor.
template <typename T>
const GemmFns<T>& BestGemmFns();

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_SIMD_GEMM_FNS_H_
