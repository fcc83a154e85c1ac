#include "core/runtime/inspect/text.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "utf8proc.h"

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
  int32_t point = 0;
  const int64_t length = utf8proc_iterate(
      reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &point);
  text.remove_prefix(std::max<int64_t>(length, 1));
  if (length < 0) return std::nullopt;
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
