// Nests the text that explains a call.

#ifndef CORE_RUNTIME_INDENTED_H_
#define CORE_RUNTIME_INDENTED_H_

#include <string>
#include <string_view>

#include "absl/strings/str_split.h"

namespace tfn {

// Each line of `text` that is not empty, after `spaces`, and ended.
inline std::string Indented(std::string_view text, size_t spaces) {
  std::string out;
  for (std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    out.append(spaces, ' ').append(line).push_back('\n');
  }
  return out;
}

}  // namespace tfn

#endif  // CORE_RUNTIME_INDENTED_H_
