#include "core/tensor/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tfn {

std::vector<std::string> CgroupFolders(std::string_view controller,
                                       const std::string& membership,
                                       const std::string& root) {
  std::vector<std::string> folders;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    // Version 2 has one hierarchy, which names no controllers.
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && std::ranges::count(controllers, controller) == 0)
      continue;
    std::string folder =
        fields[1].empty() ? root : absl::StrCat(root, "/", controller);
    folders.push_back(folder);
    for (auto part : absl::StrSplit(fields[2], '/', absl::SkipEmpty())) {
      absl::StrAppend(&folder, "/", part);
      folders.push_back(folder);
    }
  }
  return folders;
}

size_t MemoryAllowedBy(const std::vector<std::string>& folders, size_t memory,
                       size_t swap) {
  const auto least = [&](const char* file, size_t bytes) {
    for (const std::string& folder : folders) {
      if (size_t most = 0; std::ifstream(folder + file) >> most)
        bytes = std::min(bytes, most);
    }
    return bytes;
  };
  // Version 2 limits the swap apart, and version 1 the sum of the two.
  memory = least("/memory.max", least("/memory.limit_in_bytes", memory));
  return least("/memory.memsw.limit_in_bytes",
               memory + least("/memory.swap.max", swap));
}

}  // namespace tfn
