// The numbers, fields and checksums in binary files.

#ifndef CORE_SERIALIZE_WIRE_CODING_H_
#define CORE_SERIALIZE_WIRE_CODING_H_

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "core/files/checksum.h"
#include "core/files/little_endian.h"
#include "core/tensor/status.h"
#include "google/protobuf/io/coded_stream.h"

namespace tfn {

template <typename... Parts>
[[gnu::cold]] absl::Status DataLoss(const Parts&... parts) {
  return absl::DataLossError(absl::StrCat(parts...));
}

template <typename T>
std::string_view BytesOf(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof(T)};
}

// From the first four of `bytes`.
inline uint32_t Fixed32(std::string_view bytes) {
  return LoadLittle<uint32_t>(bytes.data());
}

inline constexpr size_t kMaxVarintBytes = 10;

inline void AppendVarint(uint64_t number, std::string& out) {
  uint8_t bytes[kMaxVarintBytes];
  out.append(bytes,
             google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(
                 number, bytes));
}

// Removes it from the front of `bytes`.
inline std::optional<uint64_t> TakeVarint(std::string_view& bytes) {
  google::protobuf::io::CodedInputStream in(
      reinterpret_cast<const uint8_t*>(bytes.data()),
      static_cast<int>(std::min(bytes.size(), kMaxVarintBytes)));
  uint64_t number = 0;
  if (!in.ReadVarint64(&number)) return std::nullopt;
  bytes.remove_prefix(in.CurrentPosition());
  return number;
}

// One field of a message of Protocol Buffers, in the binary form.
struct WireField {
  uint64_t number;
  bool has_length;
  std::string_view bytes;  // If it has a length.
};

// Removes it from the front. The start and the end of a group are fields.
inline std::optional<WireField> TakeField(std::string_view& bytes) {
  enum Type : uint8_t { kVarint, kEight, kLength, kStart, kEnd, kFour };
  const std::optional<uint64_t> tag = TakeVarint(bytes);
  if (!tag || (*tag & 7) > kFour) return std::nullopt;
  const uint64_t type = *tag & 7;
  uint64_t size = type == kEight ? 8 : type == kFour ? 4 : 0;
  if (type == kVarint || type == kLength) {
    const std::optional<uint64_t> number = TakeVarint(bytes);
    if (!number) return std::nullopt;
    if (type == kLength) size = *number;
  }
  if (size > bytes.size()) return std::nullopt;
  // The parser drops the bits of a tag beyond 32.
  const WireField field = {static_cast<uint32_t>(*tag) >> 3, type == kLength,
                           bytes.substr(0, size)};
  bytes.remove_prefix(size);
  return field;
}

}  // namespace tfn

#endif  // CORE_SERIALIZE_WIRE_CODING_H_
