// The process's random numbers. Each draw has a Philox key and counter of its
// own, so the numbers are the same on every device, traced or not.

#ifndef CORE_TENSOR_RANDOM_STREAMS_H_
#define CORE_TENSOR_RANDOM_STREAMS_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "core/tensor/tensor.h"

namespace tfn {

// Names a stream: an op's seed and seed2, or two zeros if it has none.
using StreamId = std::pair<int64_t, int64_t>;

// Starts all streams again, from `seed` or else from entropy.
void ResetStreams(std::optional<int64_t> seed);

// Takes one draw, as six uint32: the key, and then the counter, whose upper
// half is the draw's position in the stream.
Tensor TakeDraw(StreamId stream);
// Undoes that, unless something has drawn from the stream meanwhile.
void ReturnDraw(StreamId stream, const Tensor& draw);

// Takes a run of draws whose length is not known yet, and gives the first. What
// is drawn before the run ends comes from far away in the stream.
Tensor BeginDraws(StreamId stream);
// Has the stream go on after the first `count` of the run, unless something has
// drawn from it meanwhile.
void EndDraws(StreamId stream, const Tensor& first, uint64_t count);

}  // namespace tfn

#endif  // CORE_TENSOR_RANDOM_STREAMS_H_
