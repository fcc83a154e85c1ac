// Lowerings between a list and the tensor of its elements. They copy row by
// row, where the host shares the bytes, and so apply only inside a branch or a
// loop, which a step on the host would break up.

#ifndef CORE_OPS_LIST_LIST_COPIES_H_
#define CORE_OPS_LIST_LIST_COPIES_H_

#include "absl/status/status.h"
#include "core/compile/lower_context.h"

namespace tfn {

absl::Status LowerListStack(LowerContext& c);
absl::Status LowerListOfRows(LowerContext& c);

}  // namespace tfn

#endif  // CORE_OPS_LIST_LIST_COPIES_H_
