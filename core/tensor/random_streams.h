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

// Identifies a stream of draws. Streams with the same seeds give the same
// sequence, but each keeps its own position in it.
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

// Returns a fresh value for StreamId::reader. Eager ops all use reader 0, so
// they share a position. Each seeded op of a trace has its own reader, so two
// with one seed draw the same numbers, as in TensorFlow. A node keeps its
// reader in kReaderAttr, which is not exported.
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

// Reserves an unknown number of consecutive draws, and returns the first. Until
// EndDraws, other draws come from far ahead in the stream.
Tensor BeginDraws(StreamId stream);
// Gives back all but the first `count` reserved draws, unless something has
// drawn from the stream meanwhile.
void EndDraws(StreamId stream, const Tensor& first, uint64_t count);

}  // namespace tfn

#endif  // CORE_TENSOR_RANDOM_STREAMS_H_
