// One walk over a program's instructions that may change, drop and add some.

#ifndef CORE_COMPILE_PASSES_REWRITER_H_
#define CORE_COMPILE_PASSES_REWRITER_H_

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/program/program.h"

namespace tfn {

class Rewriter {
 public:
  // Sees each instruction in order, with replacements made in its inputs, and
  // returns whether to keep it. It does not see those in regions.
  using Visit = absl::FunctionRef<bool(Rewriter&, Instruction&)>;

  static void Run(Program& program, Visit visit);
  // For a visitor with no state: also runs it on all regions.
  static void RunEverywhere(Program& program, Visit visit);

  Program& program() { return program_; }
  const Type& type(ValueId id) const { return program_.type(id); }
  const Tensor& constant(ValueId id) const {
    return program_.values[id].constant;
  }

  // The earlier instruction that gives `id`, if it is this primitive; or null.
  // Valid until the next Emit.
  const Instruction* Producer(ValueId id, tfn_op op) const;
  // How often the program read `id` when the walk began.
  int uses(ValueId id) const { return id < std::ssize(uses_) ? uses_[id] : 1; }

  // Later instructions and the outputs read `to` in place of `from`.
  void Replace(ValueId from, ValueId to) { replacements_[from] = to; }
  // Adds an instruction before the one at hand, with that one's origin.
  ValueId Emit(tfn_op op, ValueIds inputs, Dims params, Type type,
               std::shared_ptr<const Composite> composite = nullptr);
  // Adds the instructions of `body`, which takes the inputs of the instruction
  // at hand and replaces its outputs. The visitor must then drop that one.
  void Inline(const Instruction& instruction, Program body);

 private:
  explicit Rewriter(Program& program);
  void Keep(Instruction instruction);

  Program& program_;
  std::vector<ValueId> replacements_;
  std::vector<int> producers_;
  std::vector<int> uses_;
  const Origin* origin_ = nullptr;
};

}  // namespace tfn

#endif  // CORE_COMPILE_PASSES_REWRITER_H_
