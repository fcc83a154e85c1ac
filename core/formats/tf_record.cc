#include "core/formats/tf_record.h"

#define ZLIB_CONST
#include <zlib.h>

#include <bit>
#include <string>

#include "core/files/checksum.h"
#include "core/files/descriptor.h"
#include "core/files/little_endian.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// A record is its length and a checksum of that, then its bytes and theirs.
constexpr size_t kLengthBytes = 8, kChecksumBytes = 4;
constexpr size_t kHeaderBytes = kLengthBytes + kChecksumBytes;
constexpr size_t kBufferBytes = 1 << 16;

// Whether `bytes` are followed by their checksum.
bool IsIntact(std::string_view bytes) {
  return RecordChecksum(bytes) ==
         LoadLittle<uint32_t>(bytes.data() + bytes.size());
}

// A likely reason why a file does not start with a record.
std::string_view Advice(std::string_view start) {
  if (start.starts_with("\x1F\x8B")) {
    return ". The file seems to need compression_type=\"GZIP\".";
  }
  if (start.starts_with("\x78")) {
    return ". The file may need compression_type=\"ZLIB\".";
  }
  return ". Is this a TFRecord file?";
}

class FileWriter : public RecordWriter {
 public:
  explicit FileWriter(std::string_view path) : path_(path) {}
  ~FileWriter() override {
    if (getpid() == process_) Close().IgnoreError();
    deflateEnd(&zlib_);
  }

  absl::Status Start(const RecordOptions& options) {
    const int gzip = options.compression == Compression::kGzip ? 16 : 0;
    const int bits = options.window_bits > MAX_WBITS ? options.window_bits - 16
                                                     : options.window_bits;
    if (options.compression != Compression::kNone &&
        (bits < 0 ||
         deflateInit2(&zlib_, options.level, Z_DEFLATED, bits + gzip,
                      options.memory_level, options.strategy) != Z_OK)) {
      return InvalidArgument("zlib takes no compression level ", options.level,
                             " with window bits ", options.window_bits,
                             ", memory level ", options.memory_level,
                             " and strategy ", options.strategy);
    }
    file_.emplace(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC);
    if (!file_->ok()) failure_ = SystemError("write", path_);
    return failure_;
  }

  absl::Status Write(std::string_view record) override {
    TFN_RETURN_IF_ERROR(CheckOpen());
    if (record.size() > kMaxRecordBytes) {
      return InvalidArgument("a record of ", record.size(),
                             " bytes passes the limit of 2 GiB");
    }
    AppendLittle<uint64_t>(record.size(), pending_);
    AppendLittle(
        RecordChecksum({&*(pending_.end() - kLengthBytes), kLengthBytes}),
        pending_);
    pending_ += record;
    AppendLittle(RecordChecksum(record), pending_);
    return pending_.size() < kBufferBytes ? failure_ : Drain(Z_NO_FLUSH);
  }

  absl::Status Flush() override {
    TFN_RETURN_IF_ERROR(CheckOpen());
    return Drain(Z_SYNC_FLUSH);
  }

  absl::Status Close() override {
    if (CheckOpen().ok()) failure_ = Drain(Z_FINISH);
    file_.reset();
    return failure_;
  }

 private:
  absl::Status CheckOpen() const {
    if (file_ || !failure_.ok()) return failure_;
    return FailedPrecondition("the writer of ", path_, " is closed");
  }

  absl::Status Drain(int flush) {
    if (zlib_.state == nullptr) {
      Store(pending_);
    } else {
      std::string chunk(kBufferBytes, '\0');
      zlib_.next_in = reinterpret_cast<const Bytef*>(pending_.data());
      zlib_.avail_in = pending_.size();
      do {
        zlib_.next_out = reinterpret_cast<Bytef*>(chunk.data());
        zlib_.avail_out = chunk.size();
        deflate(&zlib_, flush);
        Store({chunk.data(), chunk.size() - zlib_.avail_out});
      } while (zlib_.avail_out == 0);
    }
    pending_.clear();
    return failure_;
  }

  void Store(std::string_view bytes) {
    if (failure_.ok() && !file_->Write({bytes})) {
      failure_ = SystemError("write", path_);
    }
  }

  const std::string path_;
  const pid_t process_ = getpid();
  std::optional<Descriptor> file_;
  std::string pending_;
  z_stream zlib_ = {};
  absl::Status failure_;
};

}  // namespace

uint32_t RecordChecksum(std::string_view bytes) {
  return Masked(absl::ComputeCrc32c(bytes));
}

absl::StatusOr<std::optional<std::string_view>> ReadRecord(ByteSource& source) {
  const auto place = [&] {
    return absl::StrCat("the record at offset ", source.offset(), " of ",
                        source.name());
  };
  const auto loss = [&](const auto&... parts) {
    return absl::DataLossError(absl::StrCat(place(), parts...));
  };
  const auto peek = [&](size_t count) {
    absl::StatusOr<std::string_view> bytes = source.Peek(count);
    if (absl::IsDataLoss(bytes.status())) {
      bytes = Prefixed(place(), bytes.status());
    }
    return bytes;
  };
  TFN_ASSIGN_OR_RETURN(std::string_view bytes, peek(kHeaderBytes));
  if (bytes.empty()) return std::nullopt;
  if (bytes.size() < kHeaderBytes) return loss(" is truncated");
  if (!IsIntact(bytes.substr(0, kLengthBytes))) {
    return loss(" is corrupted: its length fails its checksum",
                source.offset() == 0 ? Advice(bytes) : "");
  }
  const auto length = LoadLittle<uint64_t>(bytes.data());
  const size_t whole = kHeaderBytes + length + kChecksumBytes;
  if (length > kMaxRecordBytes) {
    return loss(" claims ", length, " bytes, which passes the limit of 2 GiB");
  }
  if (static_cast<int64_t>(whole) <= source.remaining().value_or(INT64_MAX)) {
    TFN_ASSIGN_OR_RETURN(bytes, peek(whole));
  }
  if (bytes.size() < whole) {
    return loss(" is truncated: it claims ", length, " bytes");
  }
  const std::string_view record = bytes.substr(kHeaderBytes, length);
  if (!IsIntact(record)) {
    return loss(" is corrupted: its bytes fail their checksum");
  }
  source.Consume(whole);
  return record;
}

absl::StatusOr<std::unique_ptr<RecordWriter>> RecordWriter::Open(
    std::string_view path, const RecordOptions& options) {
  TFN_RETURN_IF_ERROR(CheckPath(path));
  auto writer = std::make_unique<FileWriter>(path);
  TFN_RETURN_IF_ERROR(writer->Start(options));
  return writer;
}

}  // namespace tfn
