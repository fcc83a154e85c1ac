#include "core/formats/csv.h"

#include <algorithm>

#include "core/formats/lines.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

bool IsNewline(char c) { return c == '\n' || c == '\r'; }

}  // namespace

size_t CsvRecord::Scan(std::string_view bytes, CsvDialect dialect,
                       std::string_view& fault) {
  text_.clear();
  fields_.clear();
  const auto is_quote = [&](size_t at) {
    return dialect.has_quotes && at < bytes.size() && bytes[at] == '"';
  };
  const auto ends_field = [&](size_t at) {
    return at == bytes.size() || bytes[at] == dialect.delimiter ||
           IsNewline(bytes[at]);
  };
  for (size_t at = 0;; ++at) {
    const bool is_quoted = is_quote(at);
    if (is_quoted) {
      do {
        const size_t close = bytes.find('"', at + 1);
        if (close == std::string_view::npos) {
          fault = "its opening quote is never closed";
          return bytes.size();
        }
        // Of a doubled quote, one stays.
        text_.append(bytes, at + 1, close - at - (is_quote(close + 1) ? 0 : 1));
        at = close + 1;
      } while (is_quote(at));
      if (!ends_field(at)) {
        fault =
            "text follows its closing quote. Double each quote inside quotes, "
            "or check the delimiter.";
      }
    } else {
      const size_t start = at;
      while (!ends_field(at) && !is_quote(at)) ++at;
      text_.append(bytes, start, at - start);
      if (!ends_field(at)) {
        fault =
            "it holds a quote, but does not start with one. Put it in quotes "
            "and double those inside, or check the delimiter.";
      }
    }
    if (!fault.empty()) return at;
    fields_.push_back({text_.size(), is_quoted});
    if (at == bytes.size() || bytes[at] != dialect.delimiter) return at;
  }
}

absl::Status CsvRecord::Parse(std::string_view line, CsvDialect dialect) {
  while (!line.empty() && IsNewline(line.back())) line.remove_suffix(1);
  std::string_view fault;
  const size_t end = Scan(line, dialect, fault);
  if (!fault.empty()) return InvalidArgument("field ", size() + 1, ": ", fault);
  if (end == line.size()) return absl::OkStatus();
  return InvalidArgument("field ", size(),
                         ": it holds a line break outside quotes");
}

absl::StatusOr<CsvReader> CsvReader::Open(ByteSource source,
                                          CsvDialect dialect) {
  TFN_RETURN_IF_ERROR(StartText(source));
  return CsvReader(std::move(source), dialect);
}

absl::StatusOr<bool> CsvReader::Next(CsvRecord& record) {
  std::string_view bytes, fault;
  size_t end = 0;
  for (bool has_more = true;;) {
    bytes = source_.buffered();
    fault = {};
    end = record.Scan(bytes, dialect_, fault);
    while (end < bytes.size() && !IsNewline(bytes[end])) ++end;
    // Python's csv module writes CR CR LF to a text file on Windows.
    const std::string_view ending = bytes.substr(end, 3);
    if (ending.size() == 3 || !has_more) {
      end += ending == "\r\r\n" ? 2 : ending.starts_with("\r\n") ? 1 : 0;
      break;
    }
    TFN_ASSIGN_OR_RETURN(has_more, source_.Fill());
  }
  if (bytes.empty()) return false;
  line_ = lines_read_ + 1;
  lines_read_ += 1 + std::count(bytes.begin(), bytes.begin() + end, '\n');
  source_.Consume(std::min(end + 1, bytes.size()));
  if (fault.empty()) return true;
  return InvalidArgument(Place(), ", field ", record.size() + 1, ": ", fault);
}

std::string CsvReader::Place() const {
  return absl::StrCat(source_.name(), ", line ", line_);
}

absl::Status CsvReader::SkipTo(int64_t offset, int64_t lines_read) {
  lines_read_ =
      std::clamp<int64_t>(lines_read, 0, std::max<int64_t>(offset, 0));
  return source_.SkipTo(offset);
}

}  // namespace tfn
