// Records of comma-separated values, by RFC 4180.

#ifndef CORE_FORMATS_CSV_H_
#define CORE_FORMATS_CSV_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/byte_source.h"

namespace tfn {

struct CsvDialect {
  char delimiter = ',';
  bool has_quotes = true;  // If not, `"` is a character like any other.
};

// The fields of a record, without their quotes. Reuse one to save allocations.
class CsvRecord {
 public:
  size_t size() const { return fields_.size(); }  // At least 1.
  std::string_view operator[](size_t i) const {
    const size_t start = i == 0 ? 0 : fields_[i - 1].end;
    return std::string_view(text_).substr(start, fields_[i].end - start);
  }
  bool is_quoted(size_t i) const { return fields_[i].is_quoted; }
  // Whether it is an empty line.
  bool is_blank() const {
    return size() == 1 && text_.empty() && !is_quoted(0);
  }

  // Takes all of `line` as one record, less a line ending at its end.
  absl::Status Parse(std::string_view line, CsvDialect dialect);

 private:
  friend class CsvReader;

  struct Field {
    size_t end;  // In `text_`.
    bool is_quoted;
  };

  // Reads up to the first line break that is outside quotes, and returns its
  // place, or the size of `bytes` if there is none. For a fault, that is its
  // place, and `fault` is set.
  size_t Scan(std::string_view bytes, CsvDialect dialect,
              std::string_view& fault);

  std::string text_;
  std::vector<Field> fields_;
};

// A record ends in LF, CRLF or CR outside quotes, or with the text. See
// StartText on encodings.
class CsvReader {
 public:
  static absl::StatusOr<CsvReader> Open(ByteSource source,
                                        CsvDialect dialect = {});

  // Returns false after the last. After an error in the quotes, which names the
  // place, it goes on from the next line.
  absl::StatusOr<bool> Next(CsvRecord& record);

  int64_t line() const { return line_; }  // On which the last record started.
  std::string Place() const;              // The same, as "data.csv, line 3".

  // To resume, open it again and pass it what these gave.
  int64_t offset() const { return source_.offset(); }
  int64_t lines_read() const { return lines_read_; }
  absl::Status SkipTo(int64_t offset, int64_t lines_read);

 private:
  CsvReader(ByteSource source, CsvDialect dialect)
      : source_(std::move(source)), dialect_(dialect) {}

  ByteSource source_;
  CsvDialect dialect_;
  int64_t lines_read_ = 0;
  int64_t line_ = 0;
};

}  // namespace tfn

#endif  // CORE_FORMATS_CSV_H_
