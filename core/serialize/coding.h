// The numbers and checksums in a checkpoint's files.

#ifndef CORE_SERIALIZE_CODING_H_
#define CORE_SERIALIZE_CODING_H_

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "absl/crc/crc32c.h"
#include "core/tensor/status.h"

namespace tfn {

static_assert(std::endian::native == std::endian::little,
              "numbers are copied as they are");

template <typename... Parts>
[[gnu::cold]] absl::Status DataLoss(const Parts&... parts) {
  return absl::DataLossError(absl::StrCat(parts...));
}

// The form in which a checksum is stored.
inline uint32_t Masked(absl::crc32c_t crc) {
  return std::rotr(static_cast<uint32_t>(crc), 15) + 0xa282ead8;
}

template <typename T>
std::string_view BytesOf(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof(T)};
}

// From the first four of `bytes`.
inline uint32_t Fixed32(std::string_view bytes) {
  uint32_t number = 0;
  std::memcpy(&number, bytes.data(), sizeof(number));
  return number;
}

inline void AppendVarint(uint64_t number, std::string& out) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

// Removes it from the front of `bytes`.
inline std::optional<uint64_t> TakeVarint(std::string_view& bytes) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= static_cast<uint64_t>(byte & 0x7f) << shift;
    if (byte < 0x80) return number;
  }
  return std::nullopt;
}

}  // namespace tfn

#endif  // CORE_SERIALIZE_CODING_H_
