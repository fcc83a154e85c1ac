// What the calls that a thread makes have in common.

#ifndef CORE_RUNTIME_RUNNER_CALL_CONTEXT_H_
#define CORE_RUNTIME_RUNNER_CALL_CONTEXT_H_

#include <utility>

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

// The flag of the innermost CancelScope, or one that is never set.
const CancelFlag& CurrentCancelFlag();

// This thread's calls stop with a CANCELLED error once `flag` is set.
class CancelScope {
 public:
  explicit CancelScope(const CancelFlag& flag);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

 private:
  const CancelFlag* outer_;
};

// Marks a stretch in which this thread computes or waits for long, so that a
// frontend can let go of its interpreter's lock. Stretches may nest. One ends
// only after the locks that were taken inside it are released.
class LongWork {
 public:
  struct Hooks {
    void* (*begin)() = nullptr;  // Returns null if there is nothing to undo.
    void (*end)(void*) = nullptr;
  };
  static void SetHooks(Hooks hooks);  // Before any call is made.

  LongWork() = default;
  LongWork(const LongWork&) = delete;
  LongWork& operator=(const LongWork&) = delete;
  ~LongWork() {
    if (token_ != nullptr) End();
  }

  void Begin();

 private:
  void End();

  void* token_ = nullptr;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_CALL_CONTEXT_H_
