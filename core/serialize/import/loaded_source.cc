#include "core/serialize/import/loaded_source.h"

#include "absl/strings/str_cat.h"
#include "core/tensor/status.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

constexpr std::string_view kStart = "in the loaded `";

}  // namespace

SourceLine SourceOfLoaded(std::string_view function) {
  // The text is kept for ever, and a file decides the name.
  constexpr size_t kLongestName = 200;
  if (OriginScope::CurrentSource().file == nullptr) return {};
  return SourceLine::Interned(
      absl::StrCat(kStart, function.substr(0, kLongestName), "`"), 0);
}

absl::Status WithLineOfCall(const absl::Status& status) {
  if (!status.message().starts_with(kStart)) return status;
  return Prefixed(OriginScope::CurrentSource().ToString(), status);
}

}  // namespace tfn
