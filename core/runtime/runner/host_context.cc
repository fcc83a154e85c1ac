#include "core/runtime/runner/host_context.h"

#include "core/tensor/elements.h"

namespace tfn {

absl::StatusOr<int64_t> HostContext::Int(int i) const {
  if (input(i).num_elements() != 1) {
    return InvalidArgument("input ", i, " must be a scalar, but has shape ",
                           ShapeText(input(i).shape()));
  }
  TFN_ASSIGN_OR_RETURN(const Tensor value, OnHost(i));
  return IntAt(value, 0);
}

}  // namespace tfn
