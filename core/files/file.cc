#include "core/files/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <system_error>

#include "core/files/descriptor.h"
#include "core/files/draft.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

absl::Status CheckSize(std::string_view path, int64_t bytes,
                       const LoadLimits& limits) {
  return Prefixed(absl::StrCat("cannot read ", path),
                  CheckFileSize(bytes, limits));
}

absl::StatusOr<std::string> ReadPipe(std::string_view path,
                                     const LoadLimits& limits) {
  // Time for a writer that was started beside this process to open it.
  constexpr int kPatienceMs = 2000;
  const Descriptor pipe(std::string(path).c_str(), O_RDONLY | O_NONBLOCK);
  if (!pipe.ok()) return SystemError("read", path);
  pollfd ready = {.fd = pipe.get(), .events = POLLIN};
  poll(&ready, 1, kPatienceMs);
  std::string contents;
  std::string chunk(1 << 16, '\0');
  // It gives nothing only if it has no writer.
  while (const ssize_t got = read(pipe.get(), chunk.data(), chunk.size())) {
    if (got > 0) {
      TFN_RETURN_IF_ERROR(CheckSize(path, std::ssize(contents) + got, limits));
      contents.append(chunk, 0, got);
    } else if (errno == EAGAIN || errno == EINTR) {
      poll(&ready, 1, -1);
    } else {
      return SystemError("read", path);
    }
  }
  if (!contents.empty()) return contents;
  return FailedPrecondition("cannot read ", path,
                            ": it is a pipe that nothing has written to");
}

absl::Status CheckRegular(std::string_view path, const struct stat& about) {
  if (S_ISREG(about.st_mode)) return absl::OkStatus();
  return FailedPrecondition("cannot read ", path,
                            ": it is not a regular file, but ",
                            S_ISDIR(about.st_mode)    ? "a directory"
                            : S_ISFIFO(about.st_mode) ? "a pipe"
                                                      : "a device or a socket");
}

absl::StatusOr<std::string> StartOf(const InputFile& file, int64_t count) {
  std::string contents(count, '\0');
  TFN_RETURN_IF_ERROR(file.Read(0, count, contents.data()));
  return contents;
}

class RegularFile : public InputFile {
 public:
  explicit RegularFile(std::string_view path)
      : path_(path), file_(path_.c_str(), O_RDONLY | O_NONBLOCK) {}

  absl::Status Measure() {
    if (!file_.ok() || fstat(file_.get(), &about_) != 0) {
      return SystemError("read", path_);
    }
    return CheckRegular(path_, about_);
  }

  int64_t size() const override { return about_.st_size; }
  bool IsStillThere() const override { return LeadsTo(path_, about_); }

  absl::Status Read(int64_t offset, int64_t count, char* to) const override {
    for (int64_t done = 0; done < count;) {
      const ssize_t got =
          pread(file_.get(), to + done, count - done, offset + done);
      if (got == 0) return absl::DataLossError(path_ + " is cut short");
      if (got < 0 && errno != EINTR) return SystemError("read", path_);
      if (got > 0) done += got;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> ReadAll(const LoadLimits& limits) const override {
    TFN_RETURN_IF_ERROR(CheckSize(path_, size(), limits));
    return StartOf(*this, size());
  }

 private:
  const std::string path_;
  const Descriptor file_;
  struct stat about_ = {};
};

}  // namespace

absl::Status CheckPath(std::string_view path) {
  if (path.empty()) return InvalidArgument("the path is empty");
  if (path.find('\0') == std::string_view::npos) return absl::OkStatus();
  return InvalidArgument("a path cannot hold a zero byte");
}

absl::Status FileError(std::string_view verb, std::string_view path,
                       std::error_code error) {
  return absl::ErrnoToStatus(error.value(),
                             absl::StrCat("cannot ", verb, " ", path));
}

std::string FolderOf(std::string_view path) {
  const std::filesystem::path whole(path);
  return whole.has_parent_path() ? whole.parent_path() : ".";
}

absl::Status MakeParentFolders(std::string_view path) {
  TFN_RETURN_IF_ERROR(CheckPath(path));
  const std::filesystem::path parent =
      std::filesystem::path(path).parent_path();
  std::error_code error;
  if (!parent.empty()) std::filesystem::create_directories(parent, error);
  return error ? FileError("make", parent.native(), error) : absl::OkStatus();
}

void Sync(const std::string& path) {
  const Descriptor file(path.c_str(), O_RDONLY);
  if (file.ok()) fsync(file.get());
}

absl::StatusOr<std::unique_ptr<InputFile>> InputFile::Open(
    std::string_view path) {
  TFN_RETURN_IF_ERROR(CheckPath(path));
  // Just to open a pipe or a device may disturb it.
  struct stat about = {};
  if (stat(std::string(path).c_str(), &about) == 0) {
    TFN_RETURN_IF_ERROR(CheckRegular(path, about));
  }
  auto file = std::make_unique<RegularFile>(path);
  TFN_RETURN_IF_ERROR(file->Measure());
  return file;
}

absl::StatusOr<std::string> ReadRegularFile(std::string_view path,
                                            const LoadLimits& limits) {
  TFN_ASSIGN_OR_RETURN(const auto file, InputFile::Open(path));
  return file->ReadAll(limits);
}

absl::StatusOr<std::string> ReadStart(std::string_view path, int64_t count) {
  TFN_ASSIGN_OR_RETURN(const auto file, InputFile::Open(path));
  return StartOf(*file, std::min(count, file->size()));
}

absl::StatusOr<std::string> ReadFile(std::string_view path,
                                     const LoadLimits& limits) {
  TFN_RETURN_IF_ERROR(CheckPath(path));
  std::error_code error;
  return std::filesystem::is_fifo(path, error) ? ReadPipe(path, limits)
                                               : ReadRegularFile(path, limits);
}

absl::Status WriteNewFile(const std::string& path,
                          absl::Span<const std::string_view> pieces,
                          std::string_view purpose) {
  const Descriptor file(path.c_str(), O_WRONLY | O_CREAT | O_EXCL);
  return file.ok() && file.Write(pieces) && fsync(file.get()) == 0
             ? absl::OkStatus()
             : SystemError("write", purpose.empty() ? path : purpose);
}

absl::Status WriteFileAtomically(std::string_view path,
                                 std::string_view contents) {
  return WriteFilesAtomically({{path, contents}});
}

}  // namespace tfn
