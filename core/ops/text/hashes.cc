#include "core/ops/text/hashes.h"

#include <algorithm>
#include <cstring>

#include "farmhash.h"
#include "highwayhash/sip_hash.h"

namespace tfn::strings {
namespace {

constexpr uint64_t kFactor = 0xc6a4a7935bd1e995;

uint64_t Fold(uint64_t x) { return x ^ (x >> 47); }
uint64_t Absorb(uint64_t hash, uint64_t word) {
  return (hash ^ (Fold(word * kFactor) * kFactor)) * kFactor;
}
uint64_t Finish(uint64_t hash) { return Fold(Fold(hash) * kFactor); }

}  // namespace

uint64_t FarmHash(std::string_view bytes) {
  return util::Fingerprint64(bytes.data(), bytes.size());
}

uint64_t MurmurHash(std::string_view bytes) {
  constexpr uint64_t kSeed = 0xdecafcaffe;
  uint64_t hash = kSeed ^ (bytes.size() * kFactor);
  while (!bytes.empty()) {
    uint64_t word = 0;
    const size_t size = std::min(bytes.size(), sizeof(word));
    std::memcpy(&word, bytes.data(), size);
    bytes.remove_prefix(size);
    hash = size == sizeof(word) ? Absorb(hash, word) : (hash ^ word) * kFactor;
  }
  return Finish(hash);
}

uint64_t SipHash(DimsView key, std::string_view bytes) {
  using highwayhash::HH_U64;
  const HH_U64 words[] = {static_cast<HH_U64>(key[0]),
                          static_cast<HH_U64>(key[1])};
  return highwayhash::SipHash(words, bytes.data(), bytes.size());
}

uint64_t CombineHashes(uint64_t first, uint64_t second) {
  return Finish(Absorb(first ^ kFactor, second));
}

}  // namespace tfn::strings
