// TFRecord files: strings, each with its length and checksums.

#ifndef CORE_FORMATS_TF_RECORD_H_
#define CORE_FORMATS_TF_RECORD_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/formats/byte_source.h"

namespace tfn {

// What follows a record's length, and then its bytes.
uint32_t RecordChecksum(std::string_view bytes);

// Consumes the next record, or returns nullopt after the last. It lasts until
// the source is read again. Damage is a DATA_LOSS error that gives the record's
// offset, and consumes nothing.
absl::StatusOr<std::optional<std::string_view>> ReadRecord(ByteSource& source);

struct RecordOptions {
  Compression compression = Compression::kNone;
  // As for zlib's deflateInit2.
  int level = -1;
  int window_bits = 15;
  int memory_level = 9;
  int strategy = 0;
};

// For one thread at a time. After a failure to write, every call repeats it.
class RecordWriter {
 public:
  // Creates the file, or empties it.
  static absl::StatusOr<std::unique_ptr<RecordWriter>> Open(
      std::string_view path, const RecordOptions& options = {});
  // Closes it, but cannot report a failure. In the child of a fork it writes
  // nothing, as the parent will.
  virtual ~RecordWriter() = default;

  virtual absl::Status Write(std::string_view record) = 0;
  // Makes the records so far readable from the file.
  virtual absl::Status Flush() = 0;
  virtual absl::Status Close() = 0;  // May be repeated.
};

}  // namespace tfn

#endif  // CORE_FORMATS_TF_RECORD_H_
