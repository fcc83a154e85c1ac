// Limits on the memory and work that loading a file may take. Exceeding one is
// a RESOURCE_EXHAUSTED error that names it, raised before the work is done.

#ifndef CORE_FILES_LOAD_LIMITS_H_
#define CORE_FILES_LOAD_LIMITS_H_

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/tensor/shape.h"

namespace tfn {

// The limit of Protocol Buffers.
inline constexpr int64_t kMaxMessageBytes = std::numeric_limits<int32_t>::max();

struct LoadLimits {
  // The defaults, with these overrides. A wrong name or number is an error that
  // lists the right ones.
  static absl::StatusOr<LoadLimits> With(
      const std::map<std::string, int64_t>& changes);
  static LoadLimits Widest();  // For what this process wrote, or trusts.

  // Of a file that is read whole, as all are but a checkpoint's tensors.
  int64_t max_file_bytes = kMaxMessageBytes;
  // How many bytes a file may expand to beyond those that it stores: a constant
  // of any size takes a few bytes to declare, and an archive may be compressed.
  int64_t max_expanded_bytes = int64_t{1} << 30;
  // A function's nodes count for each call of it, and a node with very many
  // inputs, outputs or attributes counts as several.
  int64_t max_nodes = 1'000'000;
  int64_t max_nesting = 100;  // Of calls, branches and loops.
  int64_t max_rank = kMaxRank;
};

// "`what`, which passes the limit `name` = `limit`".
absl::Status PastLimit(std::string_view what, std::string_view name,
                       int64_t limit);
absl::Status CheckFileSize(int64_t bytes, const LoadLimits& limits);
absl::Status CheckRank(int64_t rank, const LoadLimits& limits);

}  // namespace tfn

#endif  // CORE_FILES_LOAD_LIMITS_H_
