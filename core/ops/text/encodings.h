// Text to Unicode's code points and back.

#ifndef CORE_OPS_TEXT_ENCODINGS_H_
#define CORE_OPS_TEXT_ENCODINGS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace tfn::strings {

// Stands for bytes that are no character.
inline constexpr int32_t kMalformed = -1;

// Calls `take` with each code point and the offset of its first byte, until
// that fails. The encodings are UTF-8 and those of the C library's iconv.
absl::Status Decode(
    std::string_view text, std::string_view encoding,
    absl::FunctionRef<absl::Status(int32_t point, int64_t offset)> take);

bool IsCodePoint(int64_t point);  // And no surrogate.

enum class Utf : uint8_t { k8, k16BigEndian, k32BigEndian };
void AppendEncoded(int32_t point, Utf encoding, std::string& out);

}  // namespace tfn::strings

#endif  // CORE_OPS_TEXT_ENCODINGS_H_
