// Reads and writes whole files. Each error names the path.

#ifndef CORE_SERIALIZE_FILE_H_
#define CORE_SERIALIZE_FILE_H_

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tfn {

absl::StatusOr<std::string> ReadFile(
    std::string_view path,
    size_t max_bytes = std::numeric_limits<size_t>::max());

// Whatever happens, even to the process or the machine, `path` has either its
// old contents or all the new ones. An old file's permissions stay, and so does
// a symbolic link to it. A pipe or a device is simply written to.
absl::Status WriteFileAtomically(std::string_view path,
                                 std::string_view contents);

}  // namespace tfn

#endif  // CORE_SERIALIZE_FILE_H_
