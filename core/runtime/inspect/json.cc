#include "core/runtime/inspect/json.h"

#include <cstdint>

#include "absl/strings/str_format.h"
#include "core/runtime/inspect/text.h"

namespace tfn::json {

std::string String(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const uint32_t point = TakeCodePoint(text).value_or(0xfffd);
    if (point >= 0x10000) {
      absl::StrAppendFormat(&out, "\\u%04x\\u%04x", 0xd7c0 + (point >> 10),
                            0xdc00 + (point & 0x3ff));
    } else if (point < ' ' || point > '~' || point == '"' || point == '\\') {
      absl::StrAppendFormat(&out, "\\u%04x", point);
    } else {
      out += static_cast<char>(point);
    }
  }
  return out + "\"";
}

std::string Object(const Members& members) {
  const auto append = [](std::string* out, const auto& member) {
    absl::StrAppend(out, String(member.first), ": ", member.second);
  };
  return "{" + absl::StrJoin(members, ", ", append) + "}";
}

}  // namespace tfn::json
