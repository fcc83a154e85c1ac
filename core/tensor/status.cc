#include "core/tensor/status.h"

#include <string>
#include <string_view>

#include "absl/strings/cord.h"

namespace tfn {
namespace {
constexpr std::string_view kMistakePayload = "tracefn/mistake";
}  // namespace

absl::Status WithMistake(absl::Status status, Mistake mistake) {
  status.SetPayload(kMistakePayload,
                    absl::Cord(std::string(1, static_cast<char>(mistake))));
  return status;
}

Mistake MistakeOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kMistakePayload);
  return payload ? static_cast<Mistake>((*payload)[0]) : Mistake::kNone;
}

absl::Status Prefixed(std::string_view context, const absl::Status& status) {
  if (status.ok() || context.empty()) return status;
  absl::Status result(status.code(),
                      absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload([&](std::string_view key, const absl::Cord& payload) {
    result.SetPayload(key, payload);
  });
  return result;
}

}  // namespace tfn
