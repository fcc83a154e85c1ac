#include "core/runtime/inspect/text.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"

namespace tfn {
namespace {

// Controls, what breaks or reorders a line, and what XML forbids.
constexpr std::pair<char32_t, char32_t> kUnprintable[] = {{0, 0x1f},
                                                          {0x7f, 0x9f},
                                                          {0x2028, 0x202e},
                                                          {0x2066, 0x2069},
                                                          {0xfffe, 0xffff}};

bool IsPrintable(char32_t point) {
  return std::ranges::none_of(kUnprintable, [&](const auto& range) {
    return range.first <= point && point <= range.second;
  });
}

}  // namespace

std::optional<char32_t> TakeCodePoint(std::string_view& text) {
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};  // By length.
  const auto lead = static_cast<uint8_t>(text[0]);
  text.remove_prefix(1);
  const size_t length = std::countl_one(lead);
  if (length == 0) return lead;
  if (length == 1 || length > 4 || text.size() < length - 1) return {};
  char32_t point = lead & (0x7f >> length);
  for (const char next : text.substr(0, length - 1)) {
    if ((next & 0xc0) != 0x80) return {};
    point = point << 6 | (next & 0x3f);
  }
  const bool is_surrogate = point >> 11 == 0x1b;
  if (point < kLeast[length] || point > 0x10ffff || is_surrogate) return {};
  text.remove_prefix(length - 1);
  return point;
}

std::string Printable(std::string_view text, size_t max_characters) {
  size_t count = 0;
  for (std::string_view rest = text; !rest.empty(); ++count) {
    TakeCodePoint(rest);
  }
  const size_t kept_at_each_end =
      count > max_characters ? max_characters / 2 : count;
  std::string out;
  for (size_t i = 0; i < count; ++i) {
    const char* const begin = text.data();
    const std::optional<char32_t> point = TakeCodePoint(text);
    const std::string_view bytes(begin, text.data());
    if (i == kept_at_each_end) out += "…";
    if (i >= kept_at_each_end && count - i > kept_at_each_end) continue;
    if (point && IsPrintable(*point)) {
      out += bytes;
    } else {
      out += absl::CHexEscape(bytes);
    }
  }
  return out;
}

std::string_view BaseName(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string DurationText(double seconds) {
  if (seconds >= 1) return absl::StrFormat("%.2f s", seconds);
  if (seconds >= 1e-3) return absl::StrFormat("%.2f ms", seconds * 1e3);
  return absl::StrFormat("%.2f µs", seconds * 1e6);
}

}  // namespace tfn
