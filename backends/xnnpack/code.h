// A compiled program: a flat list of steps, with jumps for its branches and
// loops.

#ifndef BACKENDS_XNNPACK_CODE_H_
#define BACKENDS_XNNPACK_CODE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backends/common/fusion.h"
#include "backends/xnnpack/native/chain.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/step.h"
#include "core/plugin/sdk.h"

namespace tfn::cpu {

// What a step needs to run a kernel.
struct KernelCall {
  void Resolve(const intptr_t* slots, void** addresses) const {
    const size_t count = args.size();
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t i = 0; i < count; ++i) addresses[i] = args[i].Resolve(slots);
  }

  std::unique_ptr<Kernel> kernel;
  std::vector<Address> args;

  sdk::NodePath path;
};

// For people: one task, or the start of a region.
struct Note {
  int depth = 0;
  const char* heading = nullptr;
  const sdk::Program* program = nullptr;
  const fusion::Task* task = nullptr;
  const Kernel* kernel = nullptr;
  sdk::NodePath path;
  int first_step = 0, end_step = 0;
};

// Such as "matmul float32[8, 48] + bias (GEMM)".
std::string Describe(const Note& note);

struct Code {
  // The slots that each run fills. Those of its inputs follow, then those of
  // its outputs, and then the ones that steps set.
  enum Slot : int32_t {
    kZero,
    kArena,
    kSlotTable,
    kContext,
    kCancelFlag,
    kOwnedLists,
    kFirstInput,
  };

  // A step that stops the run has the complement of an index into `failures` in
  // `on_false`, unless it is a kernel's: that leaves its failure in the
  // context.
  std::vector<Step> steps;
  std::vector<Chain> chains;  // Those inside loops, in order.
  std::vector<sdk::Error> failures;
  int32_t slot_count = kFirstInput;
  int64_t arena_bytes = 0;
  int64_t owned_lists = 0;

  ConstantPool constants;
  std::vector<std::unique_ptr<KernelCall>> calls;
  std::vector<Note> notes;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_CODE_H_
