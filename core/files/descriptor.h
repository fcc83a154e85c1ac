// File descriptors.

#ifndef CORE_FILES_DESCRIPTOR_H_
#define CORE_FILES_DESCRIPTOR_H_

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/files/file.h"

namespace tfn {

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

  // Returns false, with the reason in errno, unless all were written.
  bool Write(absl::Span<const std::string_view> pieces) const {
    for (std::string_view bytes : pieces) {
      while (!bytes.empty()) {
        const ssize_t written = write(fd_, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) bytes.remove_prefix(written);
      }
    }
    return true;
  }

 private:
  const int fd_;
};

// Whether `path` leads to the file that `about` describes. That file must be
// open or mapped, or a new one could have been given its number.
inline bool LeadsTo(const std::string& path, const struct stat& about) {
  struct stat now = {};
  return stat(path.c_str(), &now) == 0 && now.st_dev == about.st_dev &&
         now.st_ino == about.st_ino;
}

// FileError for the reason in errno.
inline absl::Status SystemError(std::string_view verb, std::string_view path) {
  return FileError(verb, path, {errno, std::generic_category()});
}

}  // namespace tfn

#endif  // CORE_FILES_DESCRIPTOR_H_
