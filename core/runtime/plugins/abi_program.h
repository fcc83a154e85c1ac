// Shows a Program to a plugin.

#ifndef CORE_RUNTIME_PLUGINS_ABI_PROGRAM_H_
#define CORE_RUNTIME_PLUGINS_ABI_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "core/plugin/abi.h"
#include "core/program/program.h"

namespace tfn::plugin {

// Why a plugin of this minor version must not see the instruction, or null if
// it may. The cause may lie in a region, at any depth.
const char* WhyHidden(const Program& program, const Instruction& instruction,
                      uint32_t abi_minor);

// Borrows from the program. It has a node for each visible instruction, and no
// value that nothing mentions. What hidden instructions make counts as inputs.
class AbiProgram {
 public:
  AbiProgram(const Program& program, uint32_t abi_minor);
  AbiProgram(const AbiProgram&) = delete;
  AbiProgram& operator=(const AbiProgram&) = delete;

  const tfn_program* get() const { return &abi_; }

 private:
  int32_t Rename(ValueId id);
  const int32_t* RenameAll(absl::Span<const ValueId> ids);
  void AddNode(const Instruction& instruction, uint32_t abi_minor);

  const Program& program_;
  tfn_program abi_{};
  // Sized for programs of one or two instructions, which eager ops are.
  absl::InlinedVector<int32_t, 8> names_;
  absl::InlinedVector<tfn_value, 8> values_;
  absl::InlinedVector<tfn_node, 2> nodes_;
  absl::InlinedVector<int32_t, 8> operands_;  // Of all nodes; never moves.
  ValueIds inputs_;
  ValueIds outputs_;
  std::vector<std::unique_ptr<AbiProgram>> regions_;
  std::vector<const tfn_program*> region_pointers_;  // Never moves.
};

// The innermost instruction on a path, as tfn_host.set_error takes it, or null.
const Instruction* FollowPath(const Program& program,
                              absl::Span<const int32_t> path);

}  // namespace tfn::plugin

#endif  // CORE_RUNTIME_PLUGINS_ABI_PROGRAM_H_
