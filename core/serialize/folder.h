// Replaces several files of a folder at once.

#ifndef CORE_SERIALIZE_FOLDER_H_
#define CORE_SERIALIZE_FOLDER_H_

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
// An error, such as a full disk, leaves the old files whole. So does the death
// of the process, unless the folder has a `last` already and cannot be swapped
// with another: it is a mount point, holds the working directory, or is on a
// file system without that operation. Then the finished files are renamed one
// by one.
absl::Status ReplaceInFolder(
    std::string_view folder, std::string_view last,
    absl::FunctionRef<bool(std::string_view path)> is_outdated,
    absl::FunctionRef<absl::Status(const std::string& draft)> fill);

}  // namespace tfn

#endif  // CORE_SERIALIZE_FOLDER_H_
