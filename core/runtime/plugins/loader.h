// Opens a plugin's file and checks what it offers.

#ifndef CORE_RUNTIME_PLUGINS_LOADER_H_
#define CORE_RUNTIME_PLUGINS_LOADER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/plugin/abi.h"

namespace tfn::plugin {

struct Offer {
  // Of this host's size: null where the plugin's own table is shorter.
  tfn_plugin table{};
  std::vector<tfn_device_info> devices;  // At least one.
};

// Returns the same handle for each path to one file, which is never unloaded.
// `path` is absolute.
absl::StatusOr<void*> OpenLibrary(const std::string& path);

// Call this once for each library. `host` must live as long as the process.
absl::StatusOr<Offer> InitPlugin(void* library, const tfn_host& host);

}  // namespace tfn::plugin

#endif  // CORE_RUNTIME_PLUGINS_LOADER_H_
