// What the gradients of ops that overwrite slices share.

#ifndef CORE_OPS_ARRAY_GATHER_H_
#define CORE_OPS_ARRAY_GATHER_H_

#include "core/trace/value.h"

namespace tfn {

// The gradient of `count` slices that were written in turn at `indices`, which
// are [count, depth], given that of the whole result. A slice that a later one
// overwrote has none.
Value GradientOfWrites(const Value& grad, const Value& indices);

}  // namespace tfn

#endif  // CORE_OPS_ARRAY_GATHER_H_
