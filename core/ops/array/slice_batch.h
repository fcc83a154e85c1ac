// The batching rules of the ops that take or replace a part of a tensor.

#ifndef CORE_OPS_ARRAY_SLICE_BATCH_H_
#define CORE_OPS_ARRAY_SLICE_BATCH_H_

#include "core/ops/kit/batch_context.h"

namespace tfn {

// Rows may differ in where a slice starts, as in `x[i]`. Where they may differ
// in its size too, as in `x[:i]`, these go row by row.
void BatchSlice(BatchContext& c);
void BatchStridedSlice(BatchContext& c);
void BatchStridedSliceGrad(BatchContext& c);
void BatchStridedSliceUpdate(BatchContext& c);

}  // namespace tfn

#endif  // CORE_OPS_ARRAY_SLICE_BATCH_H_
