// Stands between the executor and a device, and watches what the device does.

#ifndef TESTS_CONFORMANCE_WATCHED_DEVICE_H_
#define TESTS_CONFORMANCE_WATCHED_DEVICE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <set>
#include <string>

#include "core/runtime/device.h"

namespace tfn::conformance {

struct Tally {
  struct Primitive {
    DTypeSet claimed = 0;
    DTypeSet refused = 0;
  };
  std::array<Primitive, sdk::kPrimitiveLimit> primitives;
  // "conv: the reason", for work on float32 other than control flow and
  // composites.
  std::set<std::string> float32_refusals;
  int64_t kernels = 0;
  std::atomic<int64_t> runs = 0;
};

// Its kernels fail with kDataLoss when the device writes around an output or
// changes an input. Outputs start as rubbish, and around inputs lie NaNs. Only
// running is thread-safe.
class WatchedDevice : public Device {
 public:
  WatchedDevice(const Device& device, Tally& tally)
      : device_(device), tally_(tally) {}

  const std::string& name() const override { return device_.name(); }
  const std::string& description() const override {
    return device_.description();
  }
  Memory* memory() const override { return device_.memory(); }
  std::vector<const char*> Claim(const Program& program) const override;
  absl::StatusOr<std::unique_ptr<Kernel>> Compile(
      Program program, absl::Span<int32_t> sharing) const override;

 private:
  void Count(const Program& program, const Instruction& instruction,
             const char* refusal) const;

  const Device& device_;
  Tally& tally_;
};

}  // namespace tfn::conformance

#endif  // TESTS_CONFORMANCE_WATCHED_DEVICE_H_
