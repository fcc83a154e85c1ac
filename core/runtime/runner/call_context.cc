#include "core/runtime/runner/call_context.h"

#include "core/runtime/devices.h"

namespace tfn {
namespace {

constinit const CancelFlag kNever = 0;
constinit thread_local const Device* scoped_device = nullptr;
constinit thread_local const CancelFlag* cancel_flag = &kNever;
constinit LongWork::Hooks long_work_hooks;

}  // namespace

const Device* ScopedDevice() { return scoped_device; }

absl::StatusOr<const Device*> CurrentDevice() {
  if (scoped_device != nullptr) return scoped_device;
  return DefaultDevice();
}

DeviceScope::DeviceScope(const Device* device)
    : outer_(std::exchange(scoped_device, device)) {}
DeviceScope::~DeviceScope() { scoped_device = outer_; }

const CancelFlag& CurrentCancelFlag() { return *cancel_flag; }

CancelScope::CancelScope(const CancelFlag& flag)
    : outer_(std::exchange(cancel_flag, &flag)) {}
CancelScope::~CancelScope() { cancel_flag = outer_; }

void LongWork::SetHooks(Hooks hooks) { long_work_hooks = hooks; }

void LongWork::Begin() {
  if (token_ == nullptr && long_work_hooks.begin != nullptr) {
    token_ = long_work_hooks.begin();
  }
}

void LongWork::End() { long_work_hooks.end(token_); }

}  // namespace tfn
