// Permutations, for the ops that take one.

#ifndef CORE_OPS_ARRAY_INDICES_H_
#define CORE_OPS_ARRAY_INDICES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/tensor/shape.h"

namespace tfn {

// `given`, with negative numbers counted from the end, if it then holds each
// number below `count` once.
absl::StatusOr<Dims> CheckPermutation(const Dims& given, int64_t count);

}  // namespace tfn

#endif  // CORE_OPS_ARRAY_INDICES_H_
