#include "core/runtime/plugins/abi_program.h"

#include <algorithm>

namespace tfn::plugin {
namespace {

bool FitsAbi(const Program::Value& value) {
  return IsPlain(value.type.dtype) && !(value.constant && value.type.is_list());
}

bool AllFit(const Program& program, absl::Span<const ValueId> ids) {
  return std::ranges::all_of(
      ids, [&](ValueId id) { return FitsAbi(program.values[id]); });
}

// As the ABI counts them: a composite's definition is one.
absl::Span<const Program> RegionsOf(const Instruction& instruction) {
  if (const Program* definition = instruction.definition())
    return {definition, 1};
  return instruction.regions;
}

}  // namespace

const char* WhyHidden(const Program& program, const Instruction& instruction,
                      uint32_t abi_minor) {
  constexpr const char* kHostData =
      "strings and constant lists stay on the host";
  if (instruction.op == TFN_OP_COMPOSITE && abi_minor < 1)
    return "the plugin's version of the ABI has no composites";
  for (const Program& region : RegionsOf(instruction)) {
    if (!AllFit(region, region.outputs)) return kHostData;
    for (const Instruction& inner : region.instructions) {
      if (const char* reason = WhyHidden(region, inner, abi_minor))
        return reason;
    }
  }
  return AllFit(program, instruction.inputs) &&
                 AllFit(program, instruction.outputs)
             ? nullptr
             : kHostData;
}

AbiProgram::AbiProgram(const Program& program, uint32_t abi_minor)
    : program_(program), names_(program.values.size(), -1) {
  size_t operand_count = 0;
  size_t region_count = 0;
  for (const Instruction& instruction : program.instructions) {
    operand_count += instruction.inputs.size() + instruction.outputs.size();
    region_count += RegionsOf(instruction).size();
  }
  operands_.reserve(operand_count);
  region_pointers_.reserve(region_count);
  values_.reserve(program.values.size());
  nodes_.reserve(program.instructions.size());

  const auto add_visible = [&](absl::Span<const ValueId> ids, ValueIds& to) {
    for (ValueId id : ids) {
      if (FitsAbi(program.values[id])) to.push_back(Rename(id));
    }
  };
  add_visible(program.inputs, inputs_);
  for (const Instruction& instruction : program.instructions) {
    if (WhyHidden(program, instruction, abi_minor) == nullptr) {
      AddNode(instruction, abi_minor);
    } else {
      add_visible(instruction.outputs, inputs_);
    }
  }
  add_visible(program.outputs, outputs_);
  abi_ = {.struct_size = sizeof(tfn_program),
          .value_count = values_.size(),
          .value_stride = sizeof(tfn_value),
          .values = values_.data(),
          .node_count = nodes_.size(),
          .node_stride = sizeof(tfn_node),
          .nodes = nodes_.data(),
          .input_count = inputs_.size(),
          .inputs = inputs_.data(),
          .output_count = outputs_.size(),
          .outputs = outputs_.data()};
}

int32_t AbiProgram::Rename(ValueId id) {
  if (names_[id] >= 0) return names_[id];
  const Program::Value& value = program_.values[id];
  const WeightKey key =
      value.constant ? value.constant.weight_key() : WeightKey();
  const bool is_list = value.type.is_list();
  values_.push_back(
      {.dtype = static_cast<tfn_dtype>(value.type.dtype),
       .flags = is_list        ? uint32_t{TFN_VALUE_LIST}
                : value.weight ? uint32_t{TFN_VALUE_WEIGHT}
                               : 0,
       .rank = value.type.shape.size(),
       .dims = value.type.shape.data(),
       .constant = value.constant ? value.constant.raw() : nullptr,
       .weight_id = key.id,
       .weight_version = key.version});
  return names_[id] = static_cast<int32_t>(values_.size() - 1);
}

const int32_t* AbiProgram::RenameAll(absl::Span<const ValueId> ids) {
  const size_t start = operands_.size();
  for (ValueId id : ids) operands_.push_back(Rename(id));
  return operands_.data() + start;
}

void AbiProgram::AddNode(const Instruction& instruction, uint32_t abi_minor) {
  const size_t first_region = region_pointers_.size();
  for (const Program& region : RegionsOf(instruction)) {
    regions_.push_back(std::make_unique<AbiProgram>(region, abi_minor));
    region_pointers_.push_back(regions_.back()->get());
  }
  nodes_.push_back({.op = instruction.op,
                    .input_count = instruction.inputs.size(),
                    .inputs = RenameAll(instruction.inputs),
                    .output_count = instruction.outputs.size(),
                    .outputs = RenameAll(instruction.outputs),
                    .param_count = instruction.params.size(),
                    .params = instruction.params.data(),
                    .region_count = region_pointers_.size() - first_region,
                    .regions = region_pointers_.data() + first_region,
                    .name = instruction.composite != nullptr
                                ? instruction.composite->name
                                : nullptr});
}

const Instruction* FollowPath(const Program& program,
                              absl::Span<const int32_t> path) {
  const auto has = [&](const auto& items, size_t level) {
    return level < path.size() && path[level] >= 0 &&
           path[level] < std::ssize(items);
  };
  if (!has(program.instructions, 0)) return nullptr;
  const Instruction& outer = program.instructions[path[0]];
  if (!has(outer.regions, 1)) return &outer;
  const Instruction* inner =
      FollowPath(outer.regions[path[1]], path.subspan(2));
  return inner != nullptr ? inner : &outer;
}

}  // namespace tfn::plugin
