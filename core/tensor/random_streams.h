// The process's random numbers. Each draw has a Philox key and counter of its
// own, so the numbers are the same on every device, traced or not.

#ifndef CORE_TENSOR_RANDOM_STREAMS_H_
#define CORE_TENSOR_RANDOM_STREAMS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "core/tensor/tensor.h"

namespace tfn {

// Names a stream. Those with the same seeds hold the same numbers, and each
// has its own position in them.
struct StreamId {
  int64_t seed = 0;  // An op's two seeds, or zeros if it has none.
  int64_t seed2 = 0;
  int64_t reader = 0;  // See NewStreamReader.

  bool operator==(const StreamId&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const StreamId& id) {
    return H::combine(std::move(hash), id.seed, id.seed2, id.reader);
  }
};

// Eager ops are all reader 0, and so take turns. Each seeded op of a trace is a
// new reader, so those with one seed draw alike, as in TensorFlow. It keeps the
// number in an attribute that files leave out.
int64_t NewStreamReader();
inline constexpr std::string_view kReaderAttr = "_reader";

// The name of the host function by which a graph calls ResetStreams.
inline constexpr std::string_view kSetSeedName = "random.set_seed";

// Starts all streams again, from `seed` or else from entropy. A forked child
// gets entropy of its own.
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
