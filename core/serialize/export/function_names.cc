#include "core/serialize/export/function_names.h"

#include <algorithm>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/files/load_limits.h"
#include "core/serialize/wire/coding.h"

namespace tfn {

std::string FunctionNames::For(std::string_view stem,
                               const wire::FunctionDef& function) {
  // A function that is too large has no bytes, and its file is refused.
  const bool fits =
      std::cmp_less_equal(function.ByteSizeLong(), kMaxMessageBytes);
  const absl::crc32c_t checksum = absl::ExtendCrc32c(
      absl::crc32c_t{seed_}, fits ? function.SerializeAsString() : "");
  uint32_t& copy = copies_[static_cast<uint32_t>(checksum)];
  uint32_t number = 0;
  do {
    number = static_cast<uint32_t>(absl::ExtendCrc32c(checksum, BytesOf(copy)));
    ++copy;
  } while (!taken_.insert(number).second);
  std::string name = absl::StrCat("__inference_", stem, "_", number);
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

}  // namespace tfn
