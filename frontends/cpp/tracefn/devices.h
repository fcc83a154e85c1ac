// Where ops run.

#ifndef TRACEFN_DEVICES_H_
#define TRACEFN_DEVICES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tracefn {

struct Device {
  std::string name;  // "/device:CPU:0".
  std::string description;
};

// Loads the plugins that lie beside the program or in TRACEFN_PLUGIN_PATH.
std::vector<Device> list_devices();

// Loads the plugin in this file, once, and returns its devices.
std::vector<Device> load_plugin(std::string_view path);

// What is fixed about a device, such as "max_buffer_bytes".
std::map<std::string, int64_t> device_limits(std::string_view name);
// Its running totals, such as "submits" and "bytes_uploaded".
std::map<std::string, int64_t> device_counters(std::string_view name);

// While one lives, the ops that this thread runs or traces go to the device:
// "/CPU:0", or "/device:NAME:0" for any other.
class DeviceScope {
 public:
  explicit DeviceScope(std::string_view name);
  ~DeviceScope();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The threads that the CPU computes with. Set them before the first op runs.
int thread_count();
void set_thread_count(int count);

}  // namespace tracefn

#endif  // TRACEFN_DEVICES_H_
