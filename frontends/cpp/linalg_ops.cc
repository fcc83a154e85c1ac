#include "tracefn/linalg_ops.h"

#include "frontends/cpp/bridge.h"

namespace tracefn {

using internal::Call;
using internal::CallMany;

Tensor matvec(const Operand& a, const Operand& b, bool transpose_a) {
  return Call("matvec", {a, b, transpose_a});
}
Tensor matrix_transpose(const Operand& x) {
  return Call("matrix_transpose", {x});
}
Tensor einsum(std::string_view equation, const Operands& inputs) {
  return Call("einsum", {equation, inputs});
}
Tensor tensordot(const Operand& a, const Operand& b, const Operand& a_axes,
                 const Operand& b_axes) {
  return Call("tensordot", {a, b, a_axes, b_axes});
}
Tensor band_part(const Operand& x, const Operand& num_lower,
                 const Operand& num_upper) {
  return Call("band_part", {x, num_lower, num_upper});
}
Tensor diag(const Operand& diagonal, const Operand& k, const Operand& num_rows,
            const Operand& num_cols, const Operand& padding_value,
            std::string_view align) {
  return Call("diag", {diagonal, k, num_rows, num_cols, padding_value, align});
}
Tensor diag_part(const Operand& x, const Operand& k,
                 const Operand& padding_value, std::string_view align) {
  return Call("diag_part", {x, k, padding_value, align});
}
Tensor trace(const Operand& x) { return Call("trace", {x}); }
Tensor norm(const Operand& x, std::optional<double> order, const Operand& axes,
            bool keepdims) {
  return Call("norm", {x, order, axes, keepdims});
}
Tensor l2_normalize(const Operand& x, const Operand& axes,
                    const Operand& epsilon) {
  return Call("l2_normalize", {x, axes, epsilon});
}
Tensor clip_by_norm(const Operand& x, const Operand& clip_norm,
                    const Operand& axes) {
  return Call("clip_by_norm", {x, clip_norm, axes});
}
Tensor global_norm(const Operands& tensors) {
  return Call("global_norm", {tensors});
}
Clipped clip_by_global_norm(const Operands& tensors, const Operand& clip_norm,
                            const Operand& use_norm) {
  Clipped result = {
      CallMany("clip_by_global_norm", {tensors, clip_norm, use_norm})};
  result.global_norm = result.tensors.back();
  result.tensors.pop_back();
  return result;
}

}  // namespace tracefn
