// The scatter that adds floats. All updates of an element are summed apart from
// the table, which rounds only once, in time proportional to the updates.

#ifndef BACKENDS_XNNPACK_KERNELS_SCATTER_SUM_H_
#define BACKENDS_XNNPACK_KERNELS_SCATTER_SUM_H_

#include <cstddef>
#include <cstdint>

#include "backends/xnnpack/simd/element_fn.h"
#include "core/plugin/abi.h"

namespace tfn::cpu {

class ScatterSum {
 public:
  // The tables are [batches, outer, rows, slice], the updates [batches, outer,
  // picks, slice], and the rows that they go to [batches, picks].
  struct Shape {
    int64_t batches, outer, rows, picks, slice;
  };

  ScatterSum(tfn_dtype dtype, const Shape& shape);

  int64_t workspace_bytes() const;

  // `Pick` is uint32_t or uint64_t. All picks are in range.
  template <typename Pick>
  void Run(const Pick* picks, const std::byte* updates, std::byte* tables,
           std::byte* workspace) const;

 private:
  template <typename T, typename Pick>
  class Job;

  Shape shape_;
  int64_t element_bytes_;
  // Whether every element of the tables gets a sum. If not, the updates of each
  // row are found through a hash table of 2^hash_bits_ places.
  bool sums_all_rows_;
  int hash_bits_;
  ElementFn add_ = nullptr;    // This is for float32 and float64,
  ElementFn widen_ = nullptr;  // and these two for 16-bit floats.
  ElementFn narrow_ = nullptr;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_SCATTER_SUM_H_
