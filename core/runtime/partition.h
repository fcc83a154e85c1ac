// Assigns each instruction of a program to a device, and groups them into
// kernels.

#ifndef CORE_RUNTIME_PARTITION_H_
#define CORE_RUNTIME_PARTITION_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/program/program.h"
#include "core/runtime/device.h"

namespace tfn::runtime {

// A counter, index or predicate, which is best kept on the host.
bool IsIndexScalar(const Type& type);

// Instructions that are one kernel, or that the core runs one by one.
struct Stage {
  const Device* device = nullptr;     // Null for the core.
  std::vector<int32_t> instructions;  // Ascending.
};

// An instruction goes to the first in a chain that takes it: the chosen device,
// that one's fallback, and the core with its reference kernels. A refused
// branch or loop goes straight to the core, which offers its regions anew.
class Partition {
 public:
  // The program must outlive it.
  Partition(const Program& program, const Device& chosen);

  // Where an instruction runs; null for the core.
  const Device* device(size_t i) const { return places_[i].device; }
  // Why that is not the chosen device.
  const std::string& reason(size_t i) const { return places_[i].reason; }

  // Passes the instructions of a kernel that its device would not compile down
  // the chain.
  void Refuse(const Stage& stage, std::string_view reason);

  // Fails if work on float arrays falls back from the chosen device.
  absl::Status CheckStrictPlacement() const;

  // In the order in which they run, with as few kernels as dependencies allow.
  // Instructions that CanFail keep their order, so that the first failure is
  // the one reported.
  std::vector<Stage> Stages() const;

 private:
  struct Place {
    const Device* device = nullptr;
    std::string reason;
  };

  void AddReason(int32_t i, const Device& from, std::string_view reason);
  void OfferToFallback(absl::Span<const int32_t> refused);

  const Program* program_;
  const Device* chosen_;
  std::vector<Place> places_;  // For each instruction.
  // These two are set at the first offer, as the fallback may have to be
  // loaded.
  const Device* fallback_ = nullptr;
  std::vector<const char*> fallback_refusals_;
};

}  // namespace tfn::runtime

#endif  // CORE_RUNTIME_PARTITION_H_
