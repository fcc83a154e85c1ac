#include "frontends/cli/json.h"

#include <bit>
#include <cstdint>

#include "absl/strings/str_format.h"

namespace tfn::cli::json {
namespace {

// Takes one character from the front of `text`.
uint32_t TakeCodePoint(std::string_view& text) {
  constexpr uint32_t kReplacement = 0xfffd;
  const auto lead = static_cast<uint8_t>(text[0]);
  text.remove_prefix(1);
  const int length = std::countl_one(lead);
  if (length == 0) return lead;
  if (length == 1 || length > 4) return kReplacement;
  uint32_t point = lead & (0x7f >> length);
  for (int i = 1; i < length; ++i, text.remove_prefix(1)) {
    if (text.empty() || (text[0] & 0xc0) != 0x80) return kReplacement;
    point = point << 6 | (text[0] & 0x3f);
  }
  return point > 0x10ffff || point >> 11 == 0x1b ? kReplacement : point;
}

}  // namespace

std::string String(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const uint32_t point = TakeCodePoint(text);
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

}  // namespace tfn::cli::json
