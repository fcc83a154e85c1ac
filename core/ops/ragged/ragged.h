// Ragged tensors, and the ways to say which values make up each of their rows.

#ifndef CORE_OPS_RAGGED_RAGGED_H_
#define CORE_OPS_RAGGED_RAGGED_H_

#include <cstdint>
#include <optional>

#include "core/ops/kit/builder.h"

namespace tfn {

// Row i of a ragged axis has the values from splits[i] up to splits[i + 1]. All
// of these are vectors of int32 or int64, and a result has its argument's
// dtype.
Value LengthsOfSplits(const Value& splits);
Value SplitsOfLengths(const Aux& lengths);
Value RowIdsOf(const Value& splits);  // For each value, the number of its row.
// `ids` must not decrease, and must be below the scalar `rows`.
Value SplitsOfRowIds(const Value& ids, const Value& rows);

// Fails the call unless `splits` divide `count` values into rows.
absl::Status RequireRowSplits(const Aux& splits, const Aux& count);
// Likewise for a host op.
absl::Status CheckRowSplits(DimsView splits, int64_t count);

// The numbers from each start up to its limit, as {splits, values}.
absl::StatusOr<Values> RaggedRange(const Value& starts, const Value& limits,
                                   const Value& deltas, DType splits_dtype);

}  // namespace tfn

#endif  // CORE_OPS_RAGGED_RAGGED_H_
