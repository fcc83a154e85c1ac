#include "core/serialize/checkpoint/checkpoint_manager.h"

#include <filesystem>
#include <limits>
#include <system_error>

#include "core/ops/state/effects.h"
#include "core/serialize/checkpoint/bundle.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"
#include "core/tensor/variable.h"

namespace tfn {

namespace fs = std::filesystem;

absl::StatusOr<std::string> WriteNumbered(std::string_view stem,
                                          const Tensor& counter,
                                          std::optional<int64_t> number,
                                          CheckpointWriter write) {
  TFN_ASSIGN_OR_RETURN(const Variable* const variable,
                       counter.checked_object<Variable>());
  if (!IsInteger(variable->dtype()) || variable->shape().rank() != 0) {
    return TypeError("`save_counter` must be one integer, but is ",
                     variable->dtype(), variable->shape());
  }
  const Value handle = counter;
  const Value one = Constant(variable->dtype(), 1);
  TFN_RETURN_IF_ERROR(AssignAddVariable(handle, one).status());
  const auto write_next = [&]() -> absl::StatusOr<std::string> {
    TFN_ASSIGN_OR_RETURN(const Tensor count, ReadVariable(handle).ToHost());
    std::string prefix =
        absl::StrCat(stem, "-", number.value_or(IntAt(count, 0)));
    TFN_RETURN_IF_ERROR(write(prefix));
    return prefix;
  };
  absl::StatusOr<std::string> prefix = write_next();
  if (!prefix.ok()) AssignSubVariable(handle, one);
  return prefix;
}

absl::StatusOr<std::string> LatestExistingCheckpoint(std::string_view folder) {
  // A manager may save another and remove this one between the two looks.
  for (std::string missing;;) {
    TFN_ASSIGN_OR_RETURN(std::string latest, LatestCheckpoint(folder));
    if (latest == missing) return "";
    std::error_code ignored;
    if (fs::exists(IndexPath(latest), ignored) ||
        fs::is_regular_file(latest, ignored)) {
      return latest;
    }
    missing = std::move(latest);
  }
}

absl::StatusOr<CheckpointManager> CheckpointManager::Open(
    std::string_view folder, std::string_view name,
    std::optional<int64_t> max_to_keep) {
  if (max_to_keep && *max_to_keep <= 0) {
    return ValueError("`max_to_keep` must be above 0, or None, but is ",
                      *max_to_keep);
  }
  CheckpointManager self;
  self.series_ = {std::string(folder), fs::path(folder) / name};
  self.max_to_keep_ = max_to_keep.value_or(std::numeric_limits<int64_t>::max());
  TFN_ASSIGN_OR_RETURN(self.kept_, self.series_.Read());
  TFN_ASSIGN_OR_RETURN(self.latest_, LatestCheckpoint(folder));
  if (self.latest_.empty() && !self.kept_.empty()) {
    self.latest_ = self.kept_.back();
  }
  return self;
}

absl::StatusOr<std::string> CheckpointManager::Save(
    const Tensor& counter, std::optional<int64_t> number,
    CheckpointWriter write) {
  TFN_ASSIGN_OR_RETURN(std::string prefix,
                       WriteNumbered(series_.stem, counter, number, write));
  TFN_ASSIGN_OR_RETURN(kept_, series_.Add(kept_, prefix, max_to_keep_));
  latest_ = prefix;
  return prefix;
}

}  // namespace tfn
