// How the core makes and passes on errors.

#ifndef CORE_TENSOR_STATUS_H_
#define CORE_TENSOR_STATUS_H_

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define TFN_RETURN_IF_ERROR(expression)                             \
  do {                                                              \
    if (absl::Status tfn_failure = (expression); !tfn_failure.ok()) \
        [[unlikely]] {                                              \
      return tfn_failure;                                           \
    }                                                               \
  } while (false)

#define TFN_ASSIGN_OR_RETURN(target, expression) \
  TFN_ASSIGN_OR_RETURN_AS(TFN_JOIN(tfn_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TFN_ASSIGN_OR_RETURN_AS(result, target, expression) \
  auto result = (expression);                               \
  if (!result.ok()) [[unlikely]]                            \
    return std::move(result).status();                      \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define TFN_JOIN(a, b) TFN_JOIN_EXPANDED(a, b)
#define TFN_JOIN_EXPANDED(a, b) a##b

namespace tfn {

template <typename... Parts>
[[gnu::cold]] absl::Status InvalidArgument(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

template <typename... Parts>
[[gnu::cold]] absl::Status FailedPrecondition(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

template <typename... Parts>
[[gnu::cold]] absl::Status Unimplemented(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// Which of Python's own exceptions TensorFlow raises for a mistake that is
// found before anything runs. Other frontends see only the status code.
enum class Mistake : char { kNone = 0, kType = 't', kValue = 'v' };

absl::Status WithMistake(absl::Status status, Mistake mistake);
Mistake MistakeOf(const absl::Status& status);

template <typename... Parts>
[[gnu::cold]] absl::Status TypeError(const Parts&... parts) {
  return WithMistake(InvalidArgument(parts...), Mistake::kType);
}

template <typename... Parts>
[[gnu::cold]] absl::Status ValueError(const Parts&... parts) {
  return WithMistake(InvalidArgument(parts...), Mistake::kValue);
}

// `status` with "`context`: " before its message. Keeps the payloads.
absl::Status Prefixed(std::string_view context, const absl::Status& status);

}  // namespace tfn

#endif  // CORE_TENSOR_STATUS_H_
