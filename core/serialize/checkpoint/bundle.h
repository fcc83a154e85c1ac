// The named tensors of a checkpoint. `prefix`.index lists them, and their bytes
// are in shards like `prefix`.data-00000-of-00001. In the oldest form, of
// TensorFlow 1, the one file `prefix` has it all.

#ifndef CORE_SERIALIZE_CHECKPOINT_BUNDLE_H_
#define CORE_SERIALIZE_CHECKPOINT_BUNDLE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/files/load_limits.h"
#include "core/tensor/tensor.h"

namespace tfn {

class InputFile;

// Not thread-safe. Damage is a DATA_LOSS.
class Bundle {
 public:
  // A part of a tensor. A length of -1 is the whole axis.
  struct Block {
    Dims starts;
    Dims lengths;
  };
  struct Entry {
    int dtype = 0;  // TensorFlow's number, which may be none of ours.
    Dims shape;
    int shard = 0;
    int64_t offset = 0;
    int64_t size = 0;
    uint32_t checksum = 0;
    std::vector<Block> blocks;  // If it is stored in parts.
    Tensor value;               // Only if the bundle is a single file.
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  // Reads just the index, and opens the shards that go with it. A later save
  // to `prefix` does not change what it gives.
  static absl::StatusOr<std::unique_ptr<Bundle>> Open(
      std::string_view prefix, const LoadLimits& limits = {});
  // From the bytes of its files. Opens none. `index` may be a single file.
  static absl::StatusOr<std::unique_ptr<Bundle>> Parse(
      std::string_view index, std::vector<std::string> shards,
      const LoadLimits& limits = {});
  Bundle(const Bundle&) = delete;
  Bundle& operator=(const Bundle&) = delete;
  ~Bundle();

  const Entries& entries() const { return entries_; }
  const LoadLimits& limits() const { return limits_; }
  int num_shards() const { return num_shards_; }

  // Verifies the checksum. Allocates in proportion to the bytes that are there.
  absl::StatusOr<Tensor> Read(std::string_view key);
  // The part that TensorFlow 1 describes like "4 6 0,2:-", which is the first
  // two rows of a 4 x 6 tensor. An empty `part` is the whole.
  absl::StatusOr<Tensor> ReadPart(std::string_view key, std::string_view part);

 private:
  explicit Bundle(const LoadLimits& limits);

  static absl::StatusOr<std::unique_ptr<Bundle>> OpenWithoutIndex(
      std::string_view prefix, const LoadLimits& limits,
      const absl::Status& no_index);
  // The key under which one part of a tensor is stored.
  static std::string BlockKey(std::string_view name, const Block& block);

  absl::Status ReadIndex(std::string_view index);
  absl::Status ReadSingleFile(const std::map<std::string, std::string>& table);
  absl::StatusOr<int64_t> ShardSize(int shard);
  absl::Status ReadBytes(const Entry& entry, char* to);
  absl::StatusOr<Tensor> ReadWhole(const Entry& entry);
  absl::StatusOr<Tensor> ReadBlocks(std::string_view key, const Entry& entry);

  const LoadLimits limits_;
  std::string prefix_;  // Empty if the shards are in `shards_`.
  std::vector<std::string> shards_;
  std::map<int, std::unique_ptr<InputFile>> files_;
  int num_shards_ = 0;
  Entries entries_;
  Entries parts_;  // Of the tensors that are stored in parts.
  // The tensor that ReadPart last cut up.
  std::string last_key_;
  Tensor last_;
};

// For tensors on the host. The same ones give the same bytes. Even after a
// crash, `prefix` has all the old tensors or all the new ones. Writers of one
// prefix take turns.
absl::Status WriteBundle(std::string_view prefix,
                         const std::map<std::string, Tensor>& tensors);

// Removes the index and then the shards. It is no error if there are none.
absl::Status RemoveBundle(std::string_view prefix);

std::string IndexPath(std::string_view prefix);
std::string ShardPath(std::string_view prefix, int shard, int count);

}  // namespace tfn

#endif  // CORE_SERIALIZE_CHECKPOINT_BUNDLE_H_
