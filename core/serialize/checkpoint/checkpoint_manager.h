// Numbered checkpoints, of which the last few are kept.

#ifndef CORE_SERIALIZE_CHECKPOINT_CHECKPOINT_MANAGER_H_
#define CORE_SERIALIZE_CHECKPOINT_CHECKPOINT_MANAGER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/serialize/checkpoint/checkpoint_state.h"
#include "core/tensor/tensor.h"

namespace tfn {

// Writes a checkpoint that holds the save counter, at this prefix.
using CheckpointWriter = absl::FunctionRef<absl::Status(const std::string&)>;

// Adds 1 to the variable `counter`, and writes `stem`-N, where N is `number` or
// else the new count. Returns that prefix. A failure takes the count back.
absl::StatusOr<std::string> WriteNumbered(std::string_view stem,
                                          const Tensor& counter,
                                          std::optional<int64_t> number,
                                          CheckpointWriter write);

// As LatestCheckpoint, but empty if that one is gone.
absl::StatusOr<std::string> LatestExistingCheckpoint(std::string_view folder);

// For one thread at a time. Several may share a folder if their names differ.
class CheckpointManager {
 public:
  // Goes on from earlier managers of that name. Without `max_to_keep`, it
  // removes nothing.
  static absl::StatusOr<CheckpointManager> Open(
      std::string_view folder, std::string_view name,
      std::optional<int64_t> max_to_keep);

  // The prefixes that it manages, oldest first.
  const std::vector<std::string>& checkpoints() const { return kept_; }
  // The one that it saved last, or before that the folder's latest; or empty.
  const std::string& latest() const { return latest_; }

  // As WriteNumbered. It then removes the oldest that are too many.
  absl::StatusOr<std::string> Save(const Tensor& counter,
                                   std::optional<int64_t> number,
                                   CheckpointWriter write);

 private:
  CheckpointSeries series_;
  int64_t max_to_keep_ = 0;
  std::vector<std::string> kept_;
  std::string latest_;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_CHECKPOINT_CHECKPOINT_MANAGER_H_
