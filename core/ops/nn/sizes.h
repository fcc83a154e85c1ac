// Arithmetic on sizes that a trace may not know, and the moves by which a
// batching rule hides its rows in an axis that an op already has.

#ifndef CORE_OPS_NN_SIZES_H_
#define CORE_OPS_NN_SIZES_H_

#include <cstdint>

#include "core/trace/value.h"

namespace tfn {

// A size is an int32 scalar. It is a constant wherever the static shapes decide
// it, so that a reshape to it keeps what is known. `x` needs a known rank.
Values SizesOf(const Value& x);
Value SizeProduct(ValueSpan sizes);
Value SizeQuotient(const Value& size, const Value& divisor);

// An axis of a row, as `groups` equal parts. The rows lie side by side in each.
struct RowPlace {
  int64_t axis;  // Not negative.
  Value groups = IntConstant(1);
};

// [rows, ..., n, ...] as [..., rows * n, ...]; and back, given n.
Value RowsIntoAxis(const Value& x, const RowPlace& place);
Value RowsOutOfAxis(const Value& x, const RowPlace& place, const Value& rows,
                    const Value& n);

}  // namespace tfn

#endif  // CORE_OPS_NN_SIZES_H_
