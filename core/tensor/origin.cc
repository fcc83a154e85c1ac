#include "core/tensor/origin.h"

#include <mutex>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/threads/mutex.h"

namespace tfn {

SourceLine SourceLine::Interned(std::string_view file, int line) {
  static Mutex mutex;
  static auto* const files = new std::set<std::string, std::less<>>;
  const std::scoped_lock lock(mutex);
  auto found = files->find(file);
  if (found == files->end()) found = files->emplace(file).first;
  return {found->c_str(), line};
}

std::string SourceLine::ToString() const {
  if (file == nullptr) return "";
  return line == 0 ? file : absl::StrCat(file, ":", line);
}

std::string Origin::ToString() const {
  std::string text = source.ToString();
  absl::StrAppend(&text, text.empty() ? "" : ": ", op);
  if (!name.empty()) absl::StrAppend(&text, " `", name, "`");
  return text;
}

}  // namespace tfn
