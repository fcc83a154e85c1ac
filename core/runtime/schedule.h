// A program as a flat list of steps that pass tensors through numbered slots.

#ifndef CORE_RUNTIME_SCHEDULE_H_
#define CORE_RUNTIME_SCHEDULE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/runtime/executable.h"
#include "core/runtime/partition.h"
#include "core/runtime/sharing.h"

namespace tfn::runtime {

using SlotId = int32_t;
using SlotIds = absl::InlinedVector<SlotId, 4>;

// One value in one memory. The first slots hold each value of the program where
// it arrives or is made; the rest hold copies.
struct Slot {
  ValueId value = -1;
  std::optional<size_t> arena_offset;
};

struct Step {
  enum class Kind : uint8_t {
    kKernel,
    kReference,
    kView,
    kCopy,  // To `memory`, unless the value is there already.
    kIf,
    kWhile,
  };

  Kind kind = Kind::kKernel;
  SlotIds inputs;
  SlotIds outputs;
  Memory* memory = nullptr;  // Of the outputs, unless regions make them.
  // For each input: whether nothing else, in this step or later, reads it.
  absl::InlinedVector<bool, 8> last_reads;
  Sharing sharing;  // Of a kernel, or of the reference kernels.
  SlotIds dead;     // What is not needed after this step.
  // Whether the step may use up the caller's tensors. They must outlast any
  // failure but one that the program's data can cause.
  bool may_consume = false;

  std::unique_ptr<Kernel> kernel;
  const Device* device = nullptr;
  size_t instruction_count = 0;

  // For a step of the core's own, other than a copy.
  const Instruction* instruction = nullptr;
  std::vector<std::unique_ptr<Executable>> regions;

  std::string reason;  // Why it is not on the chosen device, for Explain.
};

struct Schedule {
  // Without the instructions that went into kernels, and without regions.
  Program program;
  const Device* device = nullptr;
  std::vector<Slot> slots;
  std::vector<Step> steps;
  size_t arena_bytes = 0;

  const Type& type(SlotId slot) const {
    return program.type(slots[slot].value);
  }
};

// `program` is a copy of the partition's. If devices refuse to compile kernels,
// this tells the partition and fails with kUnimplemented, to be called again.
absl::StatusOr<Schedule> MakeSchedule(Program program, Partition& partition,
                                      const Executable::Options& options);

// Puts in the arena the host arrays that cannot outlive a call, and drops the
// views of them, which need no work.
void AssignArena(Schedule& schedule);

std::string Explain(const Schedule& schedule);

}  // namespace tfn::runtime

#endif  // CORE_RUNTIME_SCHEDULE_H_
