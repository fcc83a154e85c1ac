// Random numbers that do not depend on what other threads draw.

#ifndef CORE_TENSOR_PRIVATE_DRAWS_H_
#define CORE_TENSOR_PRIVATE_DRAWS_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/tensor/random_streams.h"

namespace tfn {

// What ResetStreams was last given.
std::optional<int64_t> GlobalSeed();

// A number that is unrelated to both, and to that of any other pair.
uint64_t MixSeeds(uint64_t a, uint64_t b);

// Takes a draw of ops without a seed, as one number.
uint64_t DrawSeed();

// What the keys of streams are derived from.
struct DrawRoots {
  DrawRoots With(uint64_t salt) const {
    return {MixSeeds(unseeded, salt), MixSeeds(seeded, salt)};
  }

  uint64_t unseeded = 0;  // For ops without a seed of their own.
  uint64_t seeded = 0;
};

// While one lives, this thread has streams of its own, which start at `roots`.
class PrivateDraws {
 public:
  explicit PrivateDraws(DrawRoots roots);
  PrivateDraws(const PrivateDraws&) = delete;
  PrivateDraws& operator=(const PrivateDraws&) = delete;
  ~PrivateDraws();

  // The rest is for the streams.
  const DrawRoots& roots() const { return roots_; }
  uint64_t& PositionOf(StreamId stream);
  void Reset(uint64_t root);

 private:
  DrawRoots roots_;
  absl::InlinedVector<std::pair<StreamId, uint64_t>, 8> positions_;
  PrivateDraws* const outer_;
};

}  // namespace tfn

#endif  // CORE_TENSOR_PRIVATE_DRAWS_H_
