// Writes JSON. Each function gives the text of one value.

#ifndef CORE_RUNTIME_INSPECT_JSON_H_
#define CORE_RUNTIME_INSPECT_JSON_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tfn::json {

// Bytes that are not UTF-8 become U+FFFD.
std::string String(std::string_view text);

// `format` gives the JSON of each element.
template <typename Range, typename Format>
std::string Array(const Range& range, const Format& format) {
  const auto append = [&](std::string* out, const auto& element) {
    absl::StrAppend(out, format(element));
  };
  return "[" + absl::StrJoin(range, ", ", append) + "]";
}

using Members = std::vector<std::pair<std::string_view, std::string>>;
std::string Object(const Members& members);

}  // namespace tfn::json

#endif  // CORE_RUNTIME_INSPECT_JSON_H_
