// Reads and writes files. Each error names the path.

#ifndef CORE_FILES_FILE_H_
#define CORE_FILES_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/files/load_limits.h"

namespace tfn {

// Of a regular file, or of a pipe that something writes to. A device might
// never end, and is refused.
absl::StatusOr<std::string> ReadFile(std::string_view path,
                                     const LoadLimits& limits = {});

// A regular file, read in parts. The files in a model's folder are opened so,
// as a pipe or a device there could keep the reader waiting for ever.
class InputFile {
 public:
  static absl::StatusOr<std::unique_ptr<InputFile>> Open(std::string_view path);
  virtual ~InputFile() = default;

  virtual int64_t size() const = 0;
  virtual absl::Status Read(int64_t offset, int64_t count, char* to) const = 0;
  virtual absl::StatusOr<std::string> ReadAll(
      const LoadLimits& limits) const = 0;
  // Whether its path still leads to it. It can be read either way.
  virtual bool IsStillThere() const = 0;
};

absl::StatusOr<std::string> ReadRegularFile(std::string_view path,
                                            const LoadLimits& limits);
// Up to `count` bytes of a regular file.
absl::StatusOr<std::string> ReadStart(std::string_view path, int64_t count);

// Even after a crash or a power cut, `path` has either its
// old contents or all the new ones. An old file's permissions stay, and so does
// a symbolic link to it. A pipe or a device is simply written to.
absl::Status WriteFileAtomically(std::string_view path,
                                 std::string_view contents);
// Creates a new file, and syncs it to disk.
// Errors name `purpose` in place of `path`, if that is given.
absl::Status WriteNewFile(const std::string& path,
                          absl::Span<const std::string_view> pieces,
                          std::string_view purpose = {});

// "." for a bare name.
std::string FolderOf(std::string_view path);
absl::Status MakeParentFolders(std::string_view path);
// Flushes a file's bytes, or a folder's entries, to disk where that is
// possible.
void Sync(const std::string& path);

// Refuses an empty path, and one that the system would truncate.
absl::Status CheckPath(std::string_view path);
// "cannot `verb` `path`", and why.
absl::Status FileError(std::string_view verb, std::string_view path,
                       std::error_code error);

}  // namespace tfn

#endif  // CORE_FILES_FILE_H_
