#include "core/files/pinned_file.h"

#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <utility>

#include "core/files/descriptor.h"
#include "core/files/draft.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;

size_t MappedBytes(const struct stat& about) {
  return std::max<size_t>(about.st_size, 1);
}

bool HaveSameBytes(const std::string& first, const std::string& second) {
  const auto a = InputFile::Open(first);
  const auto b = InputFile::Open(second);
  if (!a.ok() || !b.ok() || (*a)->size() != (*b)->size()) return false;
  constexpr int64_t kChunk = 1 << 16;
  std::string ours(kChunk, '\0');
  std::string theirs(kChunk, '\0');
  for (int64_t at = 0; at < (*a)->size(); at += kChunk) {
    const int64_t count = std::min(kChunk, (*a)->size() - at);
    if (!(*a)->Read(at, count, ours.data()).ok() ||
        !(*b)->Read(at, count, theirs.data()).ok() || ours != theirs) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::unique_ptr<PinnedFile> PinnedFile::Pin(const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return nullptr;
  const Descriptor file(path.c_str(), O_RDONLY | O_NONBLOCK);
  struct stat about = {};
  if (!file.ok() || fstat(file.get(), &about) != 0) return nullptr;
  void* const bytes =
      mmap(nullptr, MappedBytes(about), PROT_READ, MAP_SHARED, file.get(), 0);
  if (bytes == MAP_FAILED) return nullptr;
  return std::unique_ptr<PinnedFile>(new PinnedFile(path, about, bytes));
}

PinnedFile::PinnedFile(std::string path, const struct stat& about, void* bytes)
    : path_(std::move(path)), about_(about), bytes_(bytes) {}

PinnedFile::~PinnedFile() { munmap(bytes_, MappedBytes(about_)); }

absl::StatusOr<std::string> PinnedFile::Path() {
  if (LeadsTo(path_, about_)) return path_;
  const std::string name = "copy/" + fs::path(path_).filename().native();
  const std::scoped_lock lock(mutex_);
  if (draft_ == nullptr) {
    const std::string purpose = "a copy of the earlier " + path_;
    std::error_code error;
    const fs::path temporary = fs::temp_directory_path(error);
    if (error) return FileError("write", purpose, error);
    TFN_ASSIGN_OR_RETURN(auto draft, Draft::In(temporary, purpose));
    TFN_RETURN_IF_ERROR(MakeParentFolders(draft->PathOf(name)));
    // Only the system reads the mapping, so a file that someone has cut short
    // gives an error, and no signal.
    const std::string_view bytes(static_cast<char*>(bytes_), about_.st_size);
    TFN_RETURN_IF_ERROR(draft->Write(name, {bytes}));
    draft_ = std::move(draft);
  }
  const std::string copy = draft_->PathOf(name);
  return HaveSameBytes(copy, path_) ? path_ : copy;
}

}  // namespace tfn
