#include "core/tensor/random_streams.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <random>

#include "absl/container/flat_hash_map.h"
#include "core/tensor/draw_log.h"
#include "core/tensor/private_draws.h"
#include "core/threads/mutex.h"

namespace tfn {
namespace {

// 2^64 over the golden ratio, whose multiples stay as far apart as any can.
constexpr uint64_t kLeap = 0x9e3779b97f4a7c15;

// SplitMix64's finaliser: near seeds give unrelated keys.
uint64_t Mix(uint64_t x) {
  x += kLeap;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

using Run = DrawLog::Run;

Run RunFrom(const Tensor& draw, uint64_t count) {
  const auto words = draw.elements<uint32_t>();
  return {uint64_t{words[1]} << 32 | words[0],
          uint64_t{words[5]} << 32 | words[4], count};
}

Tensor FirstDrawOf(const Run& run) {
  return Tensor::Vector<uint32_t>(std::bit_cast<std::array<uint32_t, 6>>(
      std::array<uint64_t, 3>{run.key, 0, run.position}));
}

// Set while the child has one thread, and afterwards guarded by the streams.
constinit bool has_forked = false;
[[maybe_unused]] const int kHandlesForks =
    pthread_atfork(nullptr, nullptr, [] { has_forked = true; });

uint64_t KeyOf(uint64_t root, StreamId id) {
  return Mix(Mix(root ^ id.seed) ^ id.seed2);
}

constinit thread_local PrivateDraws* private_draws = nullptr;

class Streams {
 public:
  static Streams& Get() {
    static auto* const streams = new Streams;
    return *streams;
  }

  void Reset(std::optional<int64_t> seed) {
    const std::scoped_lock lock(mutex_);
    if (private_draws != nullptr)
      return private_draws->Reset(seed ? Mix(*seed) : FreshEntropy());
    seed_ = seed;
    entropy_.reset();
    positions_.clear();
  }

  std::optional<int64_t> seed() {
    const std::scoped_lock lock(mutex_);
    return seed_;
  }

  Run Take(StreamId id, uint64_t count) {
    if (Run next = {}; DrawScope::Next(id, next))
      return {next.key, next.position, count};
    if (PrivateDraws* const own = private_draws) {
      const DrawRoots& roots = own->roots();
      uint64_t& position = own->PositionOf(id);
      return {KeyOf(id == StreamId() ? roots.unseeded : roots.seeded, id),
              std::exchange(position, position + count), count};
    }
    const std::scoped_lock lock(mutex_);
    const uint64_t root = seed_              ? Mix(*seed_)
                          : id == StreamId() ? Entropy()
                                             : 0;
    uint64_t& position = positions_[id];
    return {KeyOf(root, id), std::exchange(position, position + count), count};
  }

  void MoveIfAt(StreamId id, uint64_t from, uint64_t to) {
    const std::scoped_lock lock(mutex_);
    uint64_t& position = private_draws != nullptr
                             ? private_draws->PositionOf(id)
                             : positions_[id];
    if (position == from) position = to;
  }

 private:
  static uint64_t FreshEntropy() {
    std::random_device source;
    return uint64_t{source()} << 32 | source();
  }

  uint64_t Entropy() {
    if (std::exchange(has_forked, false) || !entropy_)
      entropy_ = FreshEntropy();
    return *entropy_;
  }

  Mutex mutex_;
  std::optional<int64_t> seed_;
  std::optional<uint64_t> entropy_;
  absl::flat_hash_map<StreamId, uint64_t> positions_;
};

}  // namespace

std::optional<int64_t> GlobalSeed() { return Streams::Get().seed(); }

uint64_t MixSeeds(uint64_t a, uint64_t b) { return Mix(Mix(a) ^ b); }

uint64_t DrawSeed() {
  const Run run = RunFrom(TakeDraw({}), 1);
  return MixSeeds(run.key, run.position);
}

PrivateDraws::PrivateDraws(DrawRoots roots)
    : roots_(roots), outer_(std::exchange(private_draws, this)) {}

PrivateDraws::~PrivateDraws() { private_draws = outer_; }

uint64_t& PrivateDraws::PositionOf(StreamId stream) {
  for (auto& [id, position] : positions_) {
    if (id == stream) return position;
  }
  return positions_.emplace_back(stream, 0).second;
}

void PrivateDraws::Reset(uint64_t root) {
  roots_ = {root, root};
  positions_.clear();
}

int64_t NewStreamReader() {
  static constinit std::atomic<int64_t> last = 0;
  return ++last;
}

void ResetStreams(std::optional<int64_t> seed) {
  if (!DrawScope::IsRepeating()) Streams::Get().Reset(seed);
}

Tensor TakeDraw(StreamId stream) {
  const Run run = Streams::Get().Take(stream, 1);
  DrawScope::Took(stream, run);
  return FirstDrawOf(run);
}

void ReturnDraw(StreamId stream, const Tensor& draw) {
  if (DrawScope::ReturnedOne(stream)) return;
  const uint64_t position = RunFrom(draw, 1).position;
  Streams::Get().MoveIfAt(stream, position + 1, position);
}

Tensor BeginDraws(StreamId stream) {
  return FirstDrawOf(Streams::Get().Take(stream, kLeap));
}

void EndDraws(StreamId stream, const Tensor& first, uint64_t count) {
  const Run run = RunFrom(first, count);
  DrawScope::Took(stream, run);
  // After repeated draws the stream is elsewhere, and stays there.
  Streams::Get().MoveIfAt(stream, run.position + kLeap, run.position + count);
}

}  // namespace tfn
