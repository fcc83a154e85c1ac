// A file that stays readable after a later save has replaced it.

#ifndef CORE_FILES_PINNED_FILE_H_
#define CORE_FILES_PINNED_FILE_H_

#include <sys/stat.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/threads/mutex.h"

namespace tfn {

class Draft;

// It holds a mapping, which costs neither memory nor one of the few files that
// a process may have open. Thread-safe.
class PinnedFile {
 public:
  // Null unless `path` is a regular file that can be mapped.
  static std::unique_ptr<PinnedFile> Pin(const std::string& path);
  PinnedFile(const PinnedFile&) = delete;
  PinnedFile& operator=(const PinnedFile&) = delete;
  ~PinnedFile();

  // The path that was pinned, unless another file with other bytes is there
  // now, or none. Then that of a temporary copy, which lives as long as this.
  absl::StatusOr<std::string> Path();

 private:
  PinnedFile(std::string path, const struct stat& about, void* bytes);

  const std::string path_;
  const struct stat about_;
  void* const bytes_;
  Mutex mutex_;
  std::unique_ptr<Draft> draft_;  // Holds the copy, once there is one.
};

}  // namespace tfn

#endif  // CORE_FILES_PINNED_FILE_H_
