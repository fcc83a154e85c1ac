#include "core/formats/lines.h"

#include "core/tensor/status.h"

namespace tfn {

absl::Status StartText(ByteSource& source) {
  using std::literals::operator""sv;
  // UTF-32's little-endian mark starts with UTF-16's.
  constexpr std::pair<std::string_view, std::string_view> kForeign[] = {
      {"\xFF\xFE\0\0"sv, "is UTF-32 text. Save it as UTF-8."},
      {"\0\0\xFE\xFF"sv, "is UTF-32 text. Save it as UTF-8."},
      {"\xFF\xFE", "is UTF-16 text. Save it as UTF-8."},
      {"\xFE\xFF", "is UTF-16 text. Save it as UTF-8."},
      {"\x1F\x8B\x08",
       "is compressed with gzip. Unpack it, or give a dataset "
       "compression_type=\"GZIP\"."}};
  TFN_ASSIGN_OR_RETURN(const std::string_view start, source.Peek(4));
  for (const auto& [mark, problem] : kForeign) {
    if (start.starts_with(mark)) {
      return InvalidArgument(source.name(), " ", problem);
    }
  }
  if (start.starts_with("\xEF\xBB\xBF")) source.Consume(3);
  return absl::OkStatus();
}

absl::StatusOr<LineReader> LineReader::Open(ByteSource source) {
  TFN_RETURN_IF_ERROR(StartText(source));
  LineReader reader(std::move(source));
  TFN_ASSIGN_OR_RETURN(const size_t first, reader.FindEnding());
  if (first == std::string_view::npos) reader.ending_ = '\r';
  return reader;
}

absl::StatusOr<size_t> LineReader::FindEnding() {
  while (true) {
    const size_t end = source_.buffered().find(ending_);
    if (end != std::string_view::npos) return end;
    TFN_ASSIGN_OR_RETURN(const bool has_more, source_.Fill());
    if (!has_more) return end;
  }
}

absl::StatusOr<std::optional<std::string_view>> LineReader::Next() {
  TFN_ASSIGN_OR_RETURN(const size_t end, FindEnding());
  if (source_.buffered().empty()) return std::nullopt;
  std::string_view line = source_.buffered().substr(0, end);
  source_.Consume(line.size() + (end != std::string_view::npos ? 1 : 0));
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

}  // namespace tfn
