// The lines of a text, as people save it.

#ifndef CORE_FORMATS_LINES_H_
#define CORE_FORMATS_LINES_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "core/formats/byte_source.h"

namespace tfn {

// Consumes UTF-8's byte-order mark, if the source starts with one. Fails for a
// start that shows UTF-16, UTF-32 or gzip, which no reader of text can take.
absl::Status StartText(ByteSource& source);

// Lines end in LF or CRLF, or in CR if the text has no LF at all. The last need
// not end. Their bytes are given as they are, and need not be valid UTF-8.
class LineReader {
 public:
  static absl::StatusOr<LineReader> Open(ByteSource source);

  // The next line without its ending, or nullopt after the last. It lasts until
  // the next call.
  absl::StatusOr<std::optional<std::string_view>> Next();

  // To resume, open it again and skip to the offset that this had.
  ByteSource& source() { return source_; }

 private:
  explicit LineReader(ByteSource source) : source_(std::move(source)) {}
  // Buffers up to the next `ending_`, and returns its place or npos.
  absl::StatusOr<size_t> FindEnding();

  ByteSource source_;
  char ending_ = '\n';
};

}  // namespace tfn

#endif  // CORE_FORMATS_LINES_H_
