// Finds devices by name, loading plugins as needed. Thread-safe.

#ifndef CORE_RUNTIME_DEVICES_H_
#define CORE_RUNTIME_DEVICES_H_

#include <atomic>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/runtime/device.h"

namespace tfn {

// /device:REFERENCE:0. It claims nothing, which leaves all work to the core.
const Device& ReferenceDevice();

// Takes TensorFlow's spellings: "/CPU:0", "cpu:0", "CPU", "/device:NAME:0" and
// "/job:localhost/replica:0/task:0/device:CPU:0". Plugins are files named
// libtracefn_*.so, in the folders of TRACEFN_PLUGIN_PATH and beside this
// library; as few are loaded as it takes. If no device has the name, the error
// says where it looked, why any plugin failed, and which devices there are.
absl::StatusOr<const Device*> FindDevice(std::string_view name);

// Loads the plugin in this file, once, and returns its devices.
absl::StatusOr<std::vector<const Device*>> LoadPlugin(std::string_view path);

// Loads all plugins that can be found. Those that fail go in `problems`.
std::vector<const Device*> ListDevices(
    std::vector<absl::Status>* problems = nullptr);

// The device that TRACEFN_DEVICE names, or else /CPU:0, which in a forked child
// also replaces one with memory of its own. Fast after one success.
absl::StatusOr<const Device*> DefaultDevice();
// What that last returned, for callers that cannot afford a call; or null.
inline constinit std::atomic<const Device*> known_default_device = nullptr;

// The threads that a CPU device computes with: the count last set, or else
// TRACEFN_NUM_THREADS, or else what the affinity mask and the cgroup's quota
// allow. Setting 0 goes back to those. Once a device has asked for the count,
// setting another fails.
absl::StatusOr<int> ThreadCount();
absl::Status SetThreadCount(int count);

}  // namespace tfn

#endif  // CORE_RUNTIME_DEVICES_H_
