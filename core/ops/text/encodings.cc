#include "core/ops/text/encodings.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "core/tensor/status.h"
#include "utf8proc.h"

namespace tfn::strings {
namespace {

using Taker = absl::FunctionRef<absl::Status(int32_t, int64_t)>;

// The length of the first character, or a negative number if there is none.
int64_t FirstCharacter(std::string_view text, int32_t& point) {
  return utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                          std::ssize(text), &point);
}

// As Unicode recommends, one mistake takes as many bytes as could start a
// character.
int64_t MalformedLength(std::string_view text) {
  int64_t length = std::min<int64_t>(std::ssize(text), 3);
  for (int32_t point = 0; length > 1; --length) {
    const std::string whole = absl::StrCat(text.substr(0, length), "\x80\x80");
    if (FirstCharacter(whole, point) > length) break;
  }
  return length;
}

absl::Status DecodeUtf8(std::string_view text, Taker take) {
  for (int64_t at = 0; at < std::ssize(text);) {
    int32_t point = 0;
    const int64_t length = FirstCharacter(text.substr(at), point);
    TFN_RETURN_IF_ERROR(take(length > 0 ? point : kMalformed, at));
    at += length > 0 ? length : MalformedLength(text.substr(at));
  }
  return absl::OkStatus();
}

// One character at a time, from `at` on. A mistake takes `unit` bytes.
absl::Status Convert(iconv_t converter, std::string_view text, size_t at,
                     size_t unit, Taker take) {
  // A character's offset includes the marks and escapes before it.
  for (size_t start = 0;;) {
    char* from = const_cast<char*>(text.data()) + at;
    size_t left = text.size() - at;
    wchar_t point = 0;
    char* to = reinterpret_cast<char*>(&point);
    size_t room = sizeof(point);
    // At the end, some encodings still hold a character back.
    iconv(converter, left > 0 ? &from : nullptr, &left, &to, &room);
    const bool has_ended = errno == EINVAL;
    at = text.size() - left;
    if (room > 0 && left == 0 && at == start) return absl::OkStatus();
    if (room > 0 && left > 0) at += has_ended ? left : std::min(unit, left);
    if (room == 0 || left > 0) {
      TFN_RETURN_IF_ERROR(
          take(room == 0 && IsCodePoint(point) ? point : kMalformed,
               static_cast<int64_t>(start)));
    }
    start = at;
  }
}

}  // namespace

absl::Status Decode(std::string_view text, std::string_view encoding,
                    Taker take) {
  // "utf-16-be" is "UTF16BE" to iconv, but "Shift_JIS" is only that.
  std::string plain = absl::AsciiStrToUpper(encoding);
  std::erase_if(plain, [](char each) { return !absl::ascii_isalnum(each); });
  if (plain == "UTF8") return DecodeUtf8(text, take);
  const size_t unit =
      plain.starts_with("UTF16") ? 2 : (plain.starts_with("UTF32") ? 4 : 1);
  size_t mark = 0;
  if (plain == "UTF16" || plain == "UTF32") {
    // Without a byte-order mark these are big-endian, whatever the machine is.
    const bool is_little = text.starts_with({"\xff\xfe\0\0", unit});
    const bool is_big = text.starts_with({&"\0\0\xfe\xff"[4 - unit], unit});
    mark = is_little || is_big ? unit : 0;
    plain += is_little ? "LE" : "BE";
  }
  // To iconv, no name means the locale's, and a slash starts options.
  if (!plain.empty() && encoding.find('/') == std::string_view::npos) {
    for (const std::string& name : {plain, std::string(encoding)}) {
      const iconv_t converter = iconv_open("WCHAR_T", name.c_str());
      if (reinterpret_cast<intptr_t>(converter) == -1) continue;
      const absl::Cleanup close = [&] { iconv_close(converter); };
      return Convert(converter, text, mark, unit, take);
    }
  }
  return InvalidArgument(
      "the encoding \"", absl::CHexEscape(encoding),
      "\" is not known. `iconv --list` shows those that are.");
}

bool IsCodePoint(int64_t point) {
  return point >= 0 && point <= 0x10ffff &&
         utf8proc_codepoint_valid(static_cast<int32_t>(point));
}

void AppendEncoded(int32_t point, Utf encoding, std::string& out) {
  if (encoding == Utf::k8) {
    std::array<uint8_t, 4> bytes;
    const auto length = utf8proc_encode_char(point, bytes.data());
    out.append(reinterpret_cast<const char*>(bytes.data()), length);
  } else if (encoding == Utf::k16BigEndian && point > 0xffff) {
    AppendEncoded(0xd800 + ((point - 0x10000) >> 10), encoding, out);
    AppendEncoded(0xdc00 + (point & 0x3ff), encoding, out);
  } else {
    for (int shift = encoding == Utf::k16BigEndian ? 8 : 24; shift >= 0;
         shift -= 8) {
      out += static_cast<char>(point >> shift);
    }
  }
}

}  // namespace tfn::strings
