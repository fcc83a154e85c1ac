// The form in which TensorFlow keeps and saves a dense table: a matrix of keys
// and one of values, with a row for each bucket. It takes them as they are, so
// each key must be where its hash and its probing will look.

#ifndef CORE_OPS_LOOKUP_BUCKETS_H_
#define CORE_OPS_LOOKUP_BUCKETS_H_

#include <cstdint>

#include "core/ops/lookup/table.h"

namespace tfn {

// Whether key `i` of `keys`, read as flat, marks a bucket that holds no entry.
bool IsMarker(const Table::Type& type, const Tensor& keys, int64_t i);

absl::StatusOr<Table::Entries> ToBuckets(const Table::Type& type,
                                         const Table::Entries& entries);
absl::StatusOr<Table::Entries> FromBuckets(const Table::Type& type,
                                           const Table::Entries& buckets);

}  // namespace tfn

#endif  // CORE_OPS_LOOKUP_BUCKETS_H_
