#include "tracefn/devices.h"

#include "core/runtime/devices.h"
#include "core/runtime/runner/device_scope.h"
#include "frontends/cpp/bridge.h"

namespace tracefn {
namespace {

using internal::Take;

std::vector<Device> Describe(const std::vector<const tfn::Device*>& devices) {
  std::vector<Device> described;
  described.reserve(devices.size());
  for (const tfn::Device* device : devices) {
    described.push_back({device->name(), device->description()});
  }
  return described;
}

std::map<std::string, int64_t> FiguresOf(std::string_view name, bool counters) {
  std::map<std::string, int64_t> figures;
  for (const tfn::Figure& figure : Take(tfn::FindDevice(name))->Figures()) {
    if (figure.is_counter == counters) figures[figure.name] = figure.value;
  }
  return figures;
}

}  // namespace

std::vector<Device> list_devices() { return Describe(tfn::ListDevices()); }

std::vector<Device> load_plugin(std::string_view path) {
  return Describe(Take(tfn::LoadPlugin(path)));
}

std::map<std::string, int64_t> device_limits(std::string_view name) {
  return FiguresOf(name, /*counters=*/false);
}

std::map<std::string, int64_t> device_counters(std::string_view name) {
  return FiguresOf(name, /*counters=*/true);
}

struct DeviceScope::State : tfn::DeviceScope {
  using tfn::DeviceScope::DeviceScope;
};
DeviceScope::DeviceScope(std::string_view name)
    : state_(std::make_unique<State>(Take(tfn::FindDevice(name)))) {}
DeviceScope::~DeviceScope() = default;

int thread_count() { return Take(tfn::ThreadCount()); }

void set_thread_count(int count) {
  internal::Check(tfn::SetThreadCount(count));
}

}  // namespace tracefn
