#include "core/serialize/import/file_gradient.h"

#include "core/tensor/status.h"

namespace tfn {

absl::Status UnsavedGradientError() {
  return Unimplemented(
      "the file does not hold it. A rule that calls host code, for one, cannot "
      "be saved. Differentiate the original function instead.");
}

absl::StatusOr<FileGradient> FileGradient::WithRoles(std::string_view function,
                                                     std::string_view roles) {
  using enum InputRole;
  const auto take = [&](InputRole role) {
    const bool is_next = roles.starts_with(static_cast<char>(role));
    if (is_next) roles.remove_prefix(1);
    return is_next;
  };
  FileGradient gradient = {.function = function};
  while (take(kResult)) gradient.gives.push_back(false);
  gradient.results = gradient.gives.size();
  while (true) {
    const bool gives = take(kTarget);
    if (!gives && !take(kTargetWithoutGradient)) break;
    gradient.gives.push_back(gives);
  }
  while (take(kBound)) gradient.bound.emplace_back();
  if (roles.empty()) return gradient;
  return InvalidArgument("the roles of its inputs are damaged");
}

}  // namespace tfn
