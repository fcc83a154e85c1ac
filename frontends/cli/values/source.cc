#include "frontends/cli/values/source.h"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/runtime/inspect/text.h"

namespace tfn::cli {
namespace {

constexpr size_t kMostCharacters = 60;
constexpr size_t kMostNames = 20;

std::string_view NodeOf(std::string_view name) {
  return absl::StripSuffix(name, ":0");
}

}  // namespace

bool IsSameInput(std::string_view a, std::string_view b) {
  return NodeOf(a) == NodeOf(b);
}

std::optional<size_t> FindName(const std::vector<std::string>& names,
                               std::string_view name) {
  std::optional<size_t> found;
  for (size_t i = 0; i < names.size(); ++i) {
    if (IsSameInput(names[i], name)) return i;
    if (absl::EqualsIgnoreCase(NodeOf(names[i]), NodeOf(name))) found = i;
  }
  return found;
}

std::string Shown(std::string_view text) {
  return "`" + Printable(text, kMostCharacters) + "`";
}

std::string Listed(const std::vector<std::string>& names) {
  if (names.empty()) return "none";
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kMostNames); ++i) {
    absl::StrAppend(&text, i > 0 ? ", " : "", Shown(names[i]));
  }
  if (names.size() > kMostNames) {
    absl::StrAppend(&text, " and ", names.size() - kMostNames, " more");
  }
  return text;
}

void Note(std::string_view text) {
  std::cerr << "tracefn: note: " << text << "\n";
}

std::string ExtensionOf(std::string_view path) {
  return absl::AsciiStrToLower(
      std::filesystem::path(path).extension().native());
}

}  // namespace tfn::cli
