// The device that a thread's calls go to.

#ifndef CORE_RUNTIME_RUNNER_DEVICE_SCOPE_H_
#define CORE_RUNTIME_RUNNER_DEVICE_SCOPE_H_

#include "absl/status/statusor.h"
#include "core/runtime/device.h"

namespace tfn {

// The device of the innermost DeviceScope, or null.
const Device* ScopedDevice();
// That, or else the default device.
absl::StatusOr<const Device*> CurrentDevice();

// Ops that this thread runs or traces go to `device`; null undoes outer scopes.
class DeviceScope {
 public:
  explicit DeviceScope(const Device* device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  const Device* outer_;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_DEVICE_SCOPE_H_
