#include "core/compile/lower_scope.h"

#include <ranges>

namespace tfn {

Term LowerScope::TermOf(const Lowered& value) const {
  if (!value.term && value.info.constant) {
    return builder_.Constant(value.info.constant);
  }
  return value.term;
}

LowerScope::Cell& LowerScope::cell(CellId id) {
  const auto [found, is_new] = cells_.try_emplace(id);
  Cell& cell = found->second;
  if (is_new && is_region()) {
    if (const Term outside = outer_->cell(id).value) {
      cell.value = cell.entry = builder_.Input(
          outside.type(),
          outside.builder().program().values[outside.id()].weight);
    }
  }
  return cell;
}

void LowerScope::Write(CellId id, Term value) {
  Cell& written = cell(id);
  written.value = value;
  written.written = true;
  if (id.kind == CellId::Kind::kVariable && !is_region() &&
      segment_.first_write < 0) {
    segment_.first_write = std::ssize(builder_.program().instructions);
  }
}

Term LowerScope::Enter(Term outside) {
  const Term inside = builder_.Input(
      outside.type(), outside.builder().program().values[outside.id()].weight);
  sources_[inside.id()] = outside.id();
  return inside;
}

int32_t LowerScope::DecidingInput(Term value) const {
  const Program& program = builder_.program();
  std::vector<bool> needed(program.values.size());
  needed[value.id()] = true;
  for (const Instruction& each : std::views::reverse(program.instructions)) {
    for (ValueId output : each.outputs) {
      if (!needed[output]) continue;
      const Type& type = program.type(output);
      if (!each.regions.empty() || type.is_list() ||
          type.num_elements() > kMaxRank || CanFail(program, each)) {
        return -1;
      }
      for (ValueId input : each.inputs) needed[input] = true;
    }
  }
  int32_t deciding = -1;
  for (ValueId input : program.inputs) {
    if (!needed[input]) continue;
    const Type& type = program.type(input);
    const auto source = sources_.find(input);
    if (source == sources_.end() || type.is_list() || !IsInteger(type.dtype) ||
        type.num_elements() > kMaxRank) {
      return -1;
    }
    deciding = is_region()
                   ? outer_->DecidingInput({&outer_->builder_, source->second})
                   : source->second;
    if (deciding < 0) return -1;
  }
  return deciding;
}

}  // namespace tfn
