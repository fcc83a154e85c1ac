// Collects steps whose operands lie in buffers, and places those buffers in the
// arena by the steps that use them.

#ifndef BACKENDS_XNNPACK_ASSEMBLER_H_
#define BACKENDS_XNNPACK_ASSEMBLER_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "backends/xnnpack/code.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/step.h"
#include "backends/xnnpack/runtime/weight_cache.h"
#include "core/plugin/sdk.h"

namespace tfn::cpu {

// Until Finish, the slot of an Address numbers a buffer. Absolute addresses and
// the fixed slots of Code stand for themselves.
class Assembler {
 public:
  Assembler();

  Address NewTensor(int64_t bytes);
  Address NewList();
  Address NewConstant(const void* data, WeightName name);
  // A buffer whose address is in the next free slot.
  Address NewSlot(WeightSource source = {});
  // Where that address itself lies.
  Address SlotOf(Address buffer) const;

  // Declares that a run may give both the same memory.
  void Alias(Address a, Address b) {
    buffers_[a.slot].memory = buffers_[b.slot].memory;
  }
  bool MayAlias(Address a, Address b) const {
    return buffers_[a.slot].memory == buffers_[b.slot].memory;
  }
  const WeightSource& SourceOf(Address buffer) const {
    return buffers_[buffer.slot].source;
  }

  // The index of the next step.
  int here() const { return static_cast<int>(code_.steps.size()); }
  // These give the step's index.
  int Add(const Step& step);
  int Add(Step step, sdk::Error failure);
  void SetJump(int step, int target) { code_.steps[step].on_false = target; }
  // The workspace is added to `args`.
  void AddKernel(std::unique_ptr<Kernel> kernel, std::vector<Address> args,
                 sdk::NodePath path);

  // Keeps a buffer until the next step, for one that is reached through a slot.
  void Touch(Address buffer);
  // A buffer that is older than a loop and used in it lasts for all of it.
  void BeginLoop() { loops_.push_back({here(), {}}); }
  void EndLoop();
  bool in_loop() const { return !loops_.empty(); }

  Code& code() { return code_; }
  Code Finish() &&;

 private:
  struct Buffer {
    Address base;  // For one in the arena, the offset comes at the end.
    int memory = 0;
    int64_t bytes = 0;
    int first = -1, last = -1;  // Steps.
    WeightSource source;
  };

  struct Loop {
    int start;
    std::vector<int> older_buffers;
  };

  Address NewBuffer(Buffer buffer);

  std::vector<Buffer> buffers_;
  std::vector<Loop> loops_;  // The open ones, outermost first.
  Code code_;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_ASSEMBLER_H_
