// What a lowering can learn about run-time values from the program so far.

#ifndef CORE_COMPILE_INSPECT_H_
#define CORE_COMPILE_INSPECT_H_

#include <cstdint>
#include <optional>

#include "core/program/program_builder.h"

namespace tfn {

// The length of a list, if it is the same in every run.
std::optional<int64_t> KnownLength(Term list);

// What `to[index] - from[index]` is likely to be in every run, for two vectors
// of integers: 3 for `i + 3` and `i`. It is only a guess, from a few samples.
std::optional<int64_t> LikelyDistance(Term from, Term to, int64_t index);

}  // namespace tfn

#endif  // CORE_COMPILE_INSPECT_H_
