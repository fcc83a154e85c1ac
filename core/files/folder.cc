// No system call replaces several files at once, but one replaces a symbolic
// link. So for a moment each file is a link through one other link:
//
//   x                       -> .tracefn-switch/current/x
//   .tracefn-switch/current -> old, and then new
//
// Afterwards the files take the places of their links. A file system without
// links has a second way, under kNext.

#include "core/files/folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <set>
#include <system_error>
#include <utility>
#include <vector>

#include "core/files/draft.h"
#include "core/files/lock.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;
using Outdated = absl::FunctionRef<bool(std::string_view)>;

constexpr std::string_view kSwitch = ".tracefn-switch";
// Holds a whole set of new files while they replace the old ones one by one.
constexpr std::string_view kNext = ".tracefn-next";

// A file seems to be missing to a reader who has followed its link just as the
// file takes that link's place. So readers look this often.
constexpr int kLooks = 4;

fs::file_status StatusAt(const fs::path& path) {
  std::error_code absent;
  return fs::symlink_status(path, absent);
}

bool IsWithin(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end())
             .first == folder.end();
}

// What is under a folder, by paths within it.
struct Tree {
  Tree(const fs::path& root, std::error_code& error) {
    for (fs::recursive_directory_iterator at(root, error), end;
         !error && at != end; at.increment(error)) {
      const bool is_folder = fs::is_directory(StatusAt(at->path()));
      (is_folder ? folders : files).insert(at->path().lexically_relative(root));
    }
  }

  void SyncFoldersIn(const fs::path& root) const {
    for (const fs::path& folder : folders) Sync(root / folder);
  }

  std::set<fs::path> folders = {""};  // Each comes before those in it.
  std::set<fs::path> files;
};

bool IsBetweenVersions(const fs::path& folder, std::string_view last) {
  return !fs::exists(StatusAt(folder / last)) &&
         fs::is_directory(StatusAt(folder / kNext)) &&
         fs::exists(StatusAt(folder / kNext / last));
}

// What the link that stands for the file `path` holds.
fs::path LinkFor(const fs::path& path) {
  fs::path up;
  for (auto depth = std::distance(path.begin(), path.end()); --depth > 0;) {
    up /= "..";
  }
  return up / kSwitch / "current" / path;
}

// Replaces the files of a folder that exists, and whose lock is held.
class Replacement {
 public:
  // `work` is a folder in a draft, and has the new files under "new".
  Replacement(fs::path folder, fs::path work, std::string_view last,
              Outdated is_outdated)
      : folder_(std::move(folder)),
        work_(std::move(work)),
        last_(last),
        is_outdated_(is_outdated) {}

  std::error_code Run(const Tree& fresh) const {
    // An earlier replacement may have been cut short.
    std::error_code error = RemoveLinks();
    if (!error) error = FinishNext();
    if (!error) error = MakeWayFor(fresh);
    if (error) return error;
    if (const std::optional<Paths> paths = PrepareLinks(fresh)) {
      error = Switch(*paths, fresh);
      // The folder is whole even if this fails, and the next save tries again.
      RemoveLinks();
      return error;
    }
    fs::rename(work_ / "new", folder_ / kNext, error);
    if (error) return error;
    Sync(folder_);
    error = PromoteNext();
    DropNext();
    return error;
  }

 private:
  using Paths = std::set<fs::path>;

  std::error_code MakeWayFor(const Tree& fresh) const {
    std::error_code error;
    for (const fs::path& path : fresh.folders) {
      if (fs::is_symlink(StatusAt(folder_ / path))) continue;
      fs::create_directory(folder_ / path, error);
      if (error) return error;
    }
    for (const fs::path& path : fresh.files) {
      if (fs::is_directory(StatusAt(folder_ / path))) {
        return std::make_error_code(std::errc::is_a_directory);
      }
      KeepPermissions(folder_ / path, work_ / "new" / path);
    }
    return {};
  }

  // Only the folders that the new version has too are searched.
  Paths OutdatedFiles(const Tree& fresh, std::error_code& error) const {
    Paths paths;
    for (const fs::path& folder : fresh.folders) {
      for (fs::directory_iterator at(folder_ / folder, error), end;
           !error && at != end; at.increment(error)) {
        const fs::path path = folder / at->path().filename();
        if (is_outdated_(path.native()) &&
            !fs::is_directory(StatusAt(at->path()))) {
          paths.insert(path);
        }
      }
      if (error) break;
    }
    return paths;
  }

  // Makes in `work_` all that Switch needs room for, and returns the paths of
  // both versions' files. Returns nullopt if links cannot do the job.
  std::optional<Paths> PrepareLinks(const Tree& fresh) const {
    std::error_code error;
    for (const fs::path& path : fresh.folders) {
      // A relative link in a linked folder would lead astray.
      if (fs::is_symlink(StatusAt(folder_ / path))) return std::nullopt;
      for (const char* side : {"old", "links"}) {
        fs::create_directory(work_ / side / path, error);
        if (error) return std::nullopt;
      }
    }
    Paths paths = OutdatedFiles(fresh, error);
    paths.insert(fresh.files.begin(), fresh.files.end());
    if (!error) fs::create_symlink("old", work_ / "current", error);
    if (!error) fs::create_symlink("new", work_ / "next", error);
    for (const fs::path& path : paths) {
      if (error) break;
      if (linkat(AT_FDCWD, (folder_ / path).c_str(), AT_FDCWD,
                 (work_ / "old" / path).c_str(), AT_SYMLINK_FOLLOW) != 0 &&
          errno != ENOENT) {
        return std::nullopt;
      }
      fs::create_symlink(LinkFor(path), work_ / "links" / path, error);
    }
    if (error) return std::nullopt;
    fresh.SyncFoldersIn(work_ / "old");
    Sync(work_);
    return paths;
  }

  // After an error, the old version is still the current one.
  std::error_code Switch(const Paths& paths, const Tree& fresh) const {
    const fs::path both = folder_ / kSwitch;
    std::error_code error;
    fs::rename(work_, both, error);
    if (error) return error;
    Sync(folder_);
    for (const fs::path& path : paths) {
      fs::rename(both / "links" / path, folder_ / path, error);
      if (error) return error;
    }
    fresh.SyncFoldersIn(folder_);
    fs::rename(both / "next", both / "current", error);
    Sync(both);
    return error;
  }

  // Puts the files of the current version in the places of their links.
  std::error_code RemoveLinks() const {
    const fs::path both = folder_ / kSwitch;
    if (!fs::is_directory(StatusAt(both))) return {};
    std::error_code error;
    for (const char* side : {"old", "new"}) {
      if (!fs::is_directory(StatusAt(both / side))) continue;
      const Tree tree(both / side, error);
      if (error) return error;
      for (const fs::path& path : tree.files) {
        std::error_code no_link;
        if (fs::read_symlink(folder_ / path, no_link) != LinkFor(path))
          continue;
        fs::rename(both / "current" / path, folder_ / path, error);
        if (error == std::errc::no_such_file_or_directory) {
          fs::remove(folder_ / path, error);
        }
        if (error) return error;
      }
      tree.SyncFoldersIn(folder_);
    }
    fs::remove_all(both, error);
    return error;
  }

  // Gives the folder the files of its kNext, which stays whole until it has
  // them all. The copies are made before `last_` is taken away.
  std::error_code PromoteNext() const {
    const fs::path next = folder_ / kNext;
    const fs::path copies = work_ / "copies";
    std::error_code error;
    const Tree fresh(next, error);
    for (const fs::path& path : fresh.folders) {
      if (!error) fs::create_directory(copies / path, error);
    }
    for (const fs::path& path : fresh.files) {
      if (error) break;
      fs::create_hard_link(next / path, copies / path, error);
      if (error && fs::copy_file(next / path, copies / path, error)) {
        Sync(copies / path);
      }
    }
    // From here on, readers turn to kNext.
    if (!error) fs::remove(folder_ / last_, error);
    if (error) return error;
    Sync(folder_);
    for (const fs::path& path : fresh.folders) {
      if (fs::is_directory(StatusAt(folder_ / path))) continue;
      // What a link leads to is not this folder's to change.
      if (fs::is_symlink(StatusAt(folder_ / path))) {
        fs::remove(folder_ / path, error);
      }
      if (!error) fs::create_directory(folder_ / path, error);
      if (error) return error;
    }
    for (const fs::path& path : OutdatedFiles(fresh, error)) {
      if (!error) fs::remove(folder_ / path, error);
    }
    for (const fs::path& path : fresh.files) {
      if (!error && path != last_) {
        fs::rename(copies / path, folder_ / path, error);
      }
    }
    fresh.SyncFoldersIn(folder_);
    if (!error) fs::rename(copies / last_, folder_ / last_, error);
    Sync(folder_);
    return error;
  }

  void DropNext() const {
    std::error_code ignored;
    if (!IsBetweenVersions(folder_, last_)) {
      fs::remove_all(folder_ / kNext, ignored);
    }
  }

  std::error_code FinishNext() const {
    std::error_code error;
    if (IsBetweenVersions(folder_, last_)) error = PromoteNext();
    DropNext();
    return error;
  }

  const fs::path folder_;
  const fs::path work_;
  const std::string_view last_;
  const Outdated is_outdated_;
};

}  // namespace

absl::Status ReplaceInFolder(
    std::string_view folder, std::string_view last, Outdated is_outdated,
    absl::FunctionRef<absl::Status(const std::string& draft)> fill) {
  TFN_RETURN_IF_ERROR(CheckPath(folder));
  std::error_code error;
  fs::path target = fs::absolute(folder, error);
  if (!error) target = fs::weakly_canonical(target, error);
  if (error) return FileError("write", folder, error);
  if (!target.has_filename()) target = target.parent_path();
  const bool exists = fs::exists(StatusAt(target));
  TFN_RETURN_IF_ERROR(MakeParentFolders(target.native()));

  // A first save has its draft beside the folder, so that the folder is whole
  // when it appears. A later one has it inside, on the same file system.
  if (exists) RemoveAbandonedDrafts(target.parent_path());
  TFN_ASSIGN_OR_RETURN(
      const auto draft,
      Draft::In(exists ? target : target.parent_path(), folder));
  const fs::path work = draft->PathOf("work");
  const fs::path files = work / "new";
  fs::create_directories(files, error);
  if (error) return FileError("write", folder, error);
  TFN_RETURN_IF_ERROR(fill(files));
  const Tree fresh(files, error);
  if (error) return FileError("write", folder, error);
  fresh.SyncFoldersIn(files);

  if (!exists) {
    // Someone else may have made the folder by now.
    const bool has_moved = renameat2(AT_FDCWD, files.c_str(), AT_FDCWD,
                                     target.c_str(), RENAME_NOREPLACE) == 0;
    if (!has_moved) fs::create_directory(target, error);
    if (error) return FileError("write", folder, error);
    Sync(target.parent_path());
    if (has_moved) return absl::OkStatus();
  }
  FileLock lock;
  TFN_RETURN_IF_ERROR(lock.Take((target / last).native()));
  error = Replacement(target, work, last, is_outdated).Run(fresh);
  return error ? FileError("write", folder, error) : absl::OkStatus();
}

std::string CurrentFolder(std::string_view folder, std::string_view last) {
  return IsBetweenVersions(folder, last) ? fs::path(folder) / kNext : folder;
}

absl::Status OpenOneVersion(
    absl::FunctionRef<absl::StatusOr<std::string>()> locate,
    absl::FunctionRef<absl::Status(const std::string& path,
                                   const InputFile& file)>
        open) {
  constexpr int kMaxVersions = 1000;
  int versions = 0;
  for (int looks = 1;; ++looks) {
    const absl::StatusOr<std::string> path = locate();
    const absl::StatusOr<std::unique_ptr<InputFile>> file =
        path.ok() ? InputFile::Open(*path) : path.status();
    absl::Status status = file.ok() ? open(*path, **file) : file.status();
    if (file.ok() && (locate() != path || !(*file)->IsStillThere())) {
      if (++versions == kMaxVersions) {
        return absl::AbortedError(
            absl::StrCat("cannot read ", *path,
                         ": it is replaced faster than it is opened"));
      }
      looks = 0;
    } else if (!absl::IsNotFound(status) || looks == kLooks) {
      return status;
    }
  }
}

absl::Status CheckStaysBeside(std::string_view path, std::string_view anchor) {
  std::error_code error;
  const auto real = [&](const fs::path& each) {
    fs::path found;
    if (error) return found;
    for (int looks = 0; looks < kLooks; ++looks) {
      found = fs::weakly_canonical(each, error);
      if (!error) break;
    }
    return found;
  };
  const fs::path place = real(path);
  const fs::path folder = real(fs::path(anchor).parent_path());
  const fs::path store = real(anchor).parent_path();
  if (error) return FileError("read", path, error);
  if (IsWithin(place, folder) || IsWithin(place, store))
    return absl::OkStatus();
  return InvalidArgument(path,
                         " is a link that leaves the model's folder, for ",
                         place.native(), ". Copy the file into the folder");
}

}  // namespace tfn
