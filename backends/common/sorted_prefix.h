// Finds the sorts of which only the start is needed, as in top_k.

#ifndef BACKENDS_COMMON_SORTED_PREFIX_H_
#define BACKENDS_COMMON_SORTED_PREFIX_H_

#include <cstdint>

#include "core/plugin/sdk_program.h"

namespace tfn::fusion {

// How many of the first indices in each row of an ARG_SORT anything reads, as
// far as is plain to see. A backend may leave the others unset.
int64_t SortedPrefixOf(const tracefn::sdk::Program& program,
                       const tracefn::sdk::Node& sort);

}  // namespace tfn::fusion

#endif  // BACKENDS_COMMON_SORTED_PREFIX_H_
