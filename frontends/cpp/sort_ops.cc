#include "tracefn/sort_ops.h"

#include "frontends/cpp/bridge.h"

namespace tracefn {

using internal::Call;
using internal::CallMany;

TopK top_k(const Operand& x, const Operand& k, DType index_type) {
  const std::vector<Tensor> parts = CallMany("top_k", {x, k, index_type});
  return {parts[0], parts[1]};
}
Tensor sort(const Operand& x, int64_t axis, std::string_view direction) {
  return Call("sort", {x, axis, direction});
}
Tensor argsort(const Operand& x, int64_t axis, std::string_view direction) {
  return Call("argsort", {x, axis, direction});
}
Tensor searchsorted(const Operand& sorted_sequence, const Operand& values,
                    std::string_view side, DType out_type) {
  return Call("searchsorted", {sorted_sequence, values, side, out_type});
}
Unique unique(const Operand& x, DType out_idx) {
  const std::vector<Tensor> parts = CallMany("unique", {x, out_idx});
  return {parts[0], parts[1]};
}

}  // namespace tracefn
