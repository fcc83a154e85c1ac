// What the batching rules of the array ops share.

#ifndef CORE_OPS_ARRAY_BATCHING_H_
#define CORE_OPS_ARRAY_BATCHING_H_

#include <cstdint>

#include "core/ops/kit/batch_context.h"

namespace tfn {

// `x` has a known rank. Negative axes count from the end.
Value MoveAxis(const Value& x, int64_t from, int64_t to);

// `first`, and then a vector of either index dtype.
Value Prepend(int64_t first, const Value& rest);

// For an op that works on the first axes of `count` inputs from `first` on, and
// takes any after them. It goes row by row if another input is batched.
void BatchTrailingAxes(BatchContext& c, int first, int count);

}  // namespace tfn

#endif  // CORE_OPS_ARRAY_BATCHING_H_
