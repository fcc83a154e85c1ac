#include "core/serialize/folder.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/serialize/file.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;
using Outdated = absl::FunctionRef<bool(std::string_view)>;

// The paths within `root` of all that is under it, each folder first. Links are
// not followed, and drafts are left out.
std::vector<fs::path> Walk(const fs::path& root, std::error_code& error) {
  std::vector<fs::path> paths;
  for (fs::recursive_directory_iterator at(root, error), end;
       !error && at != end; at.increment(error)) {
    if (IsDraftName(at->path().filename().native())) {
      at.disable_recursion_pending();
    } else {
      paths.push_back(at->path().lexically_relative(root));
    }
  }
  return paths;
}

fs::file_status StatusAt(const fs::path& path) {
  std::error_code absent;
  return fs::symlink_status(path, absent);
}

bool HoldsWorkingDirectory(const fs::path& folder) {
  std::error_code error;
  const fs::path here = fs::current_path(error);
  return std::mismatch(folder.begin(), folder.end(), here.begin(), here.end())
             .first == folder.end();
}

// Gives `draft` links to the files of `folder` that stay, and swaps the two.
bool Swap(const fs::path& draft, const fs::path& folder, Outdated is_outdated) {
  std::error_code error;
  for (const fs::path& path : Walk(folder, error)) {
    if (error) return false;
    if (is_outdated(path.native()) || fs::exists(StatusAt(draft / path))) {
      continue;
    }
    if (fs::is_directory(StatusAt(folder / path))) {
      fs::create_directory(draft / path, folder / path, error);
    } else {
      fs::create_hard_link(folder / path, draft / path, error);
    }
  }
  if (error) return false;
  // Some file systems have no permissions, so a failure here is no error.
  fs::permissions(draft, StatusAt(folder).permissions(), error);
  return renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, folder.c_str(),
                   RENAME_EXCHANGE) == 0;
}

std::error_code MoveEach(const fs::path& draft, std::vector<fs::path> paths,
                         const fs::path& folder, std::string_view last,
                         Outdated is_outdated) {
  std::error_code error;
  std::ranges::stable_partition(
      paths, [&](const fs::path& path) { return path.native() != last; });
  for (const fs::path& path : paths) {
    if (fs::is_directory(StatusAt(draft / path))) {
      fs::create_directory(folder / path, error);
    } else {
      fs::rename(draft / path, folder / path, error);
    }
    if (error) return error;
    SyncFolder((folder / path).parent_path());
  }
  for (const fs::path& path : Walk(folder, error)) {
    if (is_outdated(path.native()) && std::ranges::count(paths, path) == 0) {
      fs::remove(folder / path, error);
    }
  }
  return {};
}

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

  // Inside a folder that exists, it is sure to be on the same file system.
  fs::path draft;
  do {
    draft = (exists ? target : target.parent_path()) / DraftName();
  } while (!fs::create_directory(draft, error) && !error);
  if (error) return FileError("write", folder, error);
  const absl::Cleanup discard = [&] {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
  };
  TFN_RETURN_IF_ERROR(fill(draft));

  if (!exists) {
    fs::rename(draft, target, error);
    SyncFolder(target.parent_path());
    return error ? FileError("write", folder, error) : absl::OkStatus();
  }
  const std::vector<fs::path> paths = Walk(draft, error);
  if (error) return FileError("write", folder, error);
  const fs::path beside = target.parent_path() / draft.filename();
  if (fs::exists(StatusAt(target / last)) && !HoldsWorkingDirectory(target) &&
      std::rename(draft.c_str(), beside.c_str()) == 0) {
    draft = beside;
    if (Swap(draft, target, is_outdated)) {
      SyncFolder(target.parent_path());
      return absl::OkStatus();
    }
  }
  error = MoveEach(draft, paths, target, last, is_outdated);
  return error ? FileError("write", folder, error) : absl::OkStatus();
}

}  // namespace tfn
