#include "core/serialize/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

class Descriptor {
 public:
  Descriptor(const char* path, int flags)
      : fd_(open(path, flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  bool ok() const { return fd_ >= 0; }
  int get() const { return fd_; }

 private:
  const int fd_;
};

absl::Status SystemError(std::string_view verb, std::string_view path) {
  const int number = errno;
  return absl::ErrnoToStatus(number, absl::StrCat("cannot ", verb, " ", path));
}

// The system would cut such a path short, and find another file.
absl::Status CheckPath(std::string_view path) {
  if (path.empty()) return InvalidArgument("the path is empty");
  if (path.find('\0') == std::string_view::npos) return absl::OkStatus();
  return InvalidArgument("a path cannot hold a zero byte");
}

bool WriteAll(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(std::string_view path, size_t max_bytes) {
  TFN_RETURN_IF_ERROR(CheckPath(path));
  const Descriptor file(std::string(path).c_str(), O_RDONLY);
  struct stat about = {};
  if (!file.ok() || fstat(file.get(), &about) != 0) {
    return SystemError("read", path);
  }
  const auto too_large = [&] {
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot read ", path, ": it has more than ", max_bytes, " bytes"));
  };
  if (static_cast<size_t>(about.st_size) > max_bytes) return too_large();

  // A pipe has no size. The spare byte lets a plain file end without growing.
  std::string contents(about.st_size + 1, '\0');
  size_t filled = 0;
  while (true) {
    if (filled == contents.size()) contents.resize(2 * filled + 4096);
    const ssize_t got =
        read(file.get(), contents.data() + filled, contents.size() - filled);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return SystemError("read", path);
    if (got > 0) filled += got;
    if (filled > max_bytes) return too_large();
  }
  contents.resize(filled);
  return contents;
}

absl::Status WriteFileAtomically(std::string_view path,
                                 std::string_view contents) {
  TFN_RETURN_IF_ERROR(CheckPath(path));
  std::filesystem::path target(path);
  struct stat old = {};
  const bool exists = stat(target.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    const Descriptor stream(target.c_str(), O_WRONLY);
    return stream.ok() && WriteAll(stream, contents)
               ? absl::OkStatus()
               : SystemError("write", path);
  }
  if (exists) {
    std::error_code error;
    target = std::filesystem::canonical(target, error);
    errno = error.value();
    if (error) return SystemError("write", path);
  }
  const std::filesystem::path folder =
      target.has_parent_path() ? target.parent_path() : ".";

  static std::atomic<uint64_t> counter = 0;
  while (true) {
    const std::filesystem::path draft =
        folder / absl::StrCat(".tracefn-", getpid(), "-", counter++, ".tmp");
    const Descriptor file(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL);
    if (!file.ok() && errno == EEXIST) continue;
    if (!file.ok()) return SystemError("write", path);
    absl::Cleanup discard = [&] { unlink(draft.c_str()); };
    // Some file systems have no permissions, so a failure here is no error.
    if (exists) fchmod(file.get(), old.st_mode & 0777);
    if (!WriteAll(file, contents) || fsync(file.get()) != 0 ||
        std::rename(draft.c_str(), target.c_str()) != 0) {
      return SystemError("write", path);
    }
    std::move(discard).Cancel();
    // Makes the new name last through a power cut, where that is possible.
    const Descriptor parent(folder.c_str(), O_RDONLY | O_DIRECTORY);
    if (parent.ok()) fsync(parent.get());
    return absl::OkStatus();
  }
}

}  // namespace tfn
