#include "core/serialize/files/folder.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/serialize/files/file.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;
using Outdated = absl::FunctionRef<bool(std::string_view)>;

// Holds a whole set of new files while they replace the old ones one by one.
constexpr std::string_view kNext = ".tracefn-next";

// The paths within `root` of all that is under it, each folder first. Links are
// not followed, and drafts are left out.
std::vector<fs::path> Walk(const fs::path& root, std::error_code& error) {
  std::vector<fs::path> paths;
  for (fs::recursive_directory_iterator at(root, error), end;
       !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    if (IsDraftName(name) || name == kNext) {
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

bool IsWithin(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end())
             .first == folder.end();
}

// A new folder in `parent`, which goes with all that is then in it.
class Draft {
 public:
  Draft(const fs::path& parent, std::error_code& error) {
    do {
      path = parent / DraftName();
    } while (!fs::create_directory(path, error) && !error);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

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

// Gives `folder` the files of its kNext, which stays whole until it has them
// all. All that needs room on the disk comes before `last` is taken away.
std::error_code Promote(const fs::path& folder, std::string_view last,
                        Outdated is_outdated) {
  const fs::path next = folder / kNext;
  std::error_code error;
  const std::vector<fs::path> paths = Walk(next, error);
  if (error) return error;
  const Draft copies(folder, error);
  if (error) return error;
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    if (fs::is_directory(StatusAt(next / path))) {
      fs::create_directory(folder / path, error);
    } else {
      const fs::path copy = copies.path / absl::StrCat(files.size());
      fs::create_hard_link(next / path, copy, error);
      if (error && fs::copy_file(next / path, copy, error)) Sync(copy);
      files.push_back(path);
    }
    if (error) return error;
  }

  // From here on, readers turn to kNext.
  fs::remove(folder / last, error);
  if (error) return error;
  Sync(folder);
  for (const fs::path& path : Walk(folder, error)) {
    if (is_outdated(path.native())) fs::remove(folder / path, error);
  }
  for (const bool moves_last : {false, true}) {
    for (size_t i = 0; i < files.size(); ++i) {
      if ((files[i].native() == last) != moves_last) continue;
      fs::rename(copies.path / absl::StrCat(i), folder / files[i], error);
      if (error) return error;
      Sync((folder / files[i]).parent_path());
    }
  }
  return {};
}

bool IsBetweenVersions(const fs::path& folder, std::string_view last) {
  return !fs::exists(StatusAt(folder / last)) &&
         fs::is_directory(StatusAt(folder / kNext)) &&
         fs::exists(StatusAt(folder / kNext / last));
}

std::error_code ReplaceOneByOne(const fs::path& draft, const fs::path& folder,
                                std::string_view last, Outdated is_outdated) {
  std::error_code error;
  const auto drop_next = [&] {
    std::error_code ignored;
    if (!IsBetweenVersions(folder, last))
      fs::remove_all(folder / kNext, ignored);
  };
  const absl::Cleanup tidy = drop_next;
  // An earlier replacement may have been cut short.
  if (IsBetweenVersions(folder, last))
    error = Promote(folder, last, is_outdated);
  if (error) return error;
  drop_next();
  fs::rename(draft, folder / kNext, error);
  if (error) return error;
  Sync(folder);
  return Promote(folder, last, is_outdated);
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
  Draft draft(exists ? target : target.parent_path(), error);
  if (error) return FileError("write", folder, error);
  TFN_RETURN_IF_ERROR(fill(draft.path));

  if (!exists) {
    fs::rename(draft.path, target, error);
    Sync(target.parent_path());
    return error ? FileError("write", folder, error) : absl::OkStatus();
  }
  const fs::path beside = target.parent_path() / draft.path.filename();
  if (fs::exists(StatusAt(target / last)) &&
      !IsWithin(fs::current_path(error), target) &&
      std::rename(draft.path.c_str(), beside.c_str()) == 0) {
    draft.path = beside;
    if (Swap(draft.path, target, is_outdated)) {
      Sync(target.parent_path());
      return absl::OkStatus();
    }
  }
  error = ReplaceOneByOne(draft.path, target, last, is_outdated);
  return error ? FileError("write", folder, error) : absl::OkStatus();
}

std::string CurrentFolder(std::string_view folder, std::string_view last) {
  return IsBetweenVersions(folder, last) ? fs::path(folder) / kNext : folder;
}

absl::Status CheckStaysBeside(std::string_view path, std::string_view anchor) {
  std::error_code error;
  const auto real = [&](const fs::path& each) {
    return error ? fs::path() : fs::weakly_canonical(each, error);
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
