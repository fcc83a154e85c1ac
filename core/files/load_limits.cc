#include "core/files/load_limits.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

struct Limit {
  std::string_view name;
  int64_t LoadLimits::* field;
  int64_t most;
};

// Beyond any memory, and small enough that sums and multiples fit.
constexpr int64_t kBoundless = int64_t{1} << 50;

constexpr Limit kLimits[] = {
    {"max_expanded_bytes", &LoadLimits::max_expanded_bytes, kBoundless},
    {"max_file_bytes", &LoadLimits::max_file_bytes, kBoundless},
    // As deep as any Graph may nest.
    {"max_nesting", &LoadLimits::max_nesting, 500},
    {"max_nodes", &LoadLimits::max_nodes, 1'000'000'000},
    {"max_rank", &LoadLimits::max_rank, kMaxRank},
};

}  // namespace

absl::StatusOr<LoadLimits> LoadLimits::With(
    const std::map<std::string, int64_t>& changes) {
  LoadLimits limits;
  for (const auto& [name, value] : changes) {
    const Limit* const limit = std::ranges::find(kLimits, name, &Limit::name);
    if (limit == std::end(kLimits)) {
      const auto add_name = [](std::string* out, const Limit& each) {
        *out += each.name;
      };
      return ValueError("there is no limit `", absl::CHexEscape(name),
                        "`. There are ",
                        absl::StrJoin(kLimits, ", ", add_name));
    }
    if (value < 0 || value > limit->most) {
      return ValueError("the limit ", name, " must be from 0 to ", limit->most,
                        ", but is ", value);
    }
    limits.*limit->field = value;
  }
  return limits;
}

LoadLimits LoadLimits::Widest() {
  LoadLimits limits;
  for (const Limit& limit : kLimits) limits.*limit.field = limit.most;
  return limits;
}

absl::Status PastLimit(std::string_view what, std::string_view name,
                       int64_t limit) {
  return absl::ResourceExhaustedError(
      absl::StrCat(what, ", which passes the limit ", name, " = ", limit));
}

absl::Status CheckFileSize(int64_t bytes, const LoadLimits& limits) {
  if (bytes <= limits.max_file_bytes) return absl::OkStatus();
  return PastLimit(absl::StrCat("it has ", bytes, " bytes"), "max_file_bytes",
                   limits.max_file_bytes);
}

absl::Status CheckRank(int64_t rank, const LoadLimits& limits) {
  if (rank <= limits.max_rank) return absl::OkStatus();
  return PastLimit(absl::StrCat("a tensor has rank ", rank), "max_rank",
                   limits.max_rank);
}

}  // namespace tfn
