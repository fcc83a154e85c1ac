// Lower and upper case, by Unicode's full mappings for no particular language.

#include <algorithm>
#include <array>
#include <ranges>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/ops/text/encodings.h"
#include "core/ops/text/text.h"
#include "utf8proc.h"

namespace tfn::strings {
namespace {

using Points = absl::Span<const int32_t>;

// Whether it may stand inside a word without ending it.
bool IgnoresCase(int32_t point) {
  constexpr std::u32string_view kPunctuation =
      U"'.:\u00b7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55"
      U"\uff07\uff0e\uff1a";
  constexpr std::array kCategories = {
      UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME, UTF8PROC_CATEGORY_CF,
      UTF8PROC_CATEGORY_LM, UTF8PROC_CATEGORY_SK};
  return std::ranges::count(kCategories, utf8proc_category(point)) > 0 ||
         std::ranges::count(kPunctuation, static_cast<char32_t>(point)) > 0;
}

// Whether the first of `points` that counts is a letter with a case.
bool StartsWithCased(std::ranges::range auto points) {
  const auto found = std::ranges::find_if_not(points, IgnoresCase);
  if (found == points.end()) return false;
  const utf8proc_category_t category = utf8proc_category(*found);
  return *found == U'ª' || *found == U'º' || category == UTF8PROC_CATEGORY_LU ||
         category == UTF8PROC_CATEGORY_LL ||
         utf8proc_tolower(*found) != utf8proc_toupper(*found);
}

void AppendLower(Points text, size_t at, std::string& out) {
  if (text[at] == U'İ') {
    out += "i\u0307";
  } else if (text[at] == U'Σ' &&
             StartsWithCased(std::views::reverse(text.first(at))) &&
             !StartsWithCased(text.subspan(at + 1))) {
    out += "ς";
  } else {
    AppendEncoded(utf8proc_tolower(text[at]), Utf::k8, out);
  }
}

// A letter such as ß becomes the capitals of the several that it folds to.
void AppendUpper(Points text, size_t at, std::string& out) {
  std::array<int32_t, 3> folded;
  int64_t count = utf8proc_decompose_char(
      text[at], folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  if (count < 2 || count > std::ssize(folded) ||
      utf8proc_category(text[at]) == UTF8PROC_CATEGORY_LU) {
    folded[0] = text[at];
    count = 1;
  }
  for (const int32_t point : Points(folded).first(count))
    AppendEncoded(utf8proc_toupper(point), Utf::k8, out);
}

template <bool kUpper>
absl::Status RunChangeCase(HostOp& c) {
  TFN_ASSIGN_OR_RETURN(const int is_unicode,
                       Choice(c.node(), "encoding", {"", "utf-8"}));
  std::vector<int32_t> points;
  return c.Map<std::string, std::string>([&](const std::string& text,
                                             std::string& out) {
    if (is_unicode == 0 || std::ranges::all_of(text, absl::ascii_isascii)) {
      out = kUpper ? absl::AsciiStrToUpper(text) : absl::AsciiStrToLower(text);
      return absl::OkStatus();
    }
    points.clear();
    TFN_RETURN_IF_ERROR(Decode(text, "UTF-8", [&](int32_t point, int64_t) {
      points.push_back(point == kMalformed ? 0xfffd : point);
      return c.Step();
    }));
    for (size_t at = 0; at < points.size(); ++at)
      (kUpper ? AppendUpper : AppendLower)(points, at, out);
    return absl::OkStatus();
  });
}

const Registration kRegistration([] {
  for (const bool upper : {false, true}) {
    DefineEachElement({.name = upper ? "StringUpper" : "StringLower",
                       .signature = "input: string -> output: string",
                       .attrs = {{"encoding", ""}}},
                      upper ? RunChangeCase<true> : RunChangeCase<false>);
  }
  RegisterApi(
      {.names = "tf::string_lower tf.strings.lower",
       .parameters = "input, encoding='', name=None",
       .doc = "Each string in lower case. Only ASCII letters change, unless "
              "`encoding` is \"utf-8\".",
       .example = "tf.strings.lower(['Ab']) -> [b'ab']"},
      [](const Convertible& x, std::string_view encoding) {
        return Apply("StringLower", {Strings(x)}, {{"encoding", encoding}});
      });
  RegisterApi(
      {.names = "tf::string_upper tf.strings.upper",
       .parameters = "input, encoding='', name=None",
       .doc = "Each string in upper case. Only ASCII letters change, unless "
              "`encoding` is \"utf-8\".",
       .example = "tf.strings.upper(['Ab']) -> [b'AB']"},
      [](const Convertible& x, std::string_view encoding) {
        return Apply("StringUpper", {Strings(x)}, {{"encoding", encoding}});
      });
});

}  // namespace
}  // namespace tfn::strings
