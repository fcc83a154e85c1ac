// A folder whose files belong together, and may be replaced while it is read.

#ifndef CORE_FILES_FOLDER_H_
#define CORE_FILES_FOLDER_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/files/file.h"

namespace tfn {

// Calls `fill` to write a draft folder, and then moves its files into `folder`,
// which is created if it is missing. That folder and its other files are not
// touched, unless `is_outdated` holds for their path within it. Readers take
// the file `last` as the sign that the rest is there. Writers of one folder
// take turns.
//
// Even after a crash, CurrentFolder has all the old files or
// all the new ones. So has `folder` itself, if its file system has hard and
// symbolic links. Otherwise it has no `last` for a moment.
absl::Status ReplaceInFolder(
    std::string_view folder, std::string_view last,
    absl::FunctionRef<bool(std::string_view path)> is_outdated,
    absl::FunctionRef<absl::Status(const std::string& draft)> fill);

// `folder`, or the hidden one in it that has the new files while
// ReplaceInFolder has taken `last` away.
std::string CurrentFolder(std::string_view folder, std::string_view last);

// Opens files that belong together, with no lock and no write. `locate` names
// the one that each writer replaces before it touches the others, and `open`
// opens the others. Both are called again until no writer has interfered.
absl::Status OpenOneVersion(
    absl::FunctionRef<absl::StatusOr<std::string>()> locate,
    absl::FunctionRef<absl::Status(const std::string& path,
                                   const InputFile& file)>
        open);

// Fails if symbolic links take `path` out of the folder of `anchor`, which is a
// file. Where that is a link too, as in a cache of downloads, they may also
// lead into the folder that it leads to.
absl::Status CheckStaysBeside(std::string_view path, std::string_view anchor);

}  // namespace tfn

#endif  // CORE_FILES_FOLDER_H_
