// A device for tests: it claims what it is told to, and computes with the
// reference kernels.

#ifndef CORE_RUNTIME_FAKE_DEVICE_H_
#define CORE_RUNTIME_FAKE_DEVICE_H_

#include <atomic>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/runtime/device.h"

namespace tfn {

// Must outlive its tensors and kernels.
class FakeDevice : public Device, private Memory {
 public:
  explicit FakeDevice(std::string name = "/device:FAKE:0")
      : name_(std::move(name)) {}

  const std::string& name() const override { return name_; }
  const std::string& description() const override { return name_; }
  Memory* memory() const override { return own_memory ? self_ : nullptr; }
  const Device* fallback() const override { return next; }
  std::vector<const char*> Claim(const Program& program) const override;
  absl::StatusOr<std::unique_ptr<Kernel>> Compile(
      Program program, absl::Span<int32_t> sharing) const override;

  std::set<tfn_op> refused;
  std::set<tfn_op> refused_late;  // Claimed, and then not compiled.
  const Device* next = nullptr;   // Its fallback.
  bool own_memory = false;
  int failing_run = -1;  // This run, counted from 0, runs out of memory.

  mutable std::vector<Program> compiled;
  mutable std::atomic<int> runs = 0;
  mutable std::atomic<int> shared_outputs = 0;
  std::atomic<int> uploads = 0;
  std::atomic<int> downloads = 0;
  std::atomic<int> live_blocks = 0;

 private:
  std::string_view device_name() const override { return name_; }
  absl::StatusOr<void*> Allocate(size_t bytes) override;
  void Free(void* handle) override;
  absl::Status Upload(const void* from, Address to, size_t bytes) override;
  absl::Status Download(Address from, void* to, size_t bytes) override;
  absl::Status Copy(Address from, Address to, size_t bytes) override;

  const std::string name_;
  Memory* const self_ = this;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_FAKE_DEVICE_H_
