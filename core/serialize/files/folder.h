// A folder whose files belong together.

#ifndef CORE_SERIALIZE_FILES_FOLDER_H_
#define CORE_SERIALIZE_FILES_FOLDER_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace tfn {

// Has `fill` write a draft folder, and then gives its files to `folder`, which
// is made if need be. Other files there stay, unless `is_outdated` holds for
// their path within it. Readers take the file `last` as the sign that the rest
// is there.
//
// Whatever happens, even to the process, CurrentFolder has all the old files or
// all the new ones. So has `folder` itself, unless it cannot be swapped with
// another: it is a mount point, holds the working directory, or is on a file
// system without that operation. It then has no `last` for a moment.
absl::Status ReplaceInFolder(
    std::string_view folder, std::string_view last,
    absl::FunctionRef<bool(std::string_view path)> is_outdated,
    absl::FunctionRef<absl::Status(const std::string& draft)> fill);

// `folder`, or the hidden one in it that has the new files while
// ReplaceInFolder has taken `last` away.
std::string CurrentFolder(std::string_view folder, std::string_view last);

// Fails if symbolic links take `path` out of the folder of `anchor`, which is a
// file. Where that is a link too, as in a cache of downloads, they may also
// lead into the folder that it leads to.
absl::Status CheckStaysBeside(std::string_view path, std::string_view anchor);

}  // namespace tfn

#endif  // CORE_SERIALIZE_FILES_FOLDER_H_
