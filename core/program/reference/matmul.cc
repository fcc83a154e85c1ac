// MATMUL.

#include <algorithm>

#include "core/program/reference/kernels.h"
#include "core/program/reference/wide.h"

namespace tfn::reference {
namespace {

// Row `row` of a matrix that is `rows` by `columns` once transposed as asked.
Run RowOf(int64_t matrix, int64_t row, int64_t rows, int64_t columns,
          bool transposed) {
  const int64_t start = matrix * rows * columns;
  return transposed ? Run{start + row, rows} : Run{start + row * columns, 1};
}

template <typename W>
absl::Status Multiply(const Call& call) {
  const Tensor& a = call.in(0);
  const Tensor& b = call.in(1);
  const bool transpose_a = call.params[0] != 0;
  const bool transpose_b = call.params[1] != 0;
  const size_t batch_rank = call.out.rank() - 2;
  const int64_t m = call.out.shape()[batch_rank];
  const int64_t n = call.out.shape()[batch_rank + 1];
  const int64_t k = a.shape()[transpose_a ? batch_rank : batch_rank + 1];
  const auto batch = [&](const Tensor& x) {
    return DimsView(x.shape()).first(batch_rank);
  };

  TFN_ASSIGN_OR_RETURN(auto left, Scratch<W>::Filled(k, 0));
  TFN_ASSIGN_OR_RETURN(auto right, Scratch<W>::Filled(k * n, 0));
  TFN_ASSIGN_OR_RETURN(auto result, Scratch<W>::Filled(n, 0));
  const auto multiply = [&](int64_t in_a, int64_t in_b, int64_t in_out) {
    for (int64_t p = 0; p < k; ++p) {
      Load(b, RowOf(in_b, p, k, n, transpose_b), &right[p * n], n);
    }
    W* const sums = result.data();
    for (int64_t i = 0; i < m; ++i) {
      Load(a, RowOf(in_a, i, m, k, transpose_a), left.data(), k);
      std::fill_n(sums, n, 0);
      for (int64_t p = 0; p < k; ++p) {
        const W scale = left[p];
        const W* const terms = &right[p * n];
        for (int64_t j = 0; j < n; ++j) {
          sums[j] = Combine(TFN_OP_ADD, sums[j],
                            Combine(TFN_OP_MUL, scale, terms[j]));
        }
      }
      Store(sums, call.out, {(in_out * m + i) * n}, n);
    }
  };
  for (Rows row(batch(call.out), {BroadcastStrides(batch(a), batch_rank),
                                  BroadcastStrides(batch(b), batch_rank)});
       !row.done(); row.Next()) {
    for (int64_t i = 0; i < row.length(); ++i) {
      multiply(row.start(0) + i * row.step(0), row.start(1) + i * row.step(1),
               row.position() + i);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status MatMul(const Call& call) {
  if (call.out.num_elements() == 0) return absl::OkStatus();
  return WithWideType(call.out.dtype(),
                      [&]<typename W>() { return Multiply<W>(call); });
}

}  // namespace tfn::reference
