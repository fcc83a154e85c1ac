// The random numbers of shuffles, which are TensorFlow's for the same seeds.

#ifndef CORE_DATA_SEEDS_H_
#define CORE_DATA_SEEDS_H_

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "core/data/dataset.h"
#include "core/tensor/philox.h"
#include "core/threads/mutex.h"

namespace tfn::data {

class RandomWords {
 public:
  RandomWords() = default;
  RandomWords(uint64_t seed, uint64_t seed2) : seed_(seed), seed2_(seed2) {}

  uint32_t Next() {
    if (position_ % block_.size() == 0) Fill();
    return block_[position_++ % block_.size()];
  }
  void MoveTo(uint64_t position);
  void Transfer(State& state);

 private:
  void Fill();

  uint64_t seed_ = 0;
  uint64_t seed2_ = 0;
  uint64_t position_ = 0;
  PhiloxBlock block_ = {};
};

class Seeds;

// The number of the next pass of each dataset under a repeat. The first pass
// reserves the numbers of all, so those of a later iterator do not depend on
// how far the threads of this one ran ahead.
class Epochs {
 private:
  friend class Seeds;

  Mutex mutex_;
  absl::flat_hash_map<const Seeds*, uint64_t> next_;
};

// A dataset's seeds, which give each of its passes their words. Thread-safe.
class Seeds {
 public:
  // Unless it `varies`, all passes are alike.
  Seeds(std::optional<int64_t> seed, bool varies);

  RandomWords NextPass(const Context& context);
  // Restoring also sets the passes to come.
  void Transfer(State& state, const Context& context);

 private:
  const bool varies_;
  Mutex mutex_;
  RandomWords words_;
  uint64_t next_pass_ = 0;
};

}  // namespace tfn::data

#endif  // CORE_DATA_SEEDS_H_
