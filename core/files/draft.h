// A staging folder for files that will replace others.

#ifndef CORE_FILES_DRAFT_H_
#define CORE_FILES_DRAFT_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/files/lock.h"

namespace tfn {

// A hidden folder, which is removed with all that is then in it. It is locked
// while its writer lives, so one that a killed writer left can be told apart.
class Draft {
 public:
  // Makes one in `folder`, after RemoveAbandonedDrafts. Errors name `purpose`,
  // the path that the user asked to write.
  static absl::StatusOr<std::unique_ptr<Draft>> In(const std::string& folder,
                                                   std::string_view purpose);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  // `name` is any but "lock".
  std::string PathOf(std::string_view name) const;

  // See WriteNewFile.
  absl::Status Write(std::string_view name,
                     absl::Span<const std::string_view> pieces) const;
  // Moves a file to `path` in one step. See KeepPermissions.
  absl::Status Move(std::string_view name, const std::string& path) const;
  // Moves it, and syncs so that the move survives a power cut.
  absl::Status Publish(std::string_view name, const std::string& path) const;

 private:
  explicit Draft(std::string_view purpose) : purpose_(purpose) {}

  const std::string purpose_;
  std::string path_;
  FileLock lock_;
};

struct FileContents {
  std::string_view path;
  std::string_view bytes;
};

// As WriteFileAtomically for each, but no file is replaced until all of them
// have been written in full.
absl::Status WriteFilesAtomically(absl::Span<const FileContents> files);

// Removes the drafts and locks in `folder` whose writers are dead.
void RemoveAbandonedDrafts(const std::string& folder);

// Gives the file `fresh` the permissions of `old`, if that is a file.
void KeepPermissions(const std::string& old, const std::string& fresh);

}  // namespace tfn

#endif  // CORE_FILES_DRAFT_H_
