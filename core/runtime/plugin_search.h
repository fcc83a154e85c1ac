// Where plugins are looked for.

#ifndef CORE_RUNTIME_PLUGIN_SEARCH_H_
#define CORE_RUNTIME_PLUGIN_SEARCH_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace tfn::runtime {

struct PluginSearch {
  std::vector<std::string> folders;
  std::vector<std::string> files;  // By folder, and then by name.
  std::vector<absl::Status> problems;
};

// Looks for libtracefn_*.so in the folders of TRACEFN_PLUGIN_PATH, and beside
// this library. Of files with one name, the first hides the others. A relative
// folder is refused, as it would make the working directory a source of code.
PluginSearch SearchForPlugins();

// The device type that a file's name suggests: "CPU" for libtracefn_xnnpack.so
// and "FOO" for libtracefn_foo.so.
std::string LikelyDeviceType(std::string_view path);

}  // namespace tfn::runtime

#endif  // CORE_RUNTIME_PLUGIN_SEARCH_H_
