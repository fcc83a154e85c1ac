#include "core/files/lock.h"

#include <pthread.h>
#include <sys/file.h>

#include <filesystem>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/crc/crc32c.h"
#include "core/files/descriptor.h"
#include "core/tensor/status.h"
#include "core/threads/cancel.h"
#include "core/threads/mutex.h"

namespace tfn {

// The locks whose files are open. A forked child closes them, or it would keep
// them locked after its parent's death.
struct FileLock::Registry {
  static Registry& Get() {
    static auto* const registry = [] {
      pthread_atfork(nullptr, nullptr, [] {
        for (FileLock* lock : Get().open) close(std::exchange(lock->fd_, -1));
        Get().open.clear();
      });
      return new Registry;
    }();
    return *registry;
  }

  // It is made early, so that no fork finds it half made.
  static inline const Registry& early = Get();

  Mutex mutex;
  std::vector<FileLock*> open;
};

bool FileLock::IsLockName(std::string_view name) {
  return name.starts_with(".tracefn-") && name.ends_with(".lock");
}

absl::StatusOr<FileLock::Outcome> FileLock::Try(const std::string& path) {
  {
    const std::scoped_lock guard(Registry::Get().mutex);
    constexpr int kFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    // NFS locks only what is open for writing. Other file systems also lock a
    // file that another user made, and that this one may only read.
    fd_ = open(path.c_str(), kFlags | O_RDWR | O_CREAT, 0666);
    const std::error_code error(errno, std::generic_category());
    if (fd_ < 0) fd_ = open(path.c_str(), kFlags | O_RDONLY);
    if (fd_ < 0) return FileError("write", path, error);
    Registry::Get().open.push_back(this);
  }
  path_ = path;
  const bool is_locked = flock(fd_, LOCK_EX | LOCK_NB) == 0;
  if (!is_locked && errno != EWOULDBLOCK && errno != EINTR) {
    return Outcome::kUnsupported;
  }
  // Its last holder may have removed the file since it was opened.
  struct stat about = {};
  if (is_locked && fstat(fd_, &about) == 0 && LeadsTo(path, about)) {
    return Outcome::kTaken;
  }
  Close();
  return Outcome::kBusy;
}

absl::Status FileLock::Take(std::string_view subject) {
  const std::filesystem::path whole(subject);
  // A checksum, because the subject's own name may be as long as any can be.
  const absl::crc32c_t sum = absl::ComputeCrc32c(whole.filename().native());
  const std::string path =
      whole.parent_path() /
      absl::StrCat(".tracefn-", absl::Hex(static_cast<uint32_t>(sum)), ".lock");
  absl::StatusOr<Outcome> outcome;
  TFN_RETURN_IF_ERROR(PollUntil([&] {
    outcome = Try(path);
    return !outcome.ok() || *outcome != Outcome::kBusy;
  }));
  return outcome.status();
}

void FileLock::Release() {
  if (!is_held()) return;
  unlink(path_.c_str());
  Close();
}

void FileLock::Close() {
  const std::scoped_lock guard(Registry::Get().mutex);
  std::erase(Registry::Get().open, this);
  close(std::exchange(fd_, -1));
}

}  // namespace tfn
