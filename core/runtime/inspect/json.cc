#include "core/runtime/inspect/json.h"

#include "nlohmann/json.hpp"

namespace tfn::json {

std::string String(std::string_view text) {
  return nlohmann::json(text).dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true,
                                   nlohmann::json::error_handler_t::replace);
}

std::string Object(const Members& members) {
  const auto append = [](std::string* out, const auto& member) {
    absl::StrAppend(out, String(member.first), ": ", member.second);
  };
  return "{" + absl::StrJoin(members, ", ", append) + "}";
}

}  // namespace tfn::json
