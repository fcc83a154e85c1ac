#include "core/formats/byte_source.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/files/file.h"
#include "core/tensor/memory_limit.h"
#include "core/tensor/status.h"
#include "core/threads/cancel.h"

namespace tfn {
namespace {

constexpr size_t kChunkBytes = 1 << 16;

}  // namespace

absl::StatusOr<Compression> ParseCompression(std::string_view name) {
  if (name.empty()) return Compression::kNone;
  if (name == "GZIP") return Compression::kGzip;
  if (name == "ZLIB") return Compression::kZlib;
  return InvalidArgument(
      R"(compression_type must be "", "GZIP" or "ZLIB", but is ")", name, "\"");
}

// The bytes of a file or of memory, after decompression.
class ByteSource::Stream {
 public:
  Stream(std::unique_ptr<InputFile> file, std::string_view memory,
         Compression compression)
      : file_(std::move(file)),
        memory_(memory),
        size_(file_ ? file_->size() : std::ssize(memory)),
        compression_(compression) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { inflateEnd(&zlib_); }

  bool is_plain() const { return compression_ == Compression::kNone; }
  int64_t unread() const { return size_ - position_; }
  void Skip(int64_t count) { position_ += count; }

  // Returns how many it gave, which is 0 only at the end. The bytes before a
  // fault are given first, and the error by the next call.
  absl::StatusOr<size_t> Read(char* to, size_t count, std::string_view name) {
    if (is_plain()) return ReadStored(to, count);
    zlib_.next_out = reinterpret_cast<Bytef*>(to);
    zlib_.avail_out = count;
    while (fault_.ok() && zlib_.avail_out > 0) {
      TFN_ASSIGN_OR_RETURN(const bool has_more, Inflate(name));
      if (!has_more) break;
    }
    if (zlib_.avail_out == count) TFN_RETURN_IF_ERROR(fault_);
    return count - zlib_.avail_out;
  }

 private:
  absl::StatusOr<size_t> ReadStored(char* to, size_t count) {
    count = std::min<size_t>(count, unread());
    if (file_) {
      TFN_RETURN_IF_ERROR(file_->Read(position_, count, to));
    } else {
      memory_.copy(to, count, position_);
    }
    Skip(count);
    return count;
  }

  // Takes one step, or returns false at the end.
  absl::StatusOr<bool> Inflate(std::string_view name) {
    const bool is_gzip = compression_ == Compression::kGzip;
    if (zlib_.state == nullptr) {
      if (inflateInit2(&zlib_, MAX_WBITS + (is_gzip ? 16 : 0)) != Z_OK) {
        return OutOfMemory();
      }
      input_.resize(std::min<size_t>(kChunkBytes, size_));
    }
    if (zlib_.avail_in == 0) {
      TFN_ASSIGN_OR_RETURN(zlib_.avail_in,
                           ReadStored(input_.data(), input_.size()));
      zlib_.next_in = reinterpret_cast<const Bytef*>(input_.data());
    }
    if (zlib_.avail_in == 0 && !is_in_member_) return false;
    const int result = inflate(&zlib_, Z_NO_FLUSH);
    is_in_member_ = result != Z_STREAM_END;
    if (result == Z_STREAM_END) {
      inflateReset(&zlib_);  // Files may be joined, as by `cat a.gz b.gz`.
    } else if (result == Z_MEM_ERROR) {
      fault_ = OutOfMemory();
    } else if (result != Z_OK) {
      fault_ = absl::DataLossError(absl::StrCat(
          name, " is damaged, or is not ", is_gzip ? "GZIP" : "ZLIB",
          " data: ", zlib_.msg != nullptr ? zlib_.msg : "it is cut short",
          ", at compressed byte ", position_ - zlib_.avail_in));
    }
    return true;
  }

  const std::unique_ptr<InputFile> file_;
  const std::string_view memory_;  // If there is no file.
  const int64_t size_;
  const Compression compression_;
  int64_t position_ = 0;
  z_stream zlib_ = {};
  std::string input_;
  bool is_in_member_ = false;
  absl::Status fault_;
};

ByteSource::ByteSource(std::string_view name, std::unique_ptr<Stream> stream)
    : name_(name), stream_(std::move(stream)) {}
ByteSource::ByteSource(ByteSource&&) noexcept = default;
ByteSource& ByteSource::operator=(ByteSource&&) noexcept = default;
ByteSource::~ByteSource() = default;

absl::StatusOr<ByteSource> ByteSource::Open(std::string_view path,
                                            Compression compression) {
  TFN_ASSIGN_OR_RETURN(auto file, InputFile::Open(path));
  return ByteSource(path,
                    std::make_unique<Stream>(std::move(file), "", compression));
}

ByteSource ByteSource::Of(std::string_view bytes, std::string_view name,
                          Compression compression) {
  if (compression != Compression::kNone) {
    return {name, std::make_unique<Stream>(nullptr, bytes, compression)};
  }
  ByteSource source(name, nullptr);
  source.window_ = bytes;
  return source;
}

std::optional<int64_t> ByteSource::remaining() const {
  if (stream_ && !stream_->is_plain()) return std::nullopt;
  return std::ssize(window_) + (stream_ ? stream_->unread() : 0);
}

absl::StatusOr<bool> ByteSource::Fill() {
  const size_t kept = window_.size();
  if (remaining() == static_cast<int64_t>(kept)) return false;
  TFN_RETURN_IF_ERROR(CheckCancel());
  if (kept > kMaxRecordBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat(name_, ": what starts at offset ", offset_,
                     " passes the limit of 2 GiB for one line or record"));
  }
  const size_t wanted = std::min<size_t>(
      {kept + std::max(kept, kChunkBytes), kMaxRecordBytes + kChunkBytes,
       static_cast<size_t>(remaining().value_or(INT64_MAX))});
  if (wanted > capacity_) {
    if (!HasRoomFor(wanted)) return OutOfMemory(name_);
    capacity_ = wanted + std::min(wanted, kChunkBytes);
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
    window_.copy(larger.get(), kept);
    buffer_ = std::move(larger);
  } else if (kept > 0) {
    std::memmove(buffer_.get(), window_.data(), kept);
  }
  window_ = {buffer_.get(), kept};
  TFN_ASSIGN_OR_RETURN(const size_t added, stream_->Read(buffer_.get() + kept,
                                                         wanted - kept, name_));
  window_ = {buffer_.get(), kept + added};
  return added > 0;
}

absl::StatusOr<std::string_view> ByteSource::FillTo(size_t count) {
  for (bool has_more = true; has_more && window_.size() < count;) {
    TFN_ASSIGN_OR_RETURN(has_more, Fill());
  }
  return window_;
}

absl::Status ByteSource::SkipTo(int64_t offset) {
  while (offset >= offset_) {
    Consume(std::min<size_t>(window_.size(), offset - offset_));
    if (offset == offset_) return absl::OkStatus();
    if (remaining() >= offset - offset_) {
      stream_->Skip(offset - std::exchange(offset_, offset));
      continue;
    }
    if (remaining()) break;
    TFN_ASSIGN_OR_RETURN(const bool has_more, Fill());
    if (!has_more) break;
  }
  return absl::DataLossError(
      absl::StrCat(name_, " does not reach offset ", offset));
}

}  // namespace tfn
