#include "core/compile/passes/rewriter.h"

#include <numeric>
#include <utility>

namespace tfn {

Rewriter::Rewriter(Program& program)
    : program_(program),
      replacements_(program.values.size()),
      producers_(program.values.size(), -1),
      uses_(program.values.size()) {
  std::iota(replacements_.begin(), replacements_.end(), 0);
  for (const Instruction& instruction : program.instructions) {
    for (ValueId input : instruction.inputs) ++uses_[input];
  }
  for (ValueId output : program.outputs) ++uses_[output];
}

void Rewriter::Run(Program& program, Visit visit) {
  Rewriter rewriter(program);
  std::vector<Instruction> old = std::exchange(program.instructions, {});
  program.instructions.reserve(old.size());
  for (Instruction& instruction : old) {
    for (ValueId& input : instruction.inputs)
      input = rewriter.replacements_[input];
    rewriter.origin_ = instruction.origin;
    if (visit(rewriter, instruction)) rewriter.Keep(std::move(instruction));
  }
  for (ValueId& output : program.outputs)
    output = rewriter.replacements_[output];
}

void Rewriter::RunEverywhere(Program& program, Visit visit) {
  Run(program, visit);
  for (Instruction& instruction : program.instructions) {
    for (Program& region : instruction.regions) RunEverywhere(region, visit);
  }
}

const Instruction* Rewriter::Producer(ValueId id, tfn_op op) const {
  if (id >= std::ssize(producers_) || producers_[id] < 0) return nullptr;
  const Instruction& producer = program_.instructions[producers_[id]];
  return producer.op == op ? &producer : nullptr;
}

ValueId Rewriter::Emit(tfn_op op, ValueIds inputs, Dims params, Type type,
                       std::shared_ptr<const Composite> composite) {
  const ValueId id = program_.AddValue(std::move(type));
  Keep({op,
        std::move(inputs),
        {id},
        std::move(params),
        {},
        origin_,
        std::move(composite)});
  return id;
}

void Rewriter::Inline(const Instruction& instruction, Program body) {
  std::vector<ValueId> ids(body.values.size(), -1);
  for (size_t i = 0; i < body.inputs.size(); ++i)
    ids[body.inputs[i]] = instruction.inputs[i];
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] >= 0) continue;
    ids[i] = static_cast<ValueId>(program_.values.size());
    program_.values.push_back(std::move(body.values[i]));
  }
  for (Instruction& inner : body.instructions) {
    for (ValueId& id : inner.inputs) id = ids[id];
    for (ValueId& id : inner.outputs) id = ids[id];
    Keep(std::move(inner));
  }
  for (size_t k = 0; k < body.outputs.size(); ++k)
    Replace(instruction.outputs[k], ids[body.outputs[k]]);
}

void Rewriter::Keep(Instruction instruction) {
  producers_.resize(program_.values.size(), -1);
  for (ValueId output : instruction.outputs) {
    producers_[output] = static_cast<int>(program_.instructions.size());
  }
  program_.instructions.push_back(std::move(instruction));
}

}  // namespace tfn
