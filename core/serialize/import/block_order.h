// The order in which a block runs its units, and which of its Merges share a
// branch.

#ifndef CORE_SERIALIZE_IMPORT_BLOCK_ORDER_H_
#define CORE_SERIALIZE_IMPORT_BLOCK_ORDER_H_

#include <cstdint>
#include <vector>

#include "core/serialize/import/liveness.h"

namespace tfn {

// The units that have no guard, in the order of the file as far as their edges
// allow. Each group is one unit, or Merges that fork on one predicate.
//
// Merges that share work are in one group, unless one of them needs another:
// TensorFlow 1's gradient of a branch reads both its inside and its result.
std::vector<std::vector<int32_t>> OrderBlock(const Dataflow& flow,
                                             const Liveness& liveness);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_BLOCK_ORDER_H_
