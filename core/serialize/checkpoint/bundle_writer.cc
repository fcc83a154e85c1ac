#include <deque>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_format.h"
#include "core/files/draft.h"
#include "core/files/file.h"
#include "core/files/lock.h"
#include "core/serialize/checkpoint/bundle.h"
#include "core/serialize/wire/coding.h"
#include "core/serialize/wire/saved_model.pb.h"
#include "core/serialize/wire/table.h"
#include "core/serialize/wire/tensor_proto.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;

// All the tensors, as the first shard.
class Contents {
 public:
  explicit Contents(const std::map<std::string, Tensor>& tensors) {
    int64_t offset = 0;
    for (const auto& [key, tensor] : tensors) {
      absl::crc32c_t crc;
      if (tensor.dtype() == DType::kString) {
        crc = PackStrings(tensor.elements<std::string>(),
                          strings_.emplace_back());
        pieces_.emplace_back(strings_.back());
      } else {
        crc = absl::ComputeCrc32c(pieces_.emplace_back(
            static_cast<const char*>(tensor.raw()), tensor.bytes()));
      }
      wire::BundleEntry entry;
      entry.set_dtype(EncodeDType(tensor.dtype()));
      EncodeShape(tensor.shape(), *entry.mutable_shape());
      entry.set_offset(offset);
      entry.set_size(std::ssize(pieces_.back()));
      entry.set_crc32c(Masked(crc));
      offset += entry.size();
      table_[key] = entry.SerializeAsString();
    }
  }

  absl::Span<const std::string_view> shard() const { return pieces_; }

  std::string Index(int num_shards) {
    wire::BundleHeader header;
    header.set_num_shards(num_shards);
    header.mutable_version()->set_producer(1);
    table_[""] = header.SerializeAsString();
    return EncodeTable(table_);
  }

 private:
  std::deque<std::string> strings_;
  std::vector<std::string_view> pieces_;
  Table table_;
};

// That of the bundle at `prefix`; 0 if there is none that can be read.
int CountShards(std::string_view prefix) {
  std::error_code error;
  if (!fs::exists(IndexPath(prefix), error)) return 0;
  const absl::StatusOr<std::unique_ptr<Bundle>> bundle = Bundle::Open(prefix);
  return bundle.ok() ? (*bundle)->num_shards() : 0;
}

// A killed save may leave the second shard without the first.
void RemoveShards(std::string_view prefix, int count) {
  std::error_code error;
  for (int shard = 0; shard < count; ++shard) {
    if (!fs::remove(ShardPath(prefix, shard, count), error) && shard > 0) break;
  }
}

// Publishes the draft's "shard" and empty ones after it, under names that the
// present index does not use, and then its `index`.
absl::Status Commit(const Draft& draft, std::string_view index,
                    std::string_view prefix, int count) {
  absl::Status status = draft.Move("shard", ShardPath(prefix, 0, count));
  for (int shard = 1; shard < count && status.ok(); ++shard) {
    status = draft.Write("empty", {});
    if (status.ok())
      status = draft.Move("empty", ShardPath(prefix, shard, count));
  }
  // An index must not give way before the new shards are on the disk. Without
  // one, the wait would only give a kill time to leave a stray shard.
  std::error_code error;
  if (fs::exists(IndexPath(prefix), error)) Sync(FolderOf(prefix));
  if (status.ok()) status = draft.Publish(index, IndexPath(prefix));
  if (!status.ok()) RemoveShards(prefix, count);
  return status;
}

}  // namespace

std::string IndexPath(std::string_view prefix) {
  return absl::StrCat(prefix, ".index");
}

std::string ShardPath(std::string_view prefix, int shard, int count) {
  return absl::StrFormat("%s.data-%05d-of-%05d", prefix, shard, count);
}

absl::Status WriteBundle(std::string_view prefix,
                         const std::map<std::string, Tensor>& tensors) {
  TFN_RETURN_IF_ERROR(MakeParentFolders(prefix));
  Contents contents(tensors);
  TFN_ASSIGN_OR_RETURN(const auto draft, Draft::In(FolderOf(prefix), prefix));
  TFN_RETURN_IF_ERROR(draft->Write("shard", contents.shard()));
  TFN_RETURN_IF_ERROR(draft->Write("index", {contents.Index(1)}));

  FileLock lock;
  TFN_RETURN_IF_ERROR(lock.Take(IndexPath(prefix)));
  const int old_count = CountShards(prefix);
  if (old_count != 1) {
    TFN_RETURN_IF_ERROR(Commit(*draft, "index", prefix, 1));
    for (const int count : {old_count, 2}) RemoveShards(prefix, count);
    return absl::OkStatus();
  }
  // Two files cannot be replaced at once, but a shard's name has the number of
  // shards in it. So the bundle is first one of two shards. Once that is so the
  // save has succeeded, and the rest only gives it its usual names.
  const std::string usual = ShardPath(prefix, 0, 1);
  KeepPermissions(usual, draft->PathOf("shard"));
  TFN_RETURN_IF_ERROR(draft->Write("index of two", {contents.Index(2)}));
  TFN_RETURN_IF_ERROR(Commit(*draft, "index of two", prefix, 2));
  const std::string interim = ShardPath(prefix, 0, 2);
  std::error_code error;
  fs::remove(usual, error);
  fs::create_hard_link(interim, draft->PathOf("shard"), error);
  if (error && !draft->Write("shard", contents.shard()).ok()) {
    return absl::OkStatus();
  }
  KeepPermissions(interim, draft->PathOf("shard"));
  if (Commit(*draft, "index", prefix, 1).ok()) RemoveShards(prefix, 2);
  return absl::OkStatus();
}

absl::Status RemoveBundle(std::string_view prefix) {
  TFN_RETURN_IF_ERROR(CheckPath(prefix));
  FileLock lock;
  // A disk that has no room for the lock needs the removal all the more.
  const absl::Status locked = lock.Take(IndexPath(prefix));
  if (absl::IsNotFound(locked)) return absl::OkStatus();
  if (!absl::IsResourceExhausted(locked)) TFN_RETURN_IF_ERROR(locked);
  const int old_count = CountShards(prefix);
  std::error_code error;
  fs::remove(IndexPath(prefix), error);
  if (error) return FileError("remove", IndexPath(prefix), error);
  for (const int count : {old_count, 1, 2}) RemoveShards(prefix, count);
  return absl::OkStatus();
}

}  // namespace tfn
