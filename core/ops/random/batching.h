// The batching rules of random ops. An op that draws from the process's streams
// draws for all rows at once. One with a key and a counter gives each row just
// what it would give it alone.

#ifndef CORE_OPS_RANDOM_BATCHING_H_
#define CORE_OPS_RANDOM_BATCHING_H_

#include "core/ops/kit/batch_context.h"

namespace tfn {

// For an op that takes a shape, and perhaps parameters whose shape follows it.
void BatchDraw(BatchContext& c);
void BatchUniformInt(BatchContext& c);
void BatchMultinomial(BatchContext& c);
void BatchShuffle(BatchContext& c);

void BatchKeyCounter(BatchContext& c);
void BatchStatelessUniform(BatchContext& c);
void BatchStatelessNormal(BatchContext& c);
void BatchStatelessFullInt(BatchContext& c);
void BatchStatelessUniformInt(BatchContext& c);

}  // namespace tfn

#endif  // CORE_OPS_RANDOM_BATCHING_H_
