#include "core/runtime/runner/device_scope.h"

#include <utility>

#include "core/runtime/devices.h"

namespace tfn {
namespace {

constinit thread_local const Device* scoped_device = nullptr;

}  // namespace

const Device* ScopedDevice() { return scoped_device; }

absl::StatusOr<const Device*> CurrentDevice() {
  if (scoped_device != nullptr) return scoped_device;
  return DefaultDevice();
}

DeviceScope::DeviceScope(const Device* device)
    : outer_(std::exchange(scoped_device, device)) {}
DeviceScope::~DeviceScope() { scoped_device = outer_; }

}  // namespace tfn
