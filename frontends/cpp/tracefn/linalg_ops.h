// Products of tensors, diagonals and norms. See math_ops.h for matmul.

#ifndef TRACEFN_LINALG_OPS_H_
#define TRACEFN_LINALG_OPS_H_

#include <optional>
#include <string_view>
#include <vector>

#include "tracefn/tensor.h"

namespace tracefn {

struct Clipped {
  std::vector<Tensor> tensors;
  Tensor global_norm;  // Before clipping.
};

Tensor matvec(const Operand& a, const Operand& b, bool transpose_a = false);
Tensor matrix_transpose(const Operand& x);
Tensor einsum(std::string_view equation, const Operands& inputs);
// Sums over `a_axes` of `a` and as many `b_axes` of `b`.
Tensor tensordot(const Operand& a, const Operand& b, const Operand& a_axes,
                 const Operand& b_axes);

Tensor band_part(const Operand& x, const Operand& num_lower,
                 const Operand& num_upper);
// `k` is one diagonal, or the lowest and the highest. The padding is zeros by
// default.
Tensor diag(const Operand& diagonal, const Operand& k = 0,
            const Operand& num_rows = -1, const Operand& num_cols = -1,
            const Operand& padding_value = none,
            std::string_view align = "RIGHT_LEFT");
Tensor diag_part(const Operand& x, const Operand& k = 0,
                 const Operand& padding_value = none,
                 std::string_view align = "RIGHT_LEFT");
Tensor trace(const Operand& x);

// Without `order`, the Euclidean norm. Two `axes` are those of matrices.
Tensor norm(const Operand& x, std::optional<double> order = none,
            const Operand& axes = none, bool keepdims = false);
Tensor l2_normalize(const Operand& x, const Operand& axes = none,
                    const Operand& epsilon = 1e-12);
Tensor clip_by_norm(const Operand& x, const Operand& clip_norm,
                    const Operand& axes = none);
Tensor global_norm(const Operands& tensors);
Clipped clip_by_global_norm(const Operands& tensors, const Operand& clip_norm,
                            const Operand& use_norm = none);

}  // namespace tracefn

#endif  // TRACEFN_LINALG_OPS_H_
