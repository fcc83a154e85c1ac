// Buffered reading of a file or of memory, which may be compressed.

#ifndef CORE_FORMATS_BYTE_SOURCE_H_
#define CORE_FORMATS_BYTE_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tfn {

enum class Compression : uint8_t { kNone, kGzip, kZlib };

// From TensorFlow's names: "", "GZIP" and "ZLIB".
absl::StatusOr<Compression> ParseCompression(std::string_view name);

// The most that one line, record or uncompressed string may take.
inline constexpr size_t kMaxRecordBytes = (size_t{1} << 31) - 1;

// A window on a stream of bytes. It grows only as bytes really arrive, so a
// false length in a file reserves no memory. Its errors name the source. No
// Mutex may be held in a call that reads, as those call CheckCancel.
class ByteSource {
 public:
  // Of a regular file, as long as it is now.
  static absl::StatusOr<ByteSource> Open(
      std::string_view path, Compression compression = Compression::kNone);
  // `bytes` must outlive it. `name` is for messages.
  static ByteSource Of(std::string_view bytes, std::string_view name,
                       Compression compression = Compression::kNone);

  ByteSource(ByteSource&&) noexcept;
  ByteSource& operator=(ByteSource&&) noexcept;
  ~ByteSource();

  const std::string& name() const { return name_; }
  // How many bytes have been consumed, counted after decompression.
  int64_t offset() const { return offset_; }
  // How many have not. It is not known for compressed bytes.
  std::optional<int64_t> remaining() const;

  // Those that are read and not yet consumed. A view lasts until the next Fill,
  // Peek or SkipTo.
  std::string_view buffered() const { return window_; }
  void Consume(size_t count) {
    window_.remove_prefix(count);
    offset_ += static_cast<int64_t>(count);
  }
  // Adds to buffered(), or returns false at the end. It adds at least as much
  // as is there, so a parser may scan it all again and stay linear.
  absl::StatusOr<bool> Fill();
  // Fills until buffered() has `count` bytes or all that are left.
  absl::StatusOr<std::string_view> Peek(size_t count) {
    if (window_.size() >= count) return window_;
    return FillTo(count);
  }
  // Consumes up to an offset that is not behind. It is a DATA_LOSS error if the
  // bytes end before it.
  absl::Status SkipTo(int64_t offset);

 private:
  class Stream;

  ByteSource(std::string_view name, std::unique_ptr<Stream> stream);
  absl::StatusOr<std::string_view> FillTo(size_t count);

  std::string name_;
  std::unique_ptr<Stream> stream_;  // Null if `window_` has all the bytes.
  std::unique_ptr<char[]> buffer_;
  size_t capacity_ = 0;
  std::string_view window_;
  int64_t offset_ = 0;
};

}  // namespace tfn

#endif  // CORE_FORMATS_BYTE_SOURCE_H_
