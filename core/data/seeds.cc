#include "core/data/seeds.h"

#include <mutex>
#include <utility>

namespace tfn::data {
namespace {

// TensorFlow reduces each seed by this, and has this global one by default.
constexpr int64_t kSeedModulus = INT32_MAX;
constexpr int64_t kDefaultGlobalSeed = 87654321;

uint32_t Low(uint64_t word) { return static_cast<uint32_t>(word); }
uint32_t High(uint64_t word) { return Low(word >> 32); }

RandomWords WordsOf(std::optional<int64_t> seed) {
  if (!seed) return {DrawSeed(), 0};
  const auto reduce = [](int64_t x) {
    return (x % kSeedModulus + kSeedModulus) % kSeedModulus;
  };
  const int64_t first = reduce(GlobalSeed().value_or(kDefaultGlobalSeed));
  const int64_t second = reduce(*seed);
  return RandomWords(first, first == 0 && second == 0 ? kSeedModulus : second);
}

}  // namespace

void RandomWords::Fill() {
  const uint64_t block = position_ / block_.size();
  block_ = Philox({Low(seed_), High(seed_)},
                  {Low(block), High(block), Low(seed2_), High(seed2_)});
}

void RandomWords::MoveTo(uint64_t position) {
  position_ = position;
  Fill();
}

void RandomWords::Transfer(State& state) {
  state.Word(seed_);
  state.Word(seed2_);
  state.Word(position_);
  Fill();
}

Seeds::Seeds(std::optional<int64_t> seed, bool varies)
    : varies_(varies), words_(WordsOf(seed)) {}

RandomWords Seeds::NextPass(const Context& context) {
  const std::scoped_lock lock(mutex_);
  if (!varies_) return words_;
  uint64_t pass = next_pass_;
  if (context.epochs == nullptr) {
    ++next_pass_;
  } else {
    const std::scoped_lock inner(context.epochs->mutex_);
    const auto [entry, is_first] =
        context.epochs->next_.try_emplace(this, pass);
    if (is_first) next_pass_ += context.passes;
    pass = entry->second++;
  }
  RandomWords source = words_;
  source.MoveTo(2 * pass);
  return {source.Next(), source.Next()};
}

void Seeds::Transfer(State& state, const Context& context) {
  const std::scoped_lock lock(mutex_);
  RandomWords words = words_;
  uint64_t next_pass = next_pass_;
  words.Transfer(state);
  state.Word(next_pass);
  state.OnRestored([this, words, next_pass] {
    const std::scoped_lock changing(mutex_);
    words_ = words;
    next_pass_ = next_pass;
  });
  if (context.epochs == nullptr) return;
  const std::scoped_lock inner(context.epochs->mutex_);
  state.Word(context.epochs->next_[this]);
}

}  // namespace tfn::data
