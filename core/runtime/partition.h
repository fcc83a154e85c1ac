// Decides where each instruction runs, and in what order.

#ifndef CORE_RUNTIME_PARTITION_H_
#define CORE_RUNTIME_PARTITION_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "core/program/program.h"
#include "core/runtime/device.h"

namespace tfn::runtime {

// For each instruction: null if it runs on the device, else the reason why not.
using Refusals = std::vector<const char*>;

// A counter, index or predicate, which is best kept on the host.
bool IsIndexScalar(const Type& type);

// What the device refuses, and what is not worth sending to it.
Refusals Place(const Program& program, const Device& device);

// Fails if work on float arrays falls back from the device.
absl::Status CheckStrictPlacement(const Program& program, const Device& device,
                                  const Refusals& refusals);

// Instructions that are one kernel, or that the core runs one by one.
struct Stage {
  bool on_device = false;
  std::vector<int32_t> instructions;  // Ascending.
};

// Has as few kernels as dependencies allow. Instructions that CanFail keep
// their order, so that the first failure is the one reported.
std::vector<Stage> Partition(const Program& program, const Refusals& refusals);

}  // namespace tfn::runtime

#endif  // CORE_RUNTIME_PARTITION_H_
