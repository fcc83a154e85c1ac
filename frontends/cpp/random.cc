#include "tracefn/random.h"

#include <mutex>
#include <optional>
#include <utility>

#include "core/threads/mutex.h"
#include "core/trace/trace.h"
#include "frontends/cpp/bridge.h"

namespace tracefn::random {
namespace {

using internal::Bridge;
using internal::Call;

// As a number of 192 bits.
Operand StateOfSeed(int64_t seed) {
  const int64_t sign = seed < 0 ? -1 : 0;
  return {seed, sign, sign};
}

// The handle of the state, at the user's line.
Operand Handle(const Variable& state, internal::Here here) {
  return {Bridge::Wrap(Bridge::HandleOf(state)), here};
}
Operand Handle(const Variable& state, const Operand& argument) {
  return Handle(state, Bridge::HereOf(argument));
}

struct Global {
  static Global& Get() {
    static auto* const global = new Global;
    return *global;
  }

  tfn::Mutex mutex;
  std::optional<Generator> generator;
};

}  // namespace

Generator Generator::from_state(const Operand& state) {
  return Generator(
      Variable(Call("generator_state", {state}),
               {.name = "random_generator/StateVar", .trainable = false}));
}

Generator Generator::from_seed(int64_t seed) {
  return from_state(StateOfSeed(seed));
}

Generator Generator::from_key_counter(const Operand& key,
                                      const Operand& counter) {
  return from_state(Call("generator_state_of_key_counter", {key, counter}));
}

Generator Generator::from_non_deterministic_state() {
  return from_state(Call("generator_state_of_entropy", {}));
}

void Generator::reset(const Operand& state) const {
  state_.assign(Call("generator_state", {state}));
}

void Generator::reset_from_seed(int64_t seed) const {
  reset(StateOfSeed(seed));
}

void Generator::reset_from_key_counter(const Operand& key,
                                       const Operand& counter) const {
  state_.assign(Call("generator_state_of_key_counter", {key, counter}));
}

Tensor Generator::key(Here here) const { return state_.read(here)[-1]; }

Tensor Generator::skip(const Operand& delta) const {
  return Call("generator_skip", {Handle(state_, delta), delta});
}

Tensor Generator::normal(const Operand& shape, const Operand& mean,
                         const Operand& stddev, DType dtype) const {
  return Call("generator_normal",
              {Handle(state_, shape), shape, mean, stddev, dtype});
}

Tensor Generator::truncated_normal(const Operand& shape, const Operand& mean,
                                   const Operand& stddev, DType dtype) const {
  return Call("generator_truncated_normal",
              {Handle(state_, shape), shape, mean, stddev, dtype});
}

Tensor Generator::uniform(const Operand& shape, const Operand& minval,
                          const Operand& maxval, DType dtype) const {
  return Call("generator_uniform",
              {Handle(state_, shape), shape, minval, maxval, dtype});
}

Tensor Generator::binomial(const Operand& shape, const Operand& counts,
                           const Operand& probs, DType dtype) const {
  return Call("generator_binomial",
              {Handle(state_, shape), shape, counts, probs, dtype});
}

Tensor Generator::uniform_full_int(const Operand& shape, DType dtype) const {
  return Call("generator_uniform_full_int",
              {Handle(state_, shape), shape, dtype});
}

Tensor Generator::make_seeds(const Operand& count) const {
  return Call("generator_make_seeds", {Handle(state_, count), count});
}

std::vector<Generator> Generator::split(int64_t count, Here here) const {
  std::vector<Generator> parts;
  for (const Tensor& state :
       internal::CallMany("generator_split", {Handle(state_, here), count})) {
    parts.push_back(from_state({state, here}));
  }
  return parts;
}

Generator get_global_generator() {
  Global& global = Global::Get();
  {
    const std::scoped_lock lock(global.mutex);
    if (global.generator) return *global.generator;
  }
  const tfn::Trace::Scope eager(nullptr);
  Generator fresh = Generator::from_non_deterministic_state();
  const std::scoped_lock lock(global.mutex);
  if (!global.generator) global.generator = std::move(fresh);
  return *global.generator;
}

void set_global_generator(Generator generator) {
  // The old one is freed outside the lock, since that may drop traces.
  std::optional<Generator> other = std::move(generator);
  Global& global = Global::Get();
  const std::scoped_lock lock(global.mutex);
  global.generator.swap(other);
}

}  // namespace tracefn::random
