#include "core/runtime/plugin_search.h"

#include <dirent.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/tensor/status.h"

namespace tfn::runtime {
namespace {

constexpr std::string_view kPrefix = "libtracefn_";
constexpr std::string_view kSuffix = ".so";

std::string FolderOf(const std::string& file) {
  return file.substr(0, std::max<size_t>(file.rfind('/'), 1));
}

// Empty if there is no such file.
std::string RealPath(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> real(
      realpath(path.c_str(), nullptr), &std::free);
  return real != nullptr ? real.get() : "";
}

// The folder that this code was loaded from, and the one it really is in, which
// differ where it was reached through a link.
std::vector<std::string> FindOwnFolders() {
  Dl_info info{};
  link_map* map = nullptr;
  const bool in_library =
      dladdr1(&kPrefix, &info, reinterpret_cast<void**>(&map),
              RTLD_DL_LINKMAP) != 0 &&
      map->l_name[0] != '\0';
  const char* const loaded =
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's own interface.
      in_library ? map->l_name : reinterpret_cast<char*>(getauxval(AT_EXECFN));
  const std::string real = RealPath(in_library ? loaded : "/proc/self/exe");
  if (real.empty()) return {};
  std::vector<std::string> folders;
  if (loaded != nullptr && std::strchr(loaded, '/') != nullptr &&
      RealPath(loaded) == real) {
    folders.push_back(RealPath(FolderOf(loaded)));
  }
  folders.push_back(FolderOf(real));
  return folders;
}

// Found at load time, as a relative path means nothing after a chdir. Never
// freed, so that threads may search while the process exits.
const std::vector<std::string>& OwnFolders() {
  static const auto* const folders = new std::vector(FindOwnFolders());
  return *folders;
}
[[gnu::constructor]] void FindOwnFoldersEarly() { OwnFolders(); }

std::set<std::string> PluginsIn(const std::string& folder) {
  std::set<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> dir(opendir(folder.c_str()),
                                                &closedir);
  if (dir == nullptr) return names;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
  while (const dirent* entry = readdir(dir.get())) {
    const std::string_view name = entry->d_name;
    if (name.starts_with(kPrefix) && name.ends_with(kSuffix)) {
      names.emplace(name);
    }
  }
  return names;
}

}  // namespace

PluginSearch SearchForPlugins() {
  PluginSearch search;
  std::set<std::string> seen;
  const auto look_in = [&](const std::string& folder) {
    if (std::ranges::count(search.folders, folder) > 0) return;
    search.folders.push_back(folder);
    for (const std::string& name : PluginsIn(folder)) {
      if (seen.insert(name).second) {
        search.files.push_back(absl::StrCat(folder, "/", name));
      }
    }
  };
  const char* const path = secure_getenv("TRACEFN_PLUGIN_PATH");
  for (std::string_view folder :
       absl::StrSplit(path != nullptr ? path : "", ':', absl::SkipEmpty())) {
    if (folder.starts_with('/')) {
      look_in(std::string(folder));
    } else {
      search.problems.push_back(InvalidArgument(
          "TRACEFN_PLUGIN_PATH has the relative folder \"", folder,
          "\", which is not searched. Give its "
          "absolute path."));
    }
  }
  for (const std::string& folder : OwnFolders()) look_in(folder);
  return search;
}

std::string LikelyDeviceType(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  name = absl::StripSuffix(absl::StripPrefix(name, kPrefix), kSuffix);
  if (name == "xnnpack") return "CPU";
  if (name == "vulkan") return "GPU";
  return absl::AsciiStrToUpper(name);
}

}  // namespace tfn::runtime
