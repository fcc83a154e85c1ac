#include "core/files/draft.h"

#include <dirent.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <vector>

#include "core/files/descriptor.h"
#include "core/files/file.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".tracefn-";
constexpr std::string_view kSuffix = ".tmp";
constexpr std::string_view kLock = "lock";

// Starts the name of each draft that was made under this running kernel.
std::string LocalPrefix() {
  const Descriptor file("/proc/sys/kernel/random/boot_id", O_RDONLY);
  std::string id(8, '0');
  if (!file.ok() || read(file.get(), id.data(), id.size()) < 0) id = "local";
  return absl::StrCat(kPrefix, id, "-");
}

bool IsLongUnchanged(const fs::path& draft) {
  const auto is_old = [](const fs::path& path) {
    std::error_code error;
    return fs::last_write_time(path, error) <
           fs::file_time_type::clock::now() - std::chrono::hours(1);
  };
  std::error_code error;
  for (fs::recursive_directory_iterator at(draft, error), end;
       !error && at != end; at.increment(error)) {
    if (!is_old(at->path())) return false;
  }
  return is_old(draft);
}

// The lock goes last, so that it guards the removal too.
void RemoveLocked(const fs::path& draft, FileLock& lock) {
  std::error_code error;
  std::vector<fs::path> contents;
  for (fs::directory_iterator at(draft, error), end; !error && at != end;
       at.increment(error)) {
    if (at->path().filename() != kLock) contents.push_back(at->path());
  }
  for (const fs::path& path : contents) fs::remove_all(path, error);
  lock.Release();
  fs::remove(draft, error);
}

void RemoveIfAbandoned(const fs::path& draft) {
  // Not every file system shows this machine the locks of another.
  const bool is_local = draft.filename().native().starts_with(LocalPrefix());
  if (!is_local && !IsLongUnchanged(draft)) return;
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(draft, error))) {
    fs::remove(draft, error);
    return;
  }
  FileLock lock;
  const absl::StatusOr<FileLock::Outcome> outcome = lock.Try(draft / kLock);
  if (!outcome.ok() || *outcome == FileLock::Outcome::kBusy) return;
  if (*outcome == FileLock::Outcome::kTaken || !is_local ||
      IsLongUnchanged(draft)) {
    RemoveLocked(draft, lock);
  }
}

}  // namespace

absl::Status WriteFilesAtomically(absl::Span<const FileContents> files) {
  std::vector<std::pair<std::unique_ptr<Draft>, fs::path>> drafts;
  for (const auto& [path, bytes] : files) {
    TFN_RETURN_IF_ERROR(CheckPath(path));
    fs::path target(path);
    struct stat old = {};
    const bool exists = stat(target.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
      const Descriptor stream(target.c_str(), O_WRONLY);
      if (stream.ok() && stream.Write({bytes})) continue;
      return SystemError("write", path);
    }
    if (exists) {
      std::error_code error;
      target = fs::canonical(target, error);
      if (error) return FileError("write", path, error);
    }
    TFN_ASSIGN_OR_RETURN(auto draft,
                         Draft::In(FolderOf(target.native()), path));
    TFN_RETURN_IF_ERROR(draft->Write("file", {bytes}));
    drafts.emplace_back(std::move(draft), std::move(target));
  }
  for (const auto& [draft, target] : drafts) {
    TFN_RETURN_IF_ERROR(draft->Publish("file", target));
  }
  return absl::OkStatus();
}

void RemoveAbandonedDrafts(const std::string& folder) {
  // Not with std::filesystem, which is slow in a folder of many checkpoints.
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()),
                                                    closedir);
  if (listing == nullptr) return;
  while (const dirent* const entry = readdir(listing.get())) {
    const std::string_view name = entry->d_name;
    if (name.starts_with(kPrefix) && name.ends_with(kSuffix)) {
      RemoveIfAbandoned(fs::path(folder) / name);
    } else if (FileLock::IsLockName(name)) {
      FileLock().Try(fs::path(folder) / name).IgnoreError();
    }
  }
}

void KeepPermissions(const std::string& old, const std::string& fresh) {
  struct stat about = {};
  // Some file systems have no permissions, so a failure here is no error.
  if (stat(old.c_str(), &about) == 0 && S_ISREG(about.st_mode)) {
    chmod(fresh.c_str(), about.st_mode & 0777);
  }
}

absl::StatusOr<std::unique_ptr<Draft>> Draft::In(const std::string& folder,
                                                 std::string_view purpose) {
  static std::atomic<uint64_t> counter = 0;
  RemoveAbandonedDrafts(folder);
  std::unique_ptr<Draft> self(new Draft(purpose));
  while (true) {
    self->path_ = fs::path(folder) / absl::StrCat(LocalPrefix(), getpid(), "-",
                                                  counter++, kSuffix);
    // Private, as the files in it may be meant to replace private ones.
    if (mkdir(self->path_.c_str(), 0700) != 0) {
      if (errno == EEXIST) continue;
      return SystemError("write", purpose);
    }
    // Until it is locked, another writer may take it for an abandoned one.
    const absl::StatusOr<FileLock::Outcome> outcome =
        self->lock_.Try(self->PathOf(kLock));
    if (self->lock_.is_held()) return self;
    if (!outcome.ok() && !absl::IsNotFound(outcome.status())) {
      rmdir(self->path_.c_str());
      return Prefixed(absl::StrCat("cannot write ", purpose), outcome.status());
    }
  }
}

Draft::~Draft() {
  if (lock_.is_held()) RemoveLocked(path_, lock_);
}

std::string Draft::PathOf(std::string_view name) const {
  return absl::StrCat(path_, "/", name);
}

absl::Status Draft::Write(std::string_view name,
                          absl::Span<const std::string_view> pieces) const {
  return WriteNewFile(PathOf(name), pieces, purpose_);
}

absl::Status Draft::Move(std::string_view name, const std::string& path) const {
  const std::string fresh = PathOf(name);
  KeepPermissions(path, fresh);
  if (std::rename(fresh.c_str(), path.c_str()) != 0) {
    return SystemError("write", purpose_);
  }
  return absl::OkStatus();
}

absl::Status Draft::Publish(std::string_view name,
                            const std::string& path) const {
  TFN_RETURN_IF_ERROR(Move(name, path));
  Sync(FolderOf(path));
  return absl::OkStatus();
}

}  // namespace tfn
