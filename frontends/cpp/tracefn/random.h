// Streams of random numbers whose state is a variable.

#ifndef TRACEFN_RANDOM_H_
#define TRACEFN_RANDOM_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "tracefn/tensor.h"
#include "tracefn/variable.h"

namespace tracefn::random {

// Gives the numbers that TensorFlow's Philox generator gives for the same
// state. Copies are the same generator. A traced function draws new numbers on
// each call, and a checkpoint holds the place in the stream. Thread-safe.
class Generator {
  using Here = internal::Here;

 public:
  // Shares a variable of three int64: the counter, low half first, and the key.
  explicit Generator(Variable state) : state_(std::move(state)) {}

  static Generator from_state(const Operand& state);
  static Generator from_seed(int64_t seed);
  // `key` is an integer, and `counter` a pair of them.
  static Generator from_key_counter(const Operand& key, const Operand& counter);
  static Generator from_non_deterministic_state();

  void reset(const Operand& state) const;
  void reset_from_seed(int64_t seed) const;
  void reset_from_key_counter(const Operand& key, const Operand& counter) const;

  const Variable& state() const { return state_; }
  Tensor key(Here here = Here::current()) const;

  // Moves on as a draw of `delta` numbers would. Returns the state before that.
  Tensor skip(const Operand& delta) const;

  // Each is as the stateless function of that name.
  Tensor normal(const Operand& shape, const Operand& mean = 0.0,
                const Operand& stddev = 1.0, DType dtype = float32) const;
  Tensor truncated_normal(const Operand& shape, const Operand& mean = 0.0,
                          const Operand& stddev = 1.0,
                          DType dtype = float32) const;
  Tensor uniform(const Operand& shape, const Operand& minval = 0,
                 const Operand& maxval = none, DType dtype = float32) const;
  Tensor binomial(const Operand& shape, const Operand& counts,
                  const Operand& probs, DType dtype = int32) const;
  // Integers of 32 or 64 bits, all of which are random.
  Tensor uniform_full_int(const Operand& shape, DType dtype = uint64) const;

  // Seeds for the stateless functions, as the `count` columns of a matrix.
  Tensor make_seeds(const Operand& count = 1) const;
  // New generators, independent of this one and of each other.
  std::vector<Generator> split(int64_t count = 1,
                               Here here = Here::current()) const;

 private:
  Variable state_;
};

// The one that was last set, or else one with a state from the system.
Generator get_global_generator();
// Existing traces keep the old one, so prefer to `reset` that.
void set_global_generator(Generator generator);

}  // namespace tracefn::random

#endif  // TRACEFN_RANDOM_H_
