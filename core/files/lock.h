// Mutual exclusion between writers, whether they are threads or processes.

#ifndef CORE_FILES_LOCK_H_
#define CORE_FILES_LOCK_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tfn {

// A lock on a file of its own, which is removed with it. The system releases it
// when its process dies. A forked child holds none of its parent's.
class FileLock {
 public:
  enum class Outcome : uint8_t {
    kTaken,
    kBusy,
    kUnsupported,  // The file system has no locks.
  };

  // Whether Take may have made a file of this name.
  static bool IsLockName(std::string_view name);

  FileLock() = default;
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() { Release(); }

  // Waits until no other writer of `subject` has its lock, which is a hidden
  // file beside it. The wait is LongWork, and fails if the thread is cancelled.
  absl::Status Take(std::string_view subject);

  // Locks the file `path`, and makes it if need be. Does not wait.
  absl::StatusOr<Outcome> Try(const std::string& path);

  void Release();

  // False in a forked child.
  bool is_held() const { return fd_ >= 0; }

 private:
  struct Registry;

  void Close();

  std::string path_;
  int fd_ = -1;
};

}  // namespace tfn

#endif  // CORE_FILES_LOCK_H_
