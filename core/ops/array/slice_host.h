// Slices whose bounds are known only when they run. The host takes and assigns
// those, since a program would be compiled again for each new set of bounds.

#ifndef CORE_OPS_ARRAY_SLICE_HOST_H_
#define CORE_OPS_ARRAY_SLICE_HOST_H_

#include "core/ops/array/array.h"
#include "core/runtime/runner/host_context.h"

namespace tfn {

absl::Status RunStridedSlice(HostContext& c);
absl::Status RunSliceAssignment(HostContext& c);

// x[subscripts] with no op, for an eager tensor that no tape sees. Null if it
// takes one, if only to report an error.
Tensor SubscriptAtOnce(const Tensor& x, absl::Span<const Subscript> subscripts);

}  // namespace tfn

#endif  // CORE_OPS_ARRAY_SLICE_HOST_H_
